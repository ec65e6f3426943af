package accumulator

import (
	"slices"
	"time"
)

// A Flush waits for the records that were accepted before it began.
type Flush struct {
	// Done runs once, when those records have their outcomes and their callbacks
	// have run. It runs under the accumulator's lock, perhaps within
	// [Accumulator.BeginFlush]: it must be quick and must not call back.
	Done func()
	// SkipCallbacks makes Done wait for the outcomes alone. A flush from inside
	// a callback needs it, or it would wait for itself.
	SkipCallbacks bool

	through    uint64 // the id of the last batch that it waits for
	state      flushState
	place      uint64 // in the callbackLine
	unobserved UnobservedError
}

type flushState uint8

const (
	awaitingOutcomes flushState = iota
	awaitingCallbacks
	flushed
)

type flushing struct {
	flushes        []*Flush
	flushedThrough uint64          // batches up to this id do not linger
	unobserved     UnobservedError // failures that no flush was waiting for
}

// BeginFlush makes every batch ready, and starts f waiting. End it with
// [Accumulator.EndFlush], whether or not it is done.
func (a *Accumulator) BeginFlush(now time.Duration, f *Flush) {
	a.lock(now)
	defer a.mu.Unlock()
	oldest := a.unsettled.Back()
	for b := oldest; b != nil && b.origin > a.flushedThrough; b = b.inUnsettled.Prev() {
		oldest = b
	}
	for b := oldest; b != nil; b = b.inUnsettled.Next() {
		if b.Partition() == Unassigned {
			b.queue.seal(b) // or the flush would wait for later records on every partition
		}
		if b.reason == 0 {
			a.release(b, ReasonFlush)
			a.schedule(b.queue)
		}
	}
	a.flushedThrough = a.lastID
	f.through, f.state = a.lastID, awaitingOutcomes
	f.unobserved, a.unobserved = a.unobserved, UnobservedError{}
	a.flushes = append(a.flushes, f)
	a.checkFlushes()
}

// EndFlush stops f waiting. It returns an [*UnobservedError] if records without
// a callback failed while f waited for them, or earlier with no flush waiting.
func (a *Accumulator) EndFlush(f *Flush) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.flushes = slices.DeleteFunc(a.flushes, func(other *Flush) bool { return other == f })
	if f.unobserved.Records == 0 {
		return nil
	}
	return new(f.unobserved)
}

func (a *Accumulator) checkFlushes() {
	for _, f := range a.flushes {
		if oldest := a.unsettled.Front(); f.state == awaitingOutcomes && (oldest == nil || oldest.origin > f.through) {
			f.state, f.place = awaitingCallbacks, a.linedUp
		}
		if f.state == awaitingCallbacks && (f.SkipCallbacks || a.calledBack >= f.place) {
			f.state = flushed
			f.Done()
		}
	}
}

func (a *Accumulator) flushEndsAt(place uint64) bool {
	return slices.ContainsFunc(a.flushes, func(f *Flush) bool { return f.state == awaitingCallbacks && f.place == place })
}

// noteUnobserved sees to it that no failure is silent.
func (a *Accumulator) noteUnobserved(b *Batch) {
	records := 0
	for i := range b.receipts {
		if c := &b.receipts[i]; c.done == nil {
			records += int(c.count)
		}
	}
	if records == 0 {
		return
	}
	awaited := false
	for _, f := range a.flushes {
		if b.origin <= f.through {
			f.unobserved.add(records, b.failure)
			awaited = true
		}
	}
	if !awaited {
		a.unobserved.add(records, b.failure)
	}
}
