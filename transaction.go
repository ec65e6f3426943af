package weir

import "context"

// BeginTransaction opens a transaction, for a producer with a Config.TransactionalID.
// The records that are accepted until it ends, from any goroutine, are visible to
// read_committed consumers all together or not at all. A call belongs to the
// transaction in which it began: one that still waits for memory when that ends, fails.
//
// The first call fences any earlier producer with that ID, and aborts what that
// had left open. Most later ones do not wait.
//
// This and the other calls of a transaction wait until ctx ends, and at most for
// Config.DeliveryTimeout and Config.RequestTimeout together. They fail with a
// [*TransactionError], which says what to do, or with [ErrTransactionState].
func (p *Producer) BeginTransaction(ctx context.Context) error { return p.sender.BeginTransaction(ctx) }

// AddOffsets makes a consumer group's offsets part of the open transaction, so that
// the group moves on if and only if it commits. If ctx ends first they are part of
// it all the same, and a commit waits for them.
func (p *Producer) AddOffsets(ctx context.Context, group Group, offsets ...Offset) error {
	return p.sender.AddOffsets(ctx, group, offsets...)
}

// CommitTransaction refuses further records, flushes, and commits. It fails if any
// record that was accepted has failed, and says which. Like an abort, it then waits
// for the records' callbacks, for as long as ctx lasts.
//
// If ctx ends before the commit is sent, the transaction can be committed again or
// aborted. If it ends later, the error has OutcomeUnknown: the commit goes on, and
// only calling this again tells how it ended.
func (p *Producer) CommitTransaction(ctx context.Context) error {
	return p.sender.CommitTransaction(ctx)
}

// AbortTransaction fails the records that have no outcome with [CauseAborted], and
// takes back those that were written. If ctx ends first the abort goes on, and the
// next [Producer.BeginTransaction] waits for it.
func (p *Producer) AbortTransaction(ctx context.Context) error { return p.sender.AbortTransaction(ctx) }

// Transact runs work in a transaction. It commits if work returns nil, and aborts if
// work returns an error or panics, or if the commit fails.
//
// So no transaction is left open, and a [*TransactionError] never asks for an abort:
// [txn.Retry] means that Transact may be called again. The exception has
// OutcomeUnknown, and is for [Producer.CommitTransaction] to resolve.
//
// Every call that work makes must have returned when it does. Otherwise the
// transaction stays open, and the error matches [ErrTransactionState]. It does so too
// if another call has ended the transaction: Transact ends only the one that it began,
// or the last that work began with the context that it was given.
func (p *Producer) Transact(ctx context.Context, work func(context.Context) error) (err error) {
	return p.sender.Transact(ctx, work)
}
