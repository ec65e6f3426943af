package accumulator

import (
	"maps"
	"slices"
	"time"
)

// TopicStats describes a topic that is in use. Its counts start again once it has been forgotten.
type TopicStats struct {
	Topic string
	// DeliveryTimeout is the time that its records are given. Under [PolicyLegacy] that is the request timeout and the linger.
	DeliveryTimeout time.Duration
	// Skew is the bytes that the busiest partition took in lately, as a multiple
	// of the mean: 1 is even, and the number of partitions is all on one. A batch's
	// weight halves every 30 seconds. Without traffic it is 0.
	Skew float64
	// Busiest is that partition, unless Skew is 0.
	Busiest int32
	// Partitions is in order of number. [Unassigned] comes last, if records have waited for metadata.
	Partitions []PartitionStats
}

// PartitionStats describes one partition.
type PartitionStats struct {
	Partition int32
	Broker    int32 // its leader, or -1

	Records, Bytes    int64 // accepted, and their size before compression; none for [Unassigned]
	Delivered, Failed int64 // records, by outcome
	BufferedBytes     int

	// TimeLeft is the time until its oldest record expires. With none outstanding
	// it is the whole delivery timeout.
	TimeLeft time.Duration
}

// TopicStats describes each topic, in order of name. It holds the lock for a few
// partitions at a time, so they are not all seen at one instant.
func (a *Accumulator) TopicStats(now time.Duration) []TopicStats {
	const perVisit = 128
	a.lock(now)
	names := slices.Sorted(maps.Keys(a.topics))
	a.unlock()
	all := make([]TopicStats, 0, len(names))
	for _, name := range names {
		queues := a.queuesOf(name)
		t := TopicStats{Topic: name, DeliveryTimeout: a.classes.For(name).lifetime, Partitions: make([]PartitionStats, 0, len(queues))}
		var busiest, sum, count float64
		for some := range slices.Chunk(queues, perVisit) {
			a.lock(anyTime)
			for _, q := range some {
				s, recent := q.stats(now)
				t.Partitions = append(t.Partitions, s)
				if s.Broker == NoDestination && s.Delivered == 0 {
					continue // it may not even exist
				}
				if sum, count = sum+recent, count+1; recent > busiest {
					busiest, t.Busiest = recent, q.partition
				}
			}
			a.unlock()
		}
		if sum > 0 {
			t.Skew = busiest * count / sum
		}
		all = append(all, t)
	}
	return all
}

// queuesOf returns a topic's queues in order. The slice never changes.
func (a *Accumulator) queuesOf(name string) []*Queue {
	a.lock(anyTime)
	defer a.unlock()
	return a.topics[name].sortedQueues()
}

// sortedQueues is queuesOf under the lock. t may be nil.
func (t *topic) sortedQueues() []*Queue {
	if t == nil {
		return nil
	}
	if len(t.sorted) != len(t.queues) {
		t.sorted = make([]*Queue, 0, len(t.queues))
		for _, partition := range slices.Sorted(maps.Keys(t.queues)) {
			t.sorted = append(t.sorted, t.queues[partition])
		}
		if t.sorted[0] == t.unassigned {
			t.sorted = append(t.sorted[1:], t.unassigned) // so that, once a sender has made every queue, a partition's number is its index
		}
	}
	return t.sorted
}

func (q *Queue) stats(now time.Duration) (s PartitionStats, recentBytes float64) {
	a := q.topic.acc
	q.mu.Lock()
	defer q.mu.Unlock()
	s = PartitionStats{
		Partition: q.partition, Broker: q.dest.broker, Delivered: q.ackedRecords, Failed: q.failedRecords,
		BufferedBytes: q.heldLocked(), TimeLeft: q.topic.class.timeout,
	}
	if b := q.unsettled; b != nil {
		s.TimeLeft = min(max(min(a.deadline(b), a.legacyExpiry(q))-now, 0), s.TimeLeft)
	}
	if q.partition == Unassigned {
		return s, 0
	}
	s.Records, s.Bytes, recentBytes = q.sealedRecords, q.sealedBytes, float64(q.recent.at(now))
	if b := q.filling; b != nil {
		s.Records, s.Bytes, recentBytes = s.Records+int64(b.Len()), s.Bytes+int64(b.Size()), recentBytes+float64(b.Size())
	}
	return s, recentBytes
}

// A decayingSum halves at fixed times, the same for all, so that any two can be compared.
type decayingSum struct {
	sum    float32
	period int32 // in which it last changed
}

const halfLife = 30 * time.Second

func (f *decayingSum) at(now time.Duration) float32 {
	const gone = 63
	halvings := min(max(int32(now/halfLife)-f.period, 0), gone)
	if halvings == gone {
		return 0
	}
	return f.sum / float32(uint64(1)<<halvings)
}

func (f *decayingSum) add(now time.Duration, n int) {
	f.sum, f.period = f.at(now)+float32(n), int32(now/halfLife)
}
