package accumulator

import (
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/list"
	"github.com/weir/weir/wire"
)

// callbackLine is the line of settled batches whose callbacks may run.
type callbackLine struct {
	pending      list.List[Batch]
	callbacksDue atomic.Bool // whether pending has a batch

	// linedUp and calledBack count the batches that have entered the line and
	// those whose callbacks have run. A flush waits for a place in that count.
	linedUp, calledBack uint64

	callingBack bool
	round       []*Batch // belongs to the caller of RunCallbacks that set callingBack
}

// roundSize is how much memory RunCallbacks frees at a time. Small batches share one
// visit to the lock, while a waiter for memory is not kept long.
const roundSize = 64 << 10

// HasResults reports whether [Accumulator.RunCallbacks] has callbacks to run. It takes no lock.
func (a internals) HasResults() bool { return a.callbacksDue.Load() }

// RunCallbacks runs the callbacks of some settled batches, frees their memory, and
// reports whether there were any: call it until it returns false. Callbacks run
// outside all locks, one at a time, and in order within a partition. While one
// call is running them, another returns false at once.
func (a *Accumulator) RunCallbacks() bool {
	if !a.takeRound() {
		return false
	}
	for _, b := range a.round {
		b.report(false)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, b := range a.round {
		b.outcome = reported
		a.freeIfDone(b)
	}
	a.calledBack += uint64(len(a.round))
	clear(a.round)
	a.callingBack = false
	a.checkFlushes()
	return true
}

func (a *Accumulator) takeRound() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.callingBack || a.pending.Empty() {
		return false
	}
	a.callingBack, a.round = true, a.round[:0]
	for size := 0; size < roundSize && !a.pending.Empty(); {
		b := a.pending.Front()
		a.pending.Remove(&b.inOrder)
		a.round = append(a.round, b)
		size += b.held
		if a.flushEndsAt(a.calledBack + uint64(len(a.round))) {
			break // a flush must not wait for the callbacks of later records
		}
	}
	a.callbacksDue.Store(!a.pending.Empty())
	return true
}

// report runs either the direct callbacks of a settled batch, or the others.
func (b *Batch) report(direct bool) {
	if b.failure != nil {
		for c, result := range b.failures {
			if c.done != nil && c.direct == direct {
				c.done(result)
			}
		}
		return
	}
	result := Result{Topic: b.Topic(), Partition: b.Partition(), Offset: b.offset}
	var offsetStep int64
	if b.offset >= 0 {
		offsetStep = 1
	}
	for _, c := range b.receipts {
		if c.done == nil || c.direct != direct {
			result.Offset += int64(c.count) * offsetStep
			continue
		}
		if b.appendTime >= 0 {
			c.timestamp = b.appendTime
		}
		result.Timestamp, result.Tag = time.UnixMilli(c.timestamp), c.tag
		for range c.count {
			c.done(result)
			result.Offset += offsetStep
			result.Tag += uint64(c.step)
		}
	}
}

// failures yields the result of each record of a failed batch, with its receipt.
func (b *Batch) failures(yield func(*receipt, Result) bool) {
	failed := &failedRecords{encoded: b.encoded()}
	result := Result{Topic: b.Topic(), Partition: b.Partition(), Offset: -1, Err: b.failure, failed: failed}
	rest := failed.encoded
	for i := range b.receipts {
		c := &b.receipts[i]
		result.Timestamp, result.Tag, result.choice = time.UnixMilli(c.timestamp), c.tag, c.choice
		if b.Partition() == Unassigned {
			result.Partition = c.choice
		}
		for range c.count {
			if result.position = int32(len(failed.encoded) - len(rest)); !yield(c, result) {
				return
			}
			rest = wire.SkipRecord(rest)
			result.Tag += uint64(c.step)
		}
	}
}
