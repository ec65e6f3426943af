package spool

import (
	"errors"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/spool/internal/layout"
	"github.com/weir/weir/spool/internal/ledger"
	"github.com/weir/weir/spool/internal/store"
)

// A topic is the state of sending one log. The spool's lock guards all but name, log and done,
// which never change, and bookmark, which belongs to the goroutine that sends the topic.
//
// A topic is sent until a record fails. It then waits for the results of the other records in the
// producer, and rewinds to the first that was not delivered. If the fault was not the record's, the topic
// is stuck: it backs off until retryAt, and then sends one record at a time until one is delivered.
type topic struct {
	name     string
	log      *store.Log
	done     func(weir.Result) // the callback of each of its records, whose Tag is its number
	bookmark store.Bookmark

	sender *sender // with transactions, that of its turn or nil
	extent store.Extent
	window *ledger.Window

	// Checkpoints copy the window's Next to these three.
	keeping   int64 // at the start of the checkpoint under way
	kept      int64 // that of the last one that has ended; Flush waits for it
	deletable int64 // that of the last one that saved the cursors; the segments below it may be deleted

	dropped    bool        // drop-oldest has deleted records that may be in the producer
	filling    *asideBlock // the block to which refuse adds, until a checkpoint takes it
	oldest     int64       // when the record at the window's Next was appended, in milliseconds
	ageReadFor int64       // one more than the last record whose time noteOldest has read from the disk, or 0

	// What holds the topic up.
	trouble    error // the last failure, until a record gets through
	stuck      bool  // a record has failed that must wait before it is sent again
	failures   int   // in a row
	retryAt    time.Time
	asking     bool  // a goroutine is asking the cluster about it
	atDamage   bool  // it has read up to damage, and waits for the earlier records
	halted     error // an ErrPositionLost; the topic sends nothing more until the spool is opened again
	unreadable unreadable
	holdup     holdup

	partitions ledger.PartitionCount
	transactionState
}

// resume adds a topic for each log that Open has found in the directory.
func (s *Spool) resume(found store.Found) {
	for _, e := range s.store.Extents(nil) {
		c := found.Cursors[e.Log.ID]
		t := s.addTopic(e, c)
		t.commit = c.Commit
		if found.StateLost && s.transactional() {
			t.commit = &layout.Commit{Position: e.Synced}
		}
		if !s.transactional() {
			s.locate(t, ledger.Position{})
		}
		s.noteOldest(t, s.reader)
		if n := t.window.PossibleRepeats; n > 0 {
			s.log.Warn("The spool will send records that may be in Kafka already", "topic", t.name, "records", n)
		}
	}
}

func (s *Spool) addTopic(e store.Extent, c layout.Cursor) *topic {
	limits := ledger.Limits{Records: int64(s.opts.MaxRepeats), Bytes: int64(s.cfg.BufferMemory / 2), Transactional: s.transactional()}
	t := &topic{name: e.Log.Topic, log: e.Log, sender: s.shared, extent: e, window: ledger.NewWindow(c, limits)}
	t.done = func(r weir.Result) { s.settle(t, &r) }
	s.topics = append(s.topics, t)
	return t
}

// refresh copies each log's extent from the store, adds a topic for each new log, and moves the windows
// past dropped records. It returns the topics; that slice only grows, so it may be read without mu.
func (s *Spool) refresh() []*topic {
	extents := s.store.Extents(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, e := range extents {
		if i == len(s.topics) {
			s.addTopic(store.Extent{Log: e.Log}, layout.Cursor{})
		}
		t := s.topics[i]
		if e.Synced > t.extent.Synced {
			s.noteChange()
		}
		// Another goroutine may have looked later, and come here first.
		e.Dropped, e.Synced = max(e.Dropped, t.extent.Dropped), max(e.Synced, t.extent.Synced)
		e.End, e.Appended = max(e.End, t.extent.End), max(e.Appended, t.extent.Appended)
		t.extent = e
		if e.Dropped > t.window.Next() {
			t.window.Dropped += t.window.Skip(e.Dropped)
			t.dropped = true
			s.noteChange()
			s.wakeSender.send()
		}
	}
	return s.topics
}

// settle is the producer's callback for each record of t.
func (s *Spool) settle(t *topic, r *weir.Result) {
	w := t.window
	s.mu.Lock()
	couldTake, hadFailed := w.MayTake(), w.Failed()
	if r.Err == nil {
		w.Acknowledge(int64(r.Tag), r.Partition)
		s.noteDelivery(t)
		if t.failures > 0 && !hadFailed && !s.transactional() {
			t.failures, t.trouble = 0, nil
		}
	} else {
		s.fail(t, r)
	}
	s.noteChange()
	idle := w.Unanswered() == 0
	t.sender.answers++
	if idle || !couldTake && w.MayTake() || w.Failed() {
		t.sender.wake.send()
	}
	if idle && s.hurried() || w.WantsLease(t.extent.Synced) {
		s.wakeKeeper.send()
	}
	producer, withdraw := t.sender.producer, !hadFailed && w.Failed() && !idle && !s.transactional()
	s.mu.Unlock()
	if withdraw { // or else later records would overtake this one
		producer.Purge(t.name)
	}
}

// fail acts on the [ledger.Verdict] for a record that has failed. The caller holds mu.
func (s *Spool) fail(t *topic, r *weir.Result) {
	n := int64(r.Tag)
	failure, _ := errors.AsType[*weir.DeliveryError](r.Err) // every Result.Err is one
	verdict := ledger.Judge(failure, t.window.BesideExpired())
	if verdict == ledger.Withdrawn {
		t.withdrawal = failure
	} else {
		t.recordFailed = true
	}
	switch verdict {
	case ledger.Rejected, ledger.Expired:
		record, _ := r.Record()
		s.refuse(t, n, &record, verdict, failure, failure.MaybeWritten && !s.transactional())
	case ledger.Suspect:
		t.window.Suspect(n, r.Partition)
	case ledger.Stuck:
		t.stuck, t.trouble = true, failure
		fallthrough
	case ledger.Withdrawn:
		t.window.Fail(n, r.Partition, failure.MaybeWritten)
	}
}

// backOff has a topic wait after a failure, and wakes the sender to set its timer
// for the retry. The caller holds mu.
func (s *Spool) backOff(t *topic, err error) {
	t.backOff(err)
	s.wakeSender.send()
}

func (t *topic) backOff(err error) {
	t.trouble, t.retryAt = err, time.Now().Add(ledger.Backoff(t.failures))
	t.failures++
}

// rewind goes back to the first record that must be sent again, and starts the backoff
// of a stuck topic. The producer must have answered for all the topic's records.
func (t *topic) rewind() {
	t.window.Rewind()
	if t.stuck {
		t.window.Probe()
		t.backOff(t.trouble)
		t.stuck, t.partitions = false, ledger.PartitionCount{}
	}
}

// hasWork reports whether the topic has records to send, and nothing to wait for but the producer.
func (t *topic) hasWork(now time.Time) bool {
	return t.window.Next() < t.extent.Synced && t.halted == nil && !t.asking && !now.Before(t.retryAt)
}
