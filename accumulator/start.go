package accumulator

import (
	"cmp"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weir/weir/internal/core/planted"
	"github.com/weir/weir/internal/core/prefetch"
)

// A caller starts a batch under its queue's lock alone, and pushes it on a stack. Whoever
// next takes the accumulator's lock collects the stack before anything else, and schedules
// those batches in the order in which they were started. So one goroutine that makes all
// the calls, in order of time, sees the same as if it started them under the accumulator's lock.

// A handoff is the state that appends and the holder of the accumulator's lock share without that lock.
type handoff struct {
	started      atomic.Pointer[Batch]        // the newest that is not collected; Batch.next leads to the others
	lowered      atomic.Pointer[ownDeadlines] // the same for those whose earliest deadline is new
	latest       atomic.Int64                 // a copy of Accumulator.now
	reportedWake atomic.Int64                 // the last answer of NextWake
	outstanding  atomic.Int32                 // see Outstanding
	changed      atomic.Bool
	_            [cacheLine]byte
}

// open starts an empty batch at the end of q, under the queue's lock.
func (q *Queue) open(now time.Duration, class sizeClass) *Batch {
	b := q.topic.acc.pools.batch(class)
	b.queue, b.opened, b.limit = q, now, q.limit
	q.filling = b
	return b
}

// announce hands a new batch over, and notes if a sleeping driver must hear of it.
// Its caller holds the queue's lock, which keeps one partition's batches in order.
func (a *Accumulator) announce(b *Batch) {
	d, due := b.queue.dest, b.opened+b.queue.topic.class.linger
	ready := b.hasSync || b.queue.topic.class.linger == 0
	if ready {
		due = b.opened + b.queue.topic.class.timeout
	}
	for b.next = a.started.Load(); !a.started.CompareAndSwap(b.next, b); {
		b.next = a.started.Load()
	}
	// Waking the driver after every so many batches bounds how long one collect holds the lock.
	isMany := a.outstanding.Add(1)%(2*batchesPerHold) == 0
	// These are read after the push. Whoever changes them looks at the stack afterwards.
	if (isMany || ready && !d.hasReady.Load() || int64(due) < a.reportedWake.Load()) && !a.changed.Load() {
		a.changed.Store(true)
	}
}

// collect schedules what callers have announced. It takes no queue's lock.
func (a *Accumulator) collect() {
	var lowered *ownDeadlines
	if a.lowered.Load() != nil {
		lowered = a.lowered.Swap(nil) // before the batches, so that each list's batch is collected by now or below
	}
	if a.started.Load() != nil {
		a.collectBatches()
	}
	if lowered != nil {
		a.collectDeadlines(lowered)
	}
}

func (a *Accumulator) collectBatches() {
	var oldest *Batch
	for b := a.started.Swap(nil); b != nil; {
		prefetch.ForWriting(uintptr(unsafe.Pointer(&b.scheduling)), uintptr(unsafe.Pointer(b.queue)), uintptr(unsafe.Pointer(b)))
		b.next, oldest, b = oldest, b, b.next
	}
	for oldest != nil {
		b := oldest
		oldest, b.next = b.next, nil
		a.now = max(a.now, b.opened)
		a.enqueue(b, nil)
		if b.hasSync {
			a.markReady(b, ReasonFlush)
		} else {
			a.decideLinger(b, 0, 0) // only a Strategy needs the counts, and allowStarts rules that out
		}
		a.scheduleWithoutStrategy(b.queue)
	}
	a.latest.Store(int64(a.now))
}

// enqueue puts a batch that has just been opened in its queue. If its records come from
// another batch, it inherits that one's deadline.
func (a *Accumulator) enqueue(b, source *Batch) {
	q := b.queue
	a.register(b, source)
	b.first, b.ackedBefore = uint32(q.sealedRecords), uint32(q.ackedRecords)
	q.push(b)
	if q.dest == &a.unrouted && q.place == atRest {
		a.moveTo(q, inReady)
		a.changed.Store(true)
	}
}

// register gives a new batch its number and its deadline.
func (a *Accumulator) register(b, source *Batch) {
	a.lastID++
	b.scheduling = scheduling{id: a.lastID, created: a.now, due: a.now, offset: -1, extra: &noExtra}
	if source != nil {
		b.created, b.due = source.created, source.due
		b.extra = source.inheritance()
		if planted.Is(planted.RepackedGetNewDeadline) {
			b.created = a.now
		}
	}
	b.queue.topic.class.deadlines.add(b, source)
	a.unsettled++
	a.countUnsettled(b, +1)
	t := b.queue.topic
	t.batches, t.used, t.hasHeld = t.batches+1, true, true
	if !t.usesSeveral && b.Partition() != Unassigned {
		t.firstUsed = cmp.Or(t.firstUsed, b.queue)
		t.usesSeveral = t.firstUsed != b.queue
	}
	a.observe(EventCreated, b)
}

// allowStarts lets callers start q's batches by themselves. It needs both locks. A Strategy,
// Config.Observe and the rules of PolicyLegacy must each see a batch as it starts.
func (a *Accumulator) allowStarts(q *Queue) {
	if !q.mayStart && q.topic.class.strategy == nil && a.cfg.Observe == nil && a.cfg.ExpiryPolicy != PolicyLegacy {
		q.mayStart, q.nextThatMayStart, a.queuesThatMayStart = true, a.queuesThatMayStart, q
	}
}

// forbidStarts sends each queue's next batch through the accumulator's lock. When it
// returns, every batch that has been started has been collected.
func (a *Accumulator) forbidStarts() {
	for q := a.queuesThatMayStart; q != nil; q = a.queuesThatMayStart {
		q.mu.Lock()
		q.mayStart = false
		q.mu.Unlock()
		a.queuesThatMayStart, q.nextThatMayStart = q.nextThatMayStart, nil
	}
	a.collect()
}
