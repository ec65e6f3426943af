package accumulator

import (
	"math"
	"sync"
	"time"

	"github.com/weir/weir/internal/core/list"
	"github.com/weir/weir/internal/core/timerqueue"
)

// A Queue holds the batches of one partition.
//
// Invariant: its batches leave, and their callbacks run, in the order in which
// their records were accepted. A retry therefore rejoins at its old place. Only
// records that reach their own deadline, are dropped or are purged have their callbacks earlier.
//
// It fills whole cache lines, so that no two partitions share one.
type Queue struct {
	// This cache line is all that a caller needs. mu guards it, and the contents of the
	// batch that is filling.
	mu           sync.Mutex
	filling      *Batch // the one that takes records, if any
	topic        *topic
	dest         *destination // written under both locks, so either is enough to read it
	next         hints
	limit        int32  // the size at which its batches are full
	contended    int32  // appends that found mu taken
	expectedSize int32  // of its next batch; see sizeAfter
	lastRunCount uint16 // of the last batch sealed
	mayStart     bool   // see allowStarts
	isOverShare  bool   // it was at its last append, so the next needs a decision

	partition int32

	// The accumulator's lock guards the rest.
	gate            Gate
	ackedWhileShort bool  // of memory, the last time; see flows
	place           place // the list that node is in
	inDrain         bool  // it has given a batch to a request that is still being drained

	// batches holds all that are not freed. Those that are not finished are in the order of their records.
	batches   list.List[Batch]
	unsettled *Batch // the first without an outcome; the callbacks of later ones wait for it
	head      *Batch // the first whose stage is queued

	node             list.Node[Queue]
	timer            timerqueue.Entry[Queue]
	legacy           *timerqueue.Entry[Queue]
	nextThatMayStart *Queue      // see Accumulator.queuesThatMayStart
	sealedHeld       int         // bytes of the memory budget, without those of the batch that is filling
	openHeld         int         // those of that batch, when the accumulator last gave it any
	recent           decayingSum // of the bytes sealed

	sealedRecords, sealedBytes, ackedRecords, failedRecords int64
}

// Topic returns the queue's topic.
func (q *Queue) Topic() string { return q.topic.name }

// Partition returns the queue's partition, or [Unassigned].
func (q *Queue) Partition() int32 { return q.partition }

// Route names the destination of the queue's batches: any number that is not
// negative, or [NoDestination]. A new destination ends a retry's backoff.
//
// The [Unassigned] queue cannot be routed: its records leave it only by
// [Accumulator.Assign]. If it is routed and they expire there, their error says so.
func (q *Queue) Route(now time.Duration, destination int32) {
	a := q.topic.acc
	a.lock(now)
	defer a.unlock()
	if q.partition == Unassigned {
		q.topic.routedUnassigned = true
		return
	}
	if destination < 0 && a.destinations[destination] == nil {
		destination = NoDestination
	}
	from, to := q.dest, a.destination(destination)
	if from == to {
		return
	}
	q.mu.Lock()
	a.collect()
	for b := q.head; b != nil; b = b.nextQueued() {
		b.bookTime(a.now)
		if b.attempts > 0 {
			b.due = min(b.due, a.now)
		}
	}
	a.removeFromList(q)
	moved := q.heldLocked()
	from.held, to.held, q.dest = from.held-moved, to.held+moved, to
	q.mu.Unlock()
	if from.dominant.queue == q {
		from.dominant.queue = nil
	}
	a.scheduleAfresh(q)
	if moved > 0 {
		a.serveWaiters() // the shares of both have changed
	}
	a.wakeAll(from) // some of them may now be waiting in the wrong line
	if l := a.queueLines[q]; l != nil {
		a.wakeLine(l)
	}
}

// A Gate says whether a queue's batches may be drained.
type Gate uint8

// The gates. A new queue is open.
const (
	GateOpen Gate = iota
	GateShut
	GateMuted // shut, and the rules of PolicyLegacy pass the queue over
)

// SetGate holds the queue's batches back, or lets them go. They go on filling.
func (q *Queue) SetGate(now time.Duration, gate Gate) {
	a := q.topic.acc
	a.lock(now)
	defer a.unlock()
	q.gate = gate
	a.scheduleAfresh(q)
}

// seal stops b from taking records. It also waits out an append that is still
// copying, so it must come before any read of b's contents.
func (q *Queue) seal(b *Batch) {
	if !b.sealed {
		q.mu.Lock()
		q.sealLocked()
		q.mu.Unlock()
	}
}

func (q *Queue) sealLocked() {
	b := q.filling
	q.filling, b.sealed = nil, true
	q.expectedSize, q.lastRunCount = int32(q.topic.acc.sizeAfter(b)), uint16(min(len(b.runs), math.MaxUint16))
	q.recent.add(q.topic.acc.now, b.Size())
	q.sealedHeld, q.openHeld = q.sealedHeld+b.held, 0
	q.sealedBytes += int64(b.Size())
	q.sealedRecords += int64(b.Len())
}

// heldLocked returns the queue's part of the memory budget. It needs both locks.
func (q *Queue) heldLocked() int {
	if q.filling == nil {
		return q.sealedHeld
	}
	return q.sealedHeld + q.filling.held
}
