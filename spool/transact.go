package spool

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/core/planted"
	"github.com/weir/weir/spool/internal/layout"
	"github.com/weir/weir/txn"
)

// transactionState is what a topic needs with a transactional ID.
type transactionState struct {
	turn         *turn          // nil while it has no producer
	wantedAt     time.Time      // since when it has waited for a producer
	commit       *layout.Commit // one that is about to be sent, or whose outcome is unknown; otherwise nil
	savedCommit  *layout.Commit // the one that the state on disk has
	committedAt  time.Time      // by the wall clock; zero unless the cluster is known to have a position
	ownsPosition bool           // this process has committed a position for the topic
	unstable     int            // the UNSTABLE_OFFSET_COMMIT answers in a row to a fetch of the position

	// These tell why the open transaction has failed.
	recordFailed bool  // a record has failed other than by being withdrawn
	withdrawal   error // the error of the last record that was withdrawn
}

const (
	// positionLifetime is how long a position is relied on to be there. Brokers keep one for a week by default.
	positionLifetime = time.Hour
	// fillTime bounds how long a transaction takes records.
	fillTime = time.Second
)

// A transactor runs one topic's transactions on one producer.
type transactor struct {
	spool *Spool
	topic *topic
	*turn
}

// run runs transactions until the turn is over, the topic is halted, or the producer has a fatal error.
func (x *transactor) run() error {
	s, t := x.spool, x.topic
	s.noteOldest(t, x.reader)
	// An empty transaction comes first. It fences any earlier producer with this ID, and ends the
	// transaction that such a one has left open. Only after that can the position no longer change.
	if err := x.insist(x.running, x.producer.BeginTransaction); err != nil {
		return err
	}
	if err := x.producer.CommitTransaction(x.finishing); err != nil {
		return err
	}
	for located := false; x.awaitWork(); {
		err := x.checkLeaders()
		if err == nil && !located {
			err = x.findPosition()
		}
		switch {
		case recoveryOf(err) == txn.Close:
			return err
		case err != nil:
			s.retryLater(x.running, t, err)
		case !located:
			located = true // it may have nothing left to send
		default:
			if err := x.transact(); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkLeaders waits, if the topic has failed, until all its leaders can be reached. A transaction
// begun without them could not end, and would hold up the topic's read_committed consumers.
func (x *transactor) checkLeaders() error {
	x.spool.mu.Lock()
	failed := x.topic.failures > 0
	x.spool.mu.Unlock()
	if !failed {
		return nil
	}
	return x.producer.Ping(x.running, x.topic.name)
}

// awaitWork waits until the topic has records to send. It reports false if the
// producer is to be closed instead.
func (x *transactor) awaitWork() bool {
	s, t := x.spool, x.topic
	for x.running.Err() == nil {
		s.noteOldest(t, x.reader)
		s.mu.Lock()
		idle, halted := !t.hasWork(time.Now()), t.halted != nil
		x.idle, x.served = idle, x.served || idle
		x.answers++ // so that the time spent idle does not count as the cluster's silence
		s.mu.Unlock()
		if !idle || halted {
			return !halted
		}
		x.wake.wait(x.running, time.Time{})
	}
	return false
}

// insist repeats a transaction's call for as long as it fails with [txn.Retry] and ctx lasts.
func (x *transactor) insist(ctx context.Context, call func(context.Context) error) error {
	for {
		err := call(ctx)
		if ctx.Err() != nil {
			return err
		}
		again := recoveryOf(err) == txn.Retry
		x.spool.mu.Lock()
		if again {
			x.topic.trouble = err
		} else {
			x.answers++
		}
		x.spool.mu.Unlock()
		if !again {
			return err
		}
	}
}

func recoveryOf(err error) txn.Recovery {
	if failure, ok := errors.AsType[*txn.Error](err); ok {
		return failure.Recovery
	}
	return 0
}

// transact runs one transaction. It returns an error only if the producer must be closed.
//
// If the cluster is not known to have the topic's position, the transaction
// carries the position alone, and no records. [ledger.Resume] says why.
func (x *transactor) transact() error {
	s, t := x.spool, x.topic
	if err := x.insist(x.running, x.producer.BeginTransaction); err != nil {
		return err
	}
	s.mu.Lock()
	onlyPosition := time.Now().Round(0).Sub(t.committedAt) > positionLifetime && !planted.Is(planted.PositionNotAnchored)
	bytes := s.buffer.Lend()
	t.window.Limit(bytes)
	t.recordFailed, t.withdrawal = false, nil
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.buffer.Return(bytes)
		x.served = x.served || !onlyPosition
	}()

	for fed, began := !onlyPosition, time.Now(); fed && time.Since(began) < fillTime && x.running.Err() == nil; {
		fed = s.feed(t)
	}
	err := x.awaitAnswers()
	if err == nil {
		err = x.prepareCommit(onlyPosition)
	}
	if err != nil {
		return x.abort(err)
	}
	err = x.insist(x.finishing, x.producer.CommitTransaction)
	switch {
	case err == nil:
		x.committed(onlyPosition)
		return nil
	case recoveryOf(err) == txn.Abort:
		return x.abort(err)
	}
	return err // the commit stays in doubt, until the next producer asks
}

var errRecordFailed = errors.New("a record has failed")

// awaitAnswers returns nil once every record of the transaction is stored, or is to be set aside.
func (x *transactor) awaitAnswers() error {
	for w := x.topic.window; x.finishing.Err() == nil; x.wake.wait(x.finishing, time.Time{}) {
		x.spool.mu.Lock()
		unanswered, failed := w.Unanswered(), w.Failed()
		x.spool.mu.Unlock()
		switch {
		case failed:
			return errRecordFailed
		case unanswered == 0:
			return nil
		}
	}
	return x.finishing.Err()
}

// prepareCommit adds the topic's new position to the transaction. It then saves in the state on disk
// that this position is about to be committed, so that after a crash the spool knows to ask the cluster.
func (x *transactor) prepareCommit(onlyPosition bool) error {
	s, t := x.spool, x.topic
	// A position must pass no record that is not yet safely set aside.
	if err := s.checkpointUntil(func() bool { return t.window.Leaving() == 0 }); err != nil {
		return err
	}
	s.mu.Lock()
	position := t.window.Read()
	moves := position > t.window.Next() || onlyPosition
	if moves {
		t.commit = &layout.Commit{TransactionalID: s.cfg.TransactionalID, Position: position}
		s.noteChange()
	}
	s.mu.Unlock()
	if !moves {
		return nil
	}
	err := x.addPosition(x.finishing, position)
	if err != nil || planted.Is(planted.CommitNotSaved) {
		return err
	}
	return s.checkpointUntil(func() bool { return t.commit == t.savedCommit })
}

func (x *transactor) committed(onlyPosition bool) {
	s, t := x.spool, x.topic
	s.mu.Lock()
	defer s.mu.Unlock()
	t.window.Commit()
	if t.commit != nil {
		if !onlyPosition {
			t.failures, t.trouble, x.failures = 0, nil, 0
			s.noteDelivery(t)
		}
		t.commit, t.committedAt, t.ownsPosition = nil, time.Now().Round(0), true
	}
	s.noteChange()
	if s.hurried() {
		s.wakeKeeper.send()
	}
}

// abort ends a transaction that was certainly not committed, and rewinds the topic. If a record's
// failure was the cause, its verdict decides whether the topic backs off; after any other cause it does.
func (x *transactor) abort(cause error) error {
	s, t := x.spool, x.topic
	s.mu.Lock()
	t.commit = nil
	s.noteChange()
	s.mu.Unlock()
	if err := x.insist(x.finishing, x.producer.AbortTransaction); err != nil {
		return errors.Join(cause, err)
	}
	if err := x.finishing.Err(); err != nil { // the abort has not waited for the callbacks
		return err
	}

	failure, _ := errors.AsType[*txn.Error](cause)
	byRecord := errors.Is(cause, errRecordFailed) || failure != nil && failure.Failed.Err != nil
	s.mu.Lock()
	if byRecord && !t.recordFailed && t.withdrawal != nil { // the producer gave up by itself, as at transaction.timeout.ms
		byRecord, cause = false, t.withdrawal
	}
	if !byRecord {
		t.stuck, t.trouble = true, cause
	}
	t.window.Halve() // each abort wastes all that was sent
	t.rewind()
	s.mu.Unlock()
	s.wakeSender.send() // shareProducers sets its timer for the retry
	if !byRecord {
		s.log.Warn("A transaction of the spool was aborted, and its records will be sent again", "topic", t.name, "error", cause)
	}
	return nil
}
