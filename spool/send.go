package spool

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/spool/internal/ledger"
	"github.com/weir/weir/spool/internal/store"
)

// A sender is a producer, with the state of the goroutine that feeds it. Without
// transactions all topics share one; with them each topic has its own.
type sender struct {
	producer *weir.Producer // only that goroutine sets it, under the spool's lock
	reader   *store.Reader  // belongs to that goroutine
	wake     signal
	answers  int64 // counts what the cluster has answered; the spool's lock guards it
}

// send is the goroutine that feeds the producer when there are no transactions. It visits the
// topics in turn, and passes over one that cannot send, so that a stuck topic holds up no other.
func (s *Spool) send() {
	for s.running.Err() == nil {
		if topic := s.shrunk.Swap(nil); topic != nil {
			s.restartProducer(*topic)
		}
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

// firstRetry returns the earliest end of a topic's backoff that is later than
// since, or zero if there is none. The caller holds mu.
func firstRetry(topics []*topic, since time.Time) (first time.Time) {
	for _, t := range topics {
		if t.retryAt.After(since) && (first.IsZero() || t.retryAt.Before(first)) {
			first = t.retryAt
		}
	}
	return first
}

// rewindAndPurge rewinds a topic that has had a failure, once the producer has answered for all its
// records. If drop-oldest has deleted records that may be in the producer, it purges the topic there.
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

// noteOldest keeps t.oldest up to date for [TopicStats.OldestAge]. A topic that cannot send reads
// no block and so learns no time; for that one it reads the block of the oldest record, once.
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

// feed produces as much of a topic's next blocks as its window allows, and reports whether the topic has
// moved on. It goes on to the end of the reader's buffer, because the next topic's read overwrites that.
func (s *Spool) feed(t *topic) (moved bool) {
	for s.feedBlock(t) {
		moved = true
		if !t.sender.reader.HasNext(&t.bookmark) {
			break
		}
	}
	return moved
}

// feedBlock is feed for one block. It reads the disk outside mu.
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
		s.refresh() // this counts the dropped records, and moves the window past them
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

// retryRead has a topic back off after a read of its files has failed.
func (s *Spool) retryRead(t *topic, err error) {
	s.log.Warn("The spool cannot read its files", "topic", t.name, "error", err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backOff(t, err)
}

var errTooLate = errors.New("its Deadline passed while it waited in the spool")

// produce hands record n to the producer, or has it set aside if it can never be sent. It
// reports false if it did neither, and the record must be offered again. The caller holds mu.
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
		if !t.window.Pause() { // other topics fill the buffer, so no callback of this one will wake the sender
			t.retryAt = time.Now().Add(20 * time.Millisecond)
			s.wakeSender.send()
		}
		return false
	case errors.As(err, new(*weir.TransactionError)): // the transaction has failed, and its commit will report that
		return false
	case errors.Is(err, weir.ErrExpired):
		t.window.Take(size)
		s.refuse(t, n, r, ledger.Expired, errTooLate, false)
	case errors.Is(err, weir.ErrRecordTooLarge), errors.Is(err, weir.ErrInvalidRecord): // Append accepted it under other settings
		t.window.Take(size)
		s.refuse(t, n, r, ledger.Rejected, err, false)
	default:
		s.backOff(t, err)
		return false
	}
	return true
}
