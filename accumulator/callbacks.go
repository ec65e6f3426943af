package accumulator

import (
	"sync/atomic"
	"time"

	"github.com/weir/weir/wire"
)

// callbackQueue holds the settled batches whose callbacks may run.
type callbackQueue struct {
	pending, lastPending *Batch      // linked by Batch.next
	callbacksDue         atomic.Bool // whether pending has a batch

	// enqueued and calledBack count the batches that have entered pending and
	// those whose callbacks have run. A flush waits for a place in that count.
	enqueued, calledBack uint64

	callingBack     bool
	failingTopic    *topic      // of the batches in round that failed; see mayOverdraw
	reportsFailures atomic.Bool // whether there is one

	// These belong to the caller of RunCallbacks that set callingBack. They outlast
	// the call only if a callback panics or ends its goroutine.
	round     []*Batch
	roundDone int                // how many of those batches have had their callbacks
	resumeAt  cursor             // in the next one
	deferred  []deferredCallback // callbacks to run before that place; see DropInvalidRecords
}

func (c *callbackQueue) addPending(b *Batch) {
	if c.pending == nil {
		c.pending = b
		c.callbacksDue.Store(true)
	} else {
		c.lastPending.next = b
	}
	c.lastPending = b
	c.enqueued++
}

// A cursor is the place of the next record in a batch. It moves on before a callback
// runs, so that one which does not return is not called again.
type cursor struct {
	run      int // its index in the batch
	called   int // how many of its records have had their result
	before   int // the records of earlier runs
	failed   *failedRecords
	position int // in failed
}

func (at *cursor) leave(c *callbackRun) {
	at.run, at.called, at.before = at.run+1, 0, at.before+int(c.count)
}

// roundSize is how much memory RunCallbacks frees at a time. Small batches share one
// visit to the lock, while a waiter for memory is not kept long.
const roundSize = 64 << 10

// HasResults reports whether [Accumulator.RunCallbacks] has callbacks to run. It takes no lock.
func (a internals) HasResults() bool { return a.callbacksDue.Load() }

// RunCallbacks runs the callbacks of some settled batches, frees their memory, and
// reports whether there were any: call it until it returns false. Callbacks run
// outside all locks, one at a time, and in order within a partition, but for records
// that reach their own deadline, are dropped or are purged. While one call is running them,
// another returns false at once.
//
// If a callback panics or ends its goroutine, the next call goes on with the next
// callback. RunCallbacks also panics, once, for an earlier panic in a function that
// ran under the accumulator's lock, such as a [Strategy]. The accumulator stays usable.
func (a *Accumulator) RunCallbacks() bool {
	if !a.takeRound() {
		return false
	}
	a.runRound()
	a.lock(anyTime)
	defer a.unlock()
	for _, b := range a.round {
		b.outcome = reported
		a.freeIfDone(b)
	}
	a.calledBack += uint64(len(a.round))
	clear(a.round)
	if a.failingTopic != nil {
		a.failingTopic = nil
		a.reportsFailures.Store(false)
	}
	a.round, a.roundDone, a.resumeAt, a.callingBack = a.round[:0], 0, cursor{}, false
	a.checkFlushes()
	return true
}

func (a *Accumulator) runRound() {
	done, at := a.roundDone, a.resumeAt // copied to the stack, to avoid false sharing with the lock
	defer func() {
		if done < len(a.round) {
			a.lock(anyTime)
			defer a.unlock()
			a.roundDone, a.resumeAt, a.callingBack = done, at, false
			a.callbacksDue.Store(true)
		}
	}()
	a.runDeferred()
	for _, b := range a.round[done:] {
		b.reportFrom(&at, false)
		done, at = done+1, cursor{}
	}
}

func (a *Accumulator) takeRound() bool {
	a.lock(anyTime)
	defer a.unlock()
	if e := a.user.unreported; e != nil {
		a.user.unreported = nil
		panic(e)
	}
	if a.callingBack {
		return false
	}
	resumed := len(a.round) > 0
	for size := 0; !resumed && size < roundSize && a.pending != nil; {
		b := a.pending
		if b.extra.failure != nil || b.extra.defersFailures {
			if a.failingTopic != nil && a.failingTopic != b.queue.topic {
				break
			}
			a.failingTopic = b.queue.topic
			a.reportsFailures.Store(true)
		}
		if a.pending, b.next = b.next, nil; a.pending == nil {
			a.lastPending = nil
		}
		a.round = append(a.round, b)
		size += b.held
		if a.flushEndsAt(a.calledBack + uint64(len(a.round))) {
			break // a flush must not wait for the callbacks of later records
		}
	}
	a.callbacksDue.Store(a.pending != nil)
	a.callingBack = len(a.round) > 0
	return a.callingBack
}

// reportSync runs the callbacks of a settled batch's Sync records, under the accumulator's lock.
func (b *Batch) reportSync() {
	var at cursor
	for at.run < len(b.runs) {
		_ = b.queue.topic.acc.guard("the Done of a Sync record", func() { b.reportFrom(&at, true) })
	}
}

func (b *Batch) reportFrom(at *cursor, isSync bool) {
	if b.extra.failure != nil {
		b.failuresFrom(at, func(c *callbackRun, result Result) bool {
			if c.done != nil && c.isSync() == isSync {
				c.done(result)
			}
			return true
		})
		return
	}
	result := Result{Topic: b.Topic(), Partition: b.Partition()}
	var offsetStep int64
	if b.offset >= 0 {
		offsetStep = 1
	}
	for at.run < len(b.runs) {
		c := b.runs[at.run]
		if c.done != nil && c.isSync() == isSync {
			if b.appendTime >= 0 {
				c.timestamp = b.appendTime
			}
			result.Offset, result.batch = b.offset+int64(at.before+at.called)*offsetStep, b.eventFor(c.kind)
			result.Timestamp, result.Tag = time.UnixMilli(c.timestamp), c.tag+uint64(at.called)*uint64(c.step)
			for at.called < int(c.count) {
				at.called++
				c.done(result)
				result.Offset += offsetStep
				result.Tag += uint64(c.step)
			}
		}
		at.leave(&c)
	}
}

// failures yields the result of each record of a failed batch, with its run.
func (b *Batch) failures(yield func(*callbackRun, Result) bool) { b.failuresFrom(new(cursor), yield) }

func (b *Batch) failuresFrom(at *cursor, yield func(*callbackRun, Result) bool) {
	if at.failed == nil {
		at.failed = &failedRecords{encoded: b.encoded()}
	}
	encoded := at.failed.encoded
	result := Result{Topic: b.Topic(), Partition: b.Partition(), Offset: -1, Err: b.extra.failure, failed: at.failed}
	for at.run < len(b.runs) {
		c := &b.runs[at.run]
		result.Timestamp, result.choice, result.batch = time.UnixMilli(c.timestamp), c.choice, b.eventFor(c.kind)
		if b.Partition() == Unassigned {
			result.Partition = c.choice
		}
		for at.called < int(c.count) {
			result.Tag, result.position = c.tag+uint64(at.called)*uint64(c.step), int32(at.position)
			at.called, at.position = at.called+1, len(encoded)-len(wire.SkipRecord(encoded[at.position:]))
			if c.kind&goneRun == 0 && !yield(c, result) {
				return
			}
		}
		at.leave(c)
	}
}
