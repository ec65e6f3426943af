package accumulator

import (
	"container/heap"
	"fmt"
	"math/bits"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weir/weir/internal/core/timerqueue"
)

// Record.Deadline does not affect which batch a record joins. The batch keeps a list of the records
// that have one, with one timer for the earliest, and withdraw.go fails them when it fires.

// ownDeadlines is that list, for one batch. Appends write it under the queue's
// lock, as they do the batch's records.
type ownDeadlines struct {
	spans  []span
	heaped int           // so many of the first spans are a heap by time; the others are in order of arrival
	last   time.Duration // that of the last span, unless it is in the heap

	// earliest is the first deadline, and sendBy is when the linger must end for its
	// sake. An append that lowers them pushes the list on handoff.lowered, linked by
	// next, and collectDeadlines then sets the timer.
	earliest, sendBy atomic.Int64
	pushed           atomic.Bool
	next             *ownDeadlines

	batch  *Batch                  // nil once that has its outcome
	timer  timerqueue.Entry[Batch] // under the accumulator's lock
	inline [minSpans]span
}

// A span is some neighbouring callback runs whose records expire together.
type span struct {
	at               time.Duration
	firstRun, endRun int32
	from, to         int32 // the bytes of their records
}

const (
	minSpans         = 2
	spanCost         = int(unsafe.Sizeof(span{}))
	ownDeadlinesCost = int(unsafe.Sizeof(ownDeadlines{})) - minSpans*spanCost
)

// expiresAt returns when a record with this deadline is to fail, or Never if the delivery
// timeout comes long before. It rounds down by up to 1/64 of the time left, to a power of
// two, so that records with about the same deadline share a span and a wake-up.
func (a *Accumulator) expiresAt(now time.Duration, deadline time.Time) time.Duration {
	at := deadline.Sub(a.start)
	switch {
	case at <= now:
		return at
	case (at-now)/2 >= a.longestTimeout:
		return timerqueue.Never
	}
	return at &^ (1<<bits.Len64(uint64(at-now)/128) - 1)
}

// describeRecord returns what a batch must keep of r beside its bytes, or the reason to refuse it.
func (a *Accumulator) describeRecord(now time.Duration, timestamp int64, r *Record, opts *AppendOptions) (recordInfo, error) {
	timestamp, _ = r.timestamp(timestamp)
	c := recordInfo{callbackRun: callbackRun{done: opts.Done, tag: r.Tag, timestamp: timestamp, choice: r.Partition.orUnassigned(), count: 1, kind: opts.kind(r)}}
	if r.Deadline.IsZero() {
		return c, nil
	}
	if c.expires = a.expiresAt(now, r.Deadline); c.expires <= now {
		return c, fmt.Errorf("%w: the record's deadline passed %v ago", ErrExpired, a.start.Add(now).Sub(r.Deadline).Round(time.Microsecond))
	}
	if c.expires != timerqueue.Never {
		c.kind |= timedRun
	}
	return c, nil
}

// extendsSpan reports whether a record that expires at this time belongs to b's last span.
func (b *Batch) extendsSpan(at time.Duration) bool {
	n := len(b.runs)
	return n > 0 && b.runs[n-1].kind&timedRun != 0 && b.own.Load().last == at
}

// fitsFastPath reports whether a new span for this time needs no memory and
// changes no timer. d may be nil.
func (d *ownDeadlines) fitsFastPath(at time.Duration) bool {
	return d != nil && len(d.spans) < cap(d.spans) && int64(at) >= d.earliest.Load()
}

// planSpan adds to n what b, which may be nil, needs for a record that expires at this time.
func (b *Batch) planSpan(n *need, at time.Duration) {
	var d *ownDeadlines
	if b != nil {
		d = b.own.Load()
	}
	switch {
	case d == nil:
		n.spans, n.bytes = minSpans, n.bytes+ownDeadlinesCost+minSpans*spanCost
	case len(d.spans) == cap(d.spans) && !b.extendsSpan(at):
		n.spans = max(2*cap(d.spans), cap(b.runs)/2)
		n.bytes += (n.spans - cap(d.spans)) * spanCost
	}
}

// provideSpans gives b room for so many.
func (p *pools) provideSpans(b *Batch, count int) {
	d := b.own.Load()
	if d == nil {
		if d, _ = p.ownDeadlines.Get().(*ownDeadlines); d == nil {
			d = new(ownDeadlines)
		}
		d.batch, d.spans, d.heaped = b, d.inline[:0], 0
		d.earliest.Store(int64(timerqueue.Never))
		d.sendBy.Store(int64(timerqueue.Never))
		b.own.Store(d)
		return
	}
	old := d.spans
	d.spans = append(p.spans.get(count), old...)
	p.putSpans(old)
}

func (p *pools) putSpans(spans []span) {
	if cap(spans) > minSpans {
		p.spans.put(spans)
	}
}

// note lists the record of b's last run that has these bytes.
func (d *ownDeadlines) note(b *Batch, extends bool, at time.Duration, from, to int) {
	runs := int32(len(b.runs))
	if extends {
		last := &d.spans[len(d.spans)-1]
		last.endRun, last.to = runs, int32(to)
		return
	}
	d.spans, d.last = append(d.spans, span{at, runs - 1, runs, int32(from), int32(to)}), at
}

// announceDeadline follows the append of a record to b. If the record's deadline
// is now b's earliest, it pushes b's list for collectDeadlines, and notes if the
// driver must wake sooner. b must have been announced or enqueued.
func (a *Accumulator) announceDeadline(b *Batch, arrived time.Duration, c *recordInfo) {
	if c.kind&timedRun == 0 {
		return
	}
	d := b.own.Load()
	if int64(c.expires) >= d.earliest.Load() {
		return
	}
	sendBy := int64(arrived + (c.expires-arrived)/2)
	d.earliest.Store(int64(c.expires))
	d.sendBy.Store(min(d.sendBy.Load(), sendBy))
	if !d.pushed.Swap(true) {
		for d.next = a.lowered.Load(); !a.lowered.CompareAndSwap(d.next, d); {
			d.next = a.lowered.Load()
		}
	}
	if sendBy < a.reportedWake.Load() && !a.changed.Load() {
		a.changed.Store(true)
	}
}

// collectDeadlines sets the timers of a stack of lists, whose batches have been collected.
func (a *Accumulator) collectDeadlines(newest *ownDeadlines) {
	var oldest *ownDeadlines
	for d := newest; d != nil; {
		d.next, oldest, d = oldest, d, d.next
	}
	for oldest != nil {
		d := oldest
		oldest, d.next = d.next, nil
		d.pushed.Store(false) // first, so that a caller who lowers it after the next load pushes it again
		if b := d.batch; b != nil {
			a.ownTimers.Set(&d.timer, b, time.Duration(d.earliest.Load()))
			if a.limitLinger(b) {
				a.scheduleWithoutStrategy(b.queue)
			}
		}
	}
}

// limitLinger leaves b's records half of their own time for being sent, and reports whether that is a change.
func (a *Accumulator) limitLinger(b *Batch) bool {
	d := b.own.Load()
	if d == nil || b.reason != 0 || int64(b.due) <= d.sendBy.Load() {
		return false
	}
	if b.due = max(time.Duration(d.sendBy.Load()), a.now); b.due == a.now {
		a.markReady(b, ReasonLinger)
	}
	return true
}

// dropDeadlines follows the outcome of a batch.
func (a *Accumulator) dropDeadlines(b *Batch) {
	d := b.own.Load()
	if d == nil {
		return
	}
	b.own.Store(nil)
	a.ownTimers.Cancel(&d.timer)
	a.pools.putSpans(d.spans)
	if d.batch, d.spans = nil, nil; !d.pushed.Load() {
		a.pools.ownDeadlines.Put(d)
	}
}

// takeDue removes the spans that have expired, and returns them.
func (d *ownDeadlines) takeDue(now time.Duration) []span {
	h := (*spanHeap)(d)
	for h.heaped < len(d.spans) {
		h.heaped++
		heap.Fix(h, h.heaped-1)
	}
	for h.heaped > 0 && d.spans[0].at <= now {
		h.heaped--
		h.Swap(0, h.heaped)
		heap.Fix(h, 0)
	}
	due, earliest := d.spans[h.heaped:], timerqueue.Never
	if d.spans, d.last = d.spans[:h.heaped], timerqueue.Never; h.heaped > 0 {
		earliest = d.spans[0].at
	}
	d.earliest.Store(int64(earliest))
	return due
}

// A spanHeap grows and shrinks in place, since Push and Pop would allocate.
type spanHeap ownDeadlines

func (h *spanHeap) Len() int           { return h.heaped }
func (h *spanHeap) Less(i, j int) bool { return h.spans[i].at < h.spans[j].at }
func (h *spanHeap) Swap(i, j int)      { h.spans[i], h.spans[j] = h.spans[j], h.spans[i] }
func (*spanHeap) Push(any)             { panic("unused") }
func (*spanHeap) Pop() any             { panic("unused") }
