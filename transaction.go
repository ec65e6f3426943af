package weir

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/txn"
)

// BeginTransaction opens a transaction, for a producer with a Config.TransactionalID.
// The records that are accepted until it ends, from any goroutine, are visible to
// read_committed consumers all together or not at all.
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
// transaction stays open, and the error matches [ErrTransactionState].
func (p *Producer) Transact(ctx context.Context, work func(context.Context) error) (err error) {
	if err := p.BeginTransaction(ctx); err != nil {
		return err
	}
	mustAbort := true
	defer func() {
		if mustAbort {
			err = afterAbort(err, p.AbortTransaction(ctx))
		}
	}()
	if err := work(ctx); err != nil {
		return err
	}
	err = p.CommitTransaction(ctx)
	failure, failed := errors.AsType[*TransactionError](err)
	mustAbort = failed && !failure.OutcomeUnknown && failure.Recovery != txn.Close
	return err
}

// afterAbort returns the error of a Transact that has aborted for err. An abort that
// stopped waiting goes on by itself, so it counts only if it was refused or is final.
func afterAbort(err, abortErr error) error {
	if errors.Is(abortErr, ErrTransactionState) {
		return errors.Join(err, fmt.Errorf("the transaction was not aborted: %w", abortErr))
	}
	if final, ok := errors.AsType[*TransactionError](abortErr); ok && final.Recovery == txn.Close && !errors.Is(err, final) {
		return errors.Join(final, err)
	}
	failure, ok := errors.AsType[*TransactionError](err)
	if !ok || failure.Recovery != txn.Abort {
		return err
	}
	retry := *failure
	retry.Recovery = txn.Retry
	return &abortedError{text: strings.ReplaceAll(err.Error(), failure.Error(), retry.Error()), retry: &retry, cause: err}
}

// An abortedError puts new advice before an error that asked for an abort, and
// keeps whatever the caller had wrapped that in.
type abortedError struct {
	text  string
	retry *TransactionError
	cause error
}

func (e *abortedError) Error() string   { return e.text }
func (e *abortedError) Unwrap() []error { return []error{e.retry, e.cause} }
