package ledger

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/accumulator"
)

// A Verdict is what follows the failure of a record.
type Verdict uint8

// The verdicts.
const (
	// Withdrawn means that the spool itself took the record back. It is sent again at once.
	Withdrawn Verdict = iota
	// Stuck means that the fault is not the record's. It is sent again after a wait.
	Stuck
	// Rejected means that the broker will never take the record.
	Rejected
	// Expired means that the record is past its own deadline.
	Expired
	// Suspect means that the record was called invalid together with others, and may be good. It is sent again among fewer.
	Suspect
)

// Judge decides about a record that the producer has failed.
//
// Only a fault in the record itself is final. A missing permission is not: it would
// set a whole backlog aside, and an operator can mend it.
//
// The error does not count the records that expired in its batch, though the broker
// still got their bytes. So besideExpired says whether there may have been any.
func Judge(e *accumulator.DeliveryError, besideExpired bool) Verdict {
	alone := e.Records <= 1 && !besideExpired
	switch {
	case e.OwnDeadline:
		return Expired
	case e.Cause == accumulator.CauseCanceled, e.Cause == accumulator.CauseAborted, e.Cause == accumulator.CauseClosed:
		return Withdrawn
	case e.Cause != accumulator.CauseRejected || e.MaybeWritten && !alone:
		// The producer does not split a batch that may have been written, so good records may have failed with a bad one.
		return Stuck
	case errors.Is(e, accumulator.ErrRecordTooLarge):
		if e.Records > 1 {
			return Stuck
		}
		fallthrough
	case errors.Is(e, kerr.InvalidRecord), errors.Is(e, kerr.InvalidTimestamp):
		// The producer fails a whole batch for one record if the broker does not say which it
		// means, or if it cannot number the rest afresh. The error is the same as if all were invalid.
		if !alone {
			return Suspect
		}
		return Rejected
	case errors.Is(e, kerr.InvalidTopicException):
		return Rejected
	}
	if _, fromBroker := errors.AsType[*kerr.Error](e); !fromBroker && e.Partition == accumulator.Unassigned && e.Address == "" {
		return Rejected // by the partitioner
	}
	return Stuck
}
