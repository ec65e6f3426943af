package accumulator

import (
	"time"

	"github.com/weir/weir/internal/agenda"
	"github.com/weir/weir/internal/backstage"
	"github.com/weir/weir/internal/list"
	"github.com/weir/weir/wire"
)

// Only the head of a queue's waiting batches is ever scheduled. By that head, a
// queue is in one of four places, and no call looks at any other queue:
//
//	ready        in its destination's ready line
//	lingering    in its destination's lingering line, with a timer
//	backing off  with a timer
//	at rest      nowhere: it is empty, gated, or without a destination

// schedule puts q in its place. Every change to its head, gate or destination ends here.
func (a *Accumulator) schedule(q *Queue) {
	if b := q.sendable(); b != nil && b.reason == 0 && b.due <= a.now {
		a.reconsult(b)
	}
	a.scheduleHeld(q)
}

// scheduleAfresh is schedule for a queue that has a new path, or was not in line
// to hear of changes to its own. A strategy may be waiting for just such a change.
func (a *Accumulator) scheduleAfresh(q *Queue) {
	if b := q.sendable(); b != nil && b.reason == 0 {
		a.reconsult(b)
	}
	a.scheduleHeld(q)
}

// scheduleHeld is schedule for a caller that may hold the queue's lock. A linger
// that is over stays on the agenda, where the next Ready or Drain finds it.
func (a *Accumulator) scheduleHeld(q *Queue) {
	if a.cfg.ExpiryPolicy == PolicyLegacy {
		a.scheduleLegacy(q)
	}
	b, d := q.sendable(), q.dest
	if b != nil && b.reason == 0 && !d.waiters.Empty() {
		a.release(b, ReasonMemory)
	}
	switch {
	case q.gate == backstage.GateKnock && d != &a.unrouted && !q.waiting.Empty():
		a.timers.Cancel(&q.timer)
		if q.line != &a.knocking {
			a.joinLine(q, &a.knocking)
			a.changed.Store(true)
		}
	case b == nil:
		a.timers.Cancel(&q.timer)
		if d != &a.unrouted || q.waiting.Empty() {
			a.leaveLine(q)
		}
	case b.reason == 0:
		a.timers.Set(&q.timer, q, b.due)
		a.joinLine(q, &d.lingering)
	case b.due > a.now:
		a.timers.Set(&q.timer, q, b.due)
		a.leaveLine(q)
	default:
		a.timers.Cancel(&q.timer)
		a.joinLine(q, &d.ready)
		if !d.node.Linked() {
			a.ready.PushBack(&d.node, d)
			a.changed.Store(true)
		}
	}
}

// sendable returns the queue's head, if only time keeps it from being drained.
func (q *Queue) sendable() *Batch {
	b := q.waiting.Front()
	if b == nil || q.dest.id == NoDestination || q.gate != GateOpen {
		return nil
	}
	return b
}

func (a *Accumulator) joinLine(q *Queue, line *list.List[Queue]) {
	if q.line != line {
		a.leaveLine(q)
		q.line = line
		line.PushBack(&q.node, q)
	}
}

func (a *Accumulator) leaveLine(q *Queue) {
	if q.line == nil {
		return
	}
	q.line.Remove(&q.node)
	q.line = nil
	if d := q.dest; d.ready.Empty() {
		a.ready.Remove(&d.node)
	}
}

// release ends a batch's linger. It goes on taking records until it is drained,
// so batches grow by themselves when the broker is slow, and one that fills up
// meanwhile leaves for its size.
func (a *Accumulator) release(b *Batch, reason Reason) {
	switch {
	case b.reason == 0:
		b.reason, b.due = reason, min(b.due, a.now)
		a.observe(EventReady, b)
	case reason == ReasonSize:
		b.reason = reason
	}
}

// consult asks the strategy how much longer b lingers.
func (a *Accumulator) consult(b *Batch, records, size int) { a.consultQuiet(b, records, size, 0) }

func (a *Accumulator) consultQuiet(b *Batch, records, size int, quiet time.Duration) {
	age := a.now - b.created
	wait := a.cfg.Linger - age
	if a.cfg.Strategy != nil {
		info := BatchInfo{Topic: b.Topic(), Partition: b.Partition(), Records: records, Size: size, Age: age, Quiet: quiet, TimeLeft: a.deadline(b) - a.now}
		if wait = a.cfg.Strategy.Wait(info, b.queue.dest.pathAt(a.now)); wait > 0 && b.due <= a.now {
			wait = max(wait, age/1024) // or one that asks for a moment, again and again, would spin
		}
		wait = min(wait, a.longestLinger()-age)
	}
	if wait > 0 {
		b.due = a.now + wait
	} else {
		a.release(b, ReasonLinger)
	}
}

// longestLinger leaves a batch half of its time for being sent.
func (a *Accumulator) longestLinger() time.Duration {
	longest := max(a.cfg.Linger, a.cfg.DeliveryTimeout/2)
	if a.cfg.ExpiryPolicy == PolicyLegacy {
		return min(longest, a.cfg.Linger+a.cfg.RequestTimeout/2)
	}
	return longest
}

// reconsult is consult for a batch that others may be appending to.
func (a *Accumulator) reconsult(b *Batch) {
	var (
		records, size int
		quiet         time.Duration
	)
	if a.cfg.Strategy != nil {
		b.queue.mu.Lock()
		records, size, quiet = b.Len(), b.Size(), min(max(a.now-b.lastAppend, 0), a.now-b.created)
		b.queue.mu.Unlock()
	}
	a.consultQuiet(b, records, size, quiet)
}

// advance handles the lingers and backoffs that are over.
func (a *Accumulator) advance() {
	for q := a.timers.Pop(a.now); q != nil; q = a.timers.Pop(a.now) {
		if a.cfg.Strategy != nil {
			q.dest.noteLateness(a.now - q.waiting.Front().due)
		}
		a.schedule(q)
	}
}

// SetPath tells the accumulator, and its [Strategy], how a destination is doing.
func (a *Accumulator) SetPath(now time.Duration, destination int32, path Path) {
	a.lock(now)
	defer a.mu.Unlock()
	d := a.destination(destination)
	d.path, d.pathSet = path, a.now
	if a.cfg.Strategy == nil {
		return
	}
	for q := d.lingering.Front(); q != nil; q = d.lingering.Front() {
		b := q.waiting.Front()
		a.reconsult(b)
		a.scheduleHeld(q)
		if b.reason == 0 {
			return
		}
	}
}

// Ready appends to out the destinations for which [Accumulator.Drain] has a batch.
func (a *Accumulator) Ready(now time.Duration, out []int32) []int32 {
	a.lock(now)
	defer a.mu.Unlock()
	a.advance()
	a.changed.Store(false)
	for d := a.ready.Front(); d != nil; d = d.node.Next() {
		out = append(out, d.id)
	}
	return out
}

// Unrouted appends to out the queues that have started a batch since the last
// call and have no destination. They need [Queue.Route] or [Accumulator.Assign].
func (a *Accumulator) Unrouted(out []*Queue) []*Queue {
	a.mu.Lock()
	defer a.mu.Unlock()
	for q := a.unrouted.ready.Front(); q != nil; q = a.unrouted.ready.Front() {
		a.leaveLine(q)
		out = append(out, q)
	}
	return out
}

// Knocking appends to out the queues that hold a batch behind [backstage.GateKnock]. Each
// stays listed until its gate is changed.
func (a internals) Knocking(out []*Queue) []*Queue {
	a.mu.Lock()
	defer a.mu.Unlock()
	for q := a.knocking.Front(); q != nil; q = q.node.Next() {
		out = append(out, q)
	}
	return out
}

// Drain appends to out the batches for one request to a destination: none
// unless one is ready, at most one per partition, and within MaxRequestSize.
// Over a short [Path] it may stop sooner, though not before 128 batches.
// Partitions take turns, so none starves. The caller must hand each batch back.
func (a *Accumulator) Drain(now time.Duration, destination int32, out []*Batch) []*Batch {
	a.lock(now)
	defer a.mu.Unlock()
	a.advance()
	d := a.destinations[destination]
	if d == nil || d == &a.unrouted {
		return out
	}
	start, room := len(out), a.cfg.MaxRequestSize
	for most := d.batchesPerRequest(); len(out)-start < most; {
		q := d.ready.Front()
		if q == nil && a.cfg.RideAlong && len(out) > start {
			q = d.lingering.Front()
		}
		if q == nil {
			break
		}
		b := q.waiting.Front()
		if a.tooLate(b) {
			a.shed(b)
			continue
		}
		if len(out) == start {
			q.seal(b)
		} else if !q.sealWithin(b, room-wire.RequestOverhead(b.Topic())) {
			break
		}
		room -= b.Size() + wire.RequestOverhead(b.Topic())
		a.take(b)
		out = append(out, b)
	}
	if a.cfg.Strategy != nil && len(out) > start {
		d.arrivals.note(a.now, out[start:])
	}
	// Only now may these queues line up again, behind the others.
	for _, b := range out[start:] {
		a.schedule(b.queue)
	}
	return out
}

// sealWithin seals b if it is no larger than size, and reports whether it is.
func (q *Queue) sealWithin(b *Batch, size int) bool {
	if b.sealed {
		return b.Size() <= size
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if b.Size() > size {
		return false
	}
	q.sealLocked()
	return true
}

// take moves a sealed batch from the head of its queue to the drainer.
func (a *Accumulator) take(b *Batch) {
	q := b.queue
	a.release(b, ReasonRodeAlong)
	b.account(a.now)
	q.waiting.Remove(&b.inWaiting)
	a.leaveLine(q)
	b.stage = drained
	b.attempts++
	a.stats.sent(b, a.now)
	a.observe(EventSent, b)
}

// NextWake returns the next time at which a linger, a backoff or a deadline
// ends, if there is one. Batches that are already ready do not count. Ask again
// after any change; waking early is harmless.
func (a *Accumulator) NextWake() (at time.Duration, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.promised = a.nextWake()
	return a.promised, a.promised != agenda.Never
}

func (a *Accumulator) nextWake() time.Duration {
	at := min(a.timers.Next(), a.legacy.Next())
	if b := a.unsettled.Front(); b != nil {
		at = min(at, a.deadline(b))
	}
	return at
}

// noteWake tells a sleeping driver if it must now wake earlier than it was told.
func (a *Accumulator) noteWake() {
	if at := a.nextWake(); at < a.promised {
		a.promised = at
		a.changed.Store(true)
	}
}

// Changed reports whether a driver that sleeps until [Accumulator.NextWake]
// has work that it does not know of. It takes no lock. [Accumulator.Ready]
// resets it.
func (a *Accumulator) Changed() bool { return a.changed.Load() }
