package sender

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/weir/weir/internal/core/transaction"
	"github.com/weir/weir/txn"
)

// ownTransaction is the key under which a context holds the number of the transaction
// that a call of Transact is to end.
type ownTransaction struct{ sender *Sender }

// Transact runs work in a transaction. It commits if work returns nil, and aborts if
// work returns an error or panics, or if the commit fails. It ends no transaction
// but its own, or the last that was begun with the context that it gives to work.
func (s *Sender) Transact(ctx context.Context, work func(context.Context) error) (err error) {
	own := new(atomic.Uint64)
	ctx = context.WithValue(ctx, ownTransaction{s}, own)
	if err := s.BeginTransaction(ctx); err != nil {
		return err
	}
	mustAbort := true
	defer func() {
		if mustAbort {
			err = afterAbort(err, s.end(ctx, transaction.CallAbort, own.Load()))
		}
	}()
	if err := work(ctx); err != nil {
		return err
	}
	err = s.end(ctx, transaction.CallCommit, own.Load())
	failure, failed := errors.AsType[*txn.Error](err)
	mustAbort = failed && !failure.OutcomeUnknown && failure.Recovery != txn.Close
	return err
}

// afterAbort returns the error of a Transact that has aborted because of err. abortErr is
// added only if the abort was refused or the producer must be closed; an abort whose context
// has ended goes on by itself. If err asked for an abort, the result asks for a retry instead.
func afterAbort(err, abortErr error) error {
	failure, ok := errors.AsType[*txn.Error](err)
	asksForAbort := ok && failure.Recovery == txn.Abort
	// A transaction that could not commit, and has ended, was aborted by another call.
	abortedAlready := asksForAbort && transaction.HadEnded(abortErr)
	if errors.Is(abortErr, txn.ErrState) && !abortedAlready {
		return errors.Join(err, fmt.Errorf("the abort was refused: %w", abortErr))
	}
	if final, ok := errors.AsType[*txn.Error](abortErr); ok && final.Recovery == txn.Close && !errors.Is(err, final) {
		return errors.Join(final, err)
	}
	if !asksForAbort {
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
	retry *txn.Error
	cause error
}

func (e *abortedError) Error() string   { return e.text }
func (e *abortedError) Unwrap() []error { return []error{e.retry, e.cause} }
