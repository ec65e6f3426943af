// Package txn has the types of a producer's transactions. Package weir has the
// calls, such as Producer.Transact, and aliases for all but [Recovery]. A pipeline
// commits a [Group] and each [Offset] along with the records that it writes.
//
// A call that fails returns an [*Error], whose [Recovery] says what to do:
//
//	if failure, ok := errors.AsType[*txn.Error](err); ok {
//		switch failure.Recovery {
//		case txn.Retry: // make the same call again
//		case txn.Abort: // abort, and redo the work in a new transaction
//		case txn.Close: // this producer is finished
//		}
//	}
//
// Any other error is a mistake of the caller's, such as [ErrState], and has changed nothing.
package txn
