package spool

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/spool/internal/store"
)

// Contents is what a spool's directory holds.
type Contents struct {
	Waiting       int64         // records that are neither in Kafka yet nor set aside
	OldestAge     time.Duration // since the oldest of them was appended
	Bytes         int64         // of all files, with room for what is about to be written
	MaxBytes      int64         // as in the Options
	SetAside      int64         // entries that [ReadSetAside] gives
	SetAsideBytes int64         // their part of Bytes
	// PossibleRepeats counts the waiting records that an earlier process may have put into Kafka.
	// An open spool adds one each time that it must send such a record again, and takes none off.
	// [Inspect] beside an open spool gives what a crash would leave, which can include records that were never sent.
	PossibleRepeats int64
	// TransactionalID is the one that the directory was last opened with, if any.
	TransactionalID string
	// Topics has each topic that the directory has ever held, in order of name.
	Topics []TopicStats
}

// Stats is a snapshot of an open spool.
type Stats struct {
	Contents

	// What has become of records since Open.
	Appended  int64
	Delivered int64
	Rejected  int64 // set aside, as the broker will never take them
	Expired   int64 // set aside, as they were past their Deadline
	Damaged   int64 // lost with a damaged block, whose bytes were set aside
	Dropped   int64 // given up for newer ones, under Config.Overflow
	Evicted   int64 // set aside, and then given up for lack of room

	// Err says what keeps the spool from writing its files.
	Err error
	// Producer is a snapshot of the producer behind the spool. With a TransactionalID
	// it is the sum of all that the topics have had, and lists the topics that have one now.
	Producer weir.Stats
}

// TopicStats is the part of [Contents] that belongs to one topic.
type TopicStats struct {
	Topic     string
	Waiting   int64
	OldestAge time.Duration
	Bytes     int64
	// Err is the last failure, until a record gets through. Where no record has failed, it is what the producer has
	// logged of the wait: a failed connection or login, a missing topic or leader, or a broker's refusal.
	Err error
}

// Stats returns a snapshot. It may be called after Close.
func (s *Spool) Stats() Stats {
	usage, topics, now := s.store.Usage(), s.refresh(), time.Now()
	stats := Stats{Contents: contentsOf(usage, s.opts.MaxBytes, s.cfg.TransactionalID), Evicted: usage.Evicted, Producer: s.producerStats()}
	s.mu.Lock()
	for _, t := range topics {
		w := t.window
		oldest, _ := w.Oldest()
		err := cmp.Or(t.halted, t.trouble, s.whyWaiting(t, &stats.Producer))
		stats.add(TopicStats{Topic: t.name, Waiting: w.Waiting(t.extent.End), Bytes: t.extent.Bytes, Err: err}, now, cmp.Or(oldest, t.oldest, t.extent.Since))
		stats.Appended += t.extent.Appended
		stats.Delivered += w.Delivered
		stats.Rejected += w.Rejected
		stats.Expired += w.Expired
		stats.Damaged += w.Damaged
		stats.Dropped += w.Dropped
		stats.PossibleRepeats += w.PossibleRepeats
	}
	stats.Err = cmp.Or(usage.Err, s.keepErr)
	s.mu.Unlock()
	stats.sortTopics()
	return stats
}

func contentsOf(usage store.Usage, maxBytes int64, transactionalID string) Contents {
	return Contents{Bytes: usage.Bytes, MaxBytes: maxBytes, SetAside: usage.Aside, SetAsideBytes: usage.AsideBytes, TransactionalID: transactionalID}
}

// add counts a topic whose oldest record was appended at this time in milliseconds, or 0 if that is not known.
func (c *Contents) add(t TopicStats, now time.Time, oldest int64) {
	if t.Waiting > 0 && oldest != 0 {
		t.OldestAge = max(0, now.Sub(time.UnixMilli(oldest)))
	}
	c.Waiting, c.OldestAge, c.Topics = c.Waiting+t.Waiting, max(c.OldestAge, t.OldestAge), append(c.Topics, t)
}

func (c *Contents) sortTopics() {
	slices.SortFunc(c.Topics, func(a, b TopicStats) int { return cmp.Compare(a.Topic, b.Topic) })
}
