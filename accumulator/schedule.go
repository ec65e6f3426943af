package accumulator

import (
	"time"

	"github.com/weir/weir/internal/core/list"
	"github.com/weir/weir/internal/core/spi/decl"
)

// Only the head of a queue's unsent batches is ever scheduled. By that head, a
// queue is in one of five places, and no call looks at any other queue:
//
//	ready        in its destination's ready list
//	lingering    in its destination's lingering list, with a timer
//	backing off  with a timer
//	not added    in needsAddPartitions: its partition is not yet in the transaction
//	at rest      nowhere: it is empty, gated, being drained, or without a destination

// A place is the list that a queue is in, if any.
type place uint8

const (
	atRest place = iota // or backing off
	inReady
	inLingering
	inNeedsAddPartitions
)

// schedule puts q in its place. Every change to its head, gate or destination ends here.
func (a *Accumulator) schedule(q *Queue) {
	if b := q.sendable(); b != nil && b.reason == 0 && b.due <= a.now {
		a.reviewLinger(b)
	}
	a.scheduleWithoutStrategy(q)
}

// scheduleAfresh is schedule, but asks the strategy even if the linger is not over. After a
// change of destination or gate, the strategy has not seen the queue's present Path.
func (a *Accumulator) scheduleAfresh(q *Queue) {
	if b := q.sendable(); b != nil && b.reason == 0 {
		a.reviewLinger(b)
	}
	a.scheduleWithoutStrategy(q)
}

// scheduleWithoutStrategy is schedule without asking the strategy, which takes the
// queue's lock; so the caller may hold that. A linger that is over stays among the
// timers, where the next Ready or Drain finds it.
func (a *Accumulator) scheduleWithoutStrategy(q *Queue) {
	if a.cfg.ExpiryPolicy == PolicyLegacy {
		a.scheduleLegacy(q)
	}
	b, d := q.sendable(), q.dest
	if b != nil && b.reason == 0 && a.waiterCount > 0 && q.holdsUpWaiter() {
		a.markReady(b, ReasonMemory)
	}
	switch {
	case q.gate == decl.GateNeedsAddPartitionsToTxn && d != &a.unrouted && q.head != nil:
		a.timers.Cancel(&q.timer)
		if q.place != inNeedsAddPartitions {
			a.moveTo(q, inNeedsAddPartitions)
			a.changed.Store(true)
		}
	case b == nil:
		a.timers.Cancel(&q.timer)
		if d != &a.unrouted || q.head == nil {
			a.removeFromList(q)
		}
	case b.reason == 0:
		a.timers.Set(&q.timer, q, b.due)
		a.moveTo(q, inLingering)
	case b.due > a.now:
		a.timers.Set(&q.timer, q, b.due)
		a.removeFromList(q)
	default:
		a.timers.Cancel(&q.timer)
		a.moveTo(q, inReady)
		if !d.node.Linked() {
			a.ready.PushBack(&d.node, d)
			a.changed.Store(true) // first, since a caller that sees hasReady does not set it
			d.hasReady.Store(true)
		}
	}
}

// holdsUpWaiter reports whether a caller waits for memory that q's batches count towards.
func (q *Queue) holdsUpWaiter() bool {
	d := q.dest
	isAtFault := d.dominant.topic == nil || d.dominant.topic == q.topic
	return !d.waiters.Empty() || isAtFault && !d.overShare.waiters.Empty() || !q.topic.overShare.waiters.Empty()
}

// sendable returns the queue's head, if only time keeps it from being drained.
func (q *Queue) sendable() *Batch {
	b := q.head
	if b == nil || q.dest.id == NoDestination || q.gate != GateOpen || q.inDrain {
		return nil
	}
	return b
}

func (a *Accumulator) listOf(q *Queue) *list.List[Queue] {
	switch q.place {
	case inReady:
		return &q.dest.ready
	case inLingering:
		if q.topic.class.strategy != nil {
			return &q.dest.advised
		}
		return &q.dest.lingering
	default:
		return &a.needsAddPartitions
	}
}

func (a *Accumulator) moveTo(q *Queue, to place) {
	if q.place != to {
		a.removeFromList(q)
		q.place = to
		a.listOf(q).PushBack(&q.node, q)
		if to == inLingering {
			q.topic.lingering++
		}
	}
}

func (a *Accumulator) removeFromList(q *Queue) {
	if q.place == atRest {
		return
	}
	a.listOf(q).Remove(&q.node)
	if q.place == inLingering {
		q.topic.lingering--
	}
	q.place = atRest
	if d := q.dest; d.ready.Empty() && d.node.Linked() {
		a.ready.Remove(&d.node)
		d.hasReady.Store(false)
		if a.started.Load() != nil {
			a.changed.Store(true) // its caller may have relied on hasReady
		}
	}
}

// advance handles the lingers and backoffs that are over.
func (a *Accumulator) advance() {
	for q := a.timers.Pop(a.now); q != nil; q = a.timers.Pop(a.now) {
		if a.hasStrategy {
			q.dest.noteLateness(a.now - q.head.due)
		}
		a.schedule(q)
	}
}

// Ready appends to out the destinations for which [Accumulator.Drain] has a batch.
func (a *Accumulator) Ready(now time.Duration, out []int32) []int32 {
	a.lock(now)
	defer a.unlock()
	a.advance()
	a.changed.Store(false)
	a.collect() // a caller may have set changed for a new batch just before it was cleared
	for d := a.ready.Front(); d != nil; d = d.node.Next() {
		out = append(out, d.id)
	}
	return out
}

// Unrouted appends to out the queues that have started a batch since the last
// call and have no destination. They need [Queue.Route] or [Accumulator.Assign].
func (a *Accumulator) Unrouted(out []*Queue) []*Queue {
	a.lock(anyTime)
	defer a.unlock()
	for q := a.unrouted.ready.Front(); q != nil; q = a.unrouted.ready.Front() {
		a.removeFromList(q)
		out = append(out, q)
	}
	return out
}

// NeedsAddPartitionsToTxn appends to out the queues that hold a batch behind
// [decl.GateNeedsAddPartitionsToTxn]. Each stays listed until its gate is changed.
func (a internals) NeedsAddPartitionsToTxn(out []*Queue) []*Queue {
	a.lock(anyTime)
	defer a.unlock()
	for q := a.needsAddPartitions.Front(); q != nil; q = q.node.Next() {
		out = append(out, q)
	}
	return out
}
