package sender

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/dispatch"
	"github.com/weir/weir/txn"
)

// BeginTransaction opens a transaction, for a sender with a TransactionalID. All four
// calls of a transaction behave as package weir describes them for its Producer.
func (s *Sender) BeginTransaction(ctx context.Context) error {
	return s.call(ctx, &dispatch.Call{Kind: dispatch.CallBegin})
}

// AddOffsets makes a consumer group's offsets part of the open transaction.
func (s *Sender) AddOffsets(ctx context.Context, group txn.Group, offsets ...txn.Offset) error {
	return s.call(ctx, &dispatch.Call{Kind: dispatch.CallAddOffsets, Group: group, Offsets: offsets})
}

// CommitTransaction refuses further records, flushes, and commits.
func (s *Sender) CommitTransaction(ctx context.Context) error {
	return s.end(ctx, dispatch.CallCommit)
}

// AbortTransaction fails the records that have no outcome, and takes back the others.
func (s *Sender) AbortTransaction(ctx context.Context) error { return s.end(ctx, dispatch.CallAbort) }

// end also waits for the transaction's callbacks.
func (s *Sender) end(ctx context.Context, kind dispatch.CallKind) error {
	err := s.call(ctx, &dispatch.Call{Kind: kind})
	failure, failed := errors.AsType[*txn.Error](err)
	if err == nil || failed && (failure.Recovery != txn.Retry || kind == dispatch.CallAbort) {
		// Every record has its outcome, and the caller knows that of them all.
		flush, _ := s.awaitFlush(ctx, s.InCallback())
		_ = s.acc.EndFlush(flush)
	}
	return err
}

func (s *Sender) call(ctx context.Context, c *dispatch.Call) error {
	done := make(chan error, 1)
	c.Done = func(err error) { done <- err }
	now := s.lock()
	s.dispatcher.Call(now, c)
	if err := ctx.Err(); err != nil && (c.Kind == dispatch.CallBegin || c.Kind == dispatch.CallCommit) {
		s.dispatcher.Withdraw(c, err) // before the step can start what cannot be taken back
	}
	s.stepAndUnlock(now)
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		now := s.lock()
		s.dispatcher.Withdraw(c, ctx.Err())
		s.stepAndUnlock(now)
		return <-done
	}
}
