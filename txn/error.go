package txn

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/accumulator"
)

// Errors to look for with [errors.Is].
var (
	// ErrState matches a call that is out of order, such as a record outside a
	// transaction. Such a call changes nothing.
	ErrState = errors.New("weir: out of order for a transaction")
	// ErrFenced matches the [Error] of a producer that the cluster no longer
	// accepts under its transactional ID.
	ErrFenced = errors.New("the producer is fenced")
)

// A Recovery is what the caller must do after an [Error].
type Recovery uint8

// The recoveries.
const (
	// Retry means that the call stopped waiting, and may be made again.
	Retry Recovery = iota + 1
	// Abort means that the transaction can never commit. Once it is aborted, the producer goes on.
	Abort
	// Close means that the producer can start no further transaction.
	Close
)

// String returns "retry", "abort" or "close".
func (r Recovery) String() string {
	if r < Retry || r > Close {
		return fmt.Sprintf("Recovery(%d)", uint8(r))
	}
	return [...]string{Retry: "retry", Abort: "abort", Close: "close"}[r]
}

// An Error says why a transaction's call failed, and what to do.
type Error struct {
	Recovery Recovery
	// OutcomeUnknown says that the commit was sent, and may have succeeded. With
	// [Retry], committing again tells. If it is false, nothing was committed.
	OutcomeUnknown bool

	// Failed is the result of the first record that failed, if that is the reason.
	// Otherwise its Err is nil. For a record of ProduceSync, its Tag is the record's
	// index in that call.
	Failed accumulator.Result
	// Diagnosis says what happened.
	Diagnosis string
	// Err is that record's error, the broker's, or the context's. It may be nil.
	Err error
}

func (e *Error) Error() string {
	text := "weir: " + e.Diagnosis
	if e.Err != nil {
		text += ": " + strings.TrimSuffix(e.Err.Error(), ".")
	}
	switch {
	case e.OutcomeUnknown && e.Recovery == Retry:
		return text + ". Whether the transaction committed is unknown: commit again to find out."
	case e.OutcomeUnknown:
		return text + ". Whether the transaction committed is unknown. Close this producer."
	case e.Recovery == Retry:
		return text + ". Try again."
	case e.Recovery == Abort:
		return text + ". Abort the transaction."
	default:
		return text + ". Close this producer."
	}
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }
