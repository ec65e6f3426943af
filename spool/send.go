package spool

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/spool/internal/ledger"
	"github.com/weir/weir/spool/internal/store"
)

// A sender is a producer, with what the goroutine that feeds it needs.
type sender struct {
	producer *weir.Producer
	reader   *store.Reader
	wake     signal
	answers  int64 // counts what the cluster has answered; the spool's lock guards it
}

// send is the sender without transactions. It gives each topic some records in turn, and never waits for one.
func (s *Spool) send() {
	for s.running.Err() == nil {
		began, busy := time.Now(), false
		for _, t := range s.refresh() {
			s.rewindAndPurge(t)
			s.noteOldest(t, s.reader)
			busy = s.feed(t) || busy
		}
		if !busy {
			s.mu.Lock()
			until := firstRetry(s.topics, began)
			s.mu.Unlock()
			s.wakeSender.wait(s.running, until)
		}
	}
}

// firstRetry returns when a topic may try again that could not at the given time, or zero.
func firstRetry(topics []*topic, since time.Time) (first time.Time) {
	for _, t := range topics {
		if t.retryAt.After(since) && (first.IsZero() || t.retryAt.Before(first)) {
			first = t.retryAt
		}
	}
	return first
}

// rewindAndPurge rewinds a topic once all is answered after a failure, and takes what was dropped out of the producer.
func (s *Spool) rewindAndPurge(t *topic) {
	w := t.window
	s.mu.Lock()
	if w.Failed() && w.Unanswered() == 0 {
		t.rewind()
	}
	withdraw := t.dropped && w.Unanswered() > 0
	t.dropped = false
	if withdraw {
		w.Hold()
	}
	s.mu.Unlock()
	if withdraw {
		t.sender.producer.Purge(t.name)
	}
}

// noteOldest finds out when a topic's oldest record was appended, even if none can be sent.
func (s *Spool) noteOldest(t *topic, reader *store.Reader) {
	w := t.window
	s.mu.Lock()
	next := w.Next()
	oldest, known := w.Oldest()
	upToDate := known || next >= t.extent.Synced
	if upToDate {
		t.oldest = oldest
	}
	mustRead := !upToDate && t.ageReadFor != next+1
	s.mu.Unlock()
	if !mustRead {
		return
	}
	piece, err := reader.Read(t.log, next, &t.bookmark)
	s.mu.Lock()
	defer s.mu.Unlock()
	t.ageReadFor = next + 1
	if err == nil && piece.Fate == store.Intact {
		w.Stamp(piece.End, piece.Time)
		t.oldest = piece.Time
	}
}

// feed gives the producer what it may of a topic's next blocks, and reports whether the topic has
// moved on. It uses up what one read has brought, as the next topic's read will replace that.
func (s *Spool) feed(t *topic) (moved bool) {
	for s.feedBlock(t) {
		moved = true
		if !t.sender.reader.HasNext(&t.bookmark) {
			break
		}
	}
	return moved
}

func (s *Spool) feedBlock(t *topic) bool {
	w := t.window
	s.mu.Lock()
	for w.PassOver() {
	}
	from := w.Read()
	t.atDamage = t.atDamage && from > w.Next()
	ready := t.hasWork(time.Now()) && from < t.extent.Synced && w.MayTake() && !t.atDamage && !s.waitsForAside(t)
	if w.WantsLease(t.extent.Synced) {
		s.wakeKeeper.send()
	}
	s.mu.Unlock()
	if !ready {
		return false
	}
	piece, err := t.sender.reader.Read(t.log, from, &t.bookmark)
	switch {
	case err != nil:
		s.retryRead(t, err)
		return false
	case piece.Fate == store.Dropped:
		s.refresh() // which counts them
		return true
	case piece.Fate == store.Damaged:
		return s.skipDamage(t, piece)
	}

	// The lock keeps the callbacks out, so no record is produced after an earlier one is known to have failed.
	s.mu.Lock()
	defer s.mu.Unlock()
	t.unreadable = unreadable{}
	w.Stamp(piece.End, piece.Time)
	for n, r := range piece.Records(from) {
		if n < w.Read() || w.PassOver() {
			continue
		}
		if !w.MayTake() || !s.produce(t, n, r) {
			break
		}
	}
	return w.Read() > from
}

func (s *Spool) retryRead(t *topic, err error) {
	s.log.Warn("The spool cannot read its files", "topic", t.name, "error", err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backOff(t, err)
}

var errTooLate = errors.New("its Deadline passed while it waited in the spool")

// produce reports whether a record was taken, by the producer or to be set aside.
func (s *Spool) produce(t *topic, n int64, r *weir.Record) bool {
	size := len(r.Key) + len(r.Value)
	for i := range r.Headers {
		size += len(r.Headers[i].Key) + len(r.Headers[i].Value)
	}
	// The producer would wait for a partition that does not exist, and hold the topic up for good.
	if pin, _ := r.Partition.Pinned(); pin > 0 && pin >= t.partitions.Count() {
		if !t.partitions.IsFinalFor(n) {
			s.countPartitions(t)
			return false
		}
		t.window.Take(size)
		s.refuse(t, n, r, ledger.Rejected, fmt.Errorf("it is for partition %d, and its topic has only %d", pin, t.partitions.Count()), false)
		return true
	}

	switch err := t.sender.producer.TryProduce(*r, t.done); {
	case err == nil:
		t.window.Take(size)
		if !r.Deadline.IsZero() {
			t.window.NoteDeadline()
		}
	case errors.Is(err, weir.ErrBufferFull):
		if !t.window.Pause() { // it is full of other topics
			t.retryAt = time.Now().Add(20 * time.Millisecond)
			s.wakeSender.send()
		}
		return false
	case errors.As(err, new(*weir.TransactionError)): // its commit will say so too
		return false
	case errors.Is(err, weir.ErrExpired):
		t.window.Take(size)
		s.refuse(t, n, r, ledger.Expired, errTooLate, false)
	case errors.Is(err, weir.ErrRecordTooLarge), errors.Is(err, weir.ErrInvalidRecord): // under other settings it was not
		t.window.Take(size)
		s.refuse(t, n, r, ledger.Rejected, err, false)
	default:
		s.backOff(t, err)
		return false
	}
	return true
}
