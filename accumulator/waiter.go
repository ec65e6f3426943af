package accumulator

import (
	"slices"

	"github.com/weir/weir/internal/core/list"
)

// A Waiter holds a caller's place in the line for memory. Those that one
// thing keeps out are served in order. See AppendOptions.Waiter.
//
// Under a sender with transactions, a waiter belongs to the one in which it first
// joined a line. No later one takes its record.
type Waiter struct {
	// Wake says that it is time to append again. It runs under the
	// accumulator's lock: it must be quick and must not call back.
	Wake func()

	acc          *Accumulator // the one that it waits in, until EndWait
	line         *line        // nil while in none
	queue        *Queue       // that it last tried
	dest         *destination // of that queue, then
	ticket       uint64
	transaction  uint64 // 0 if it belongs to none
	need         int
	hasTried     bool // see Bind
	node         list.Node[Waiter]
	anyPartition list.Node[Waiter] // in budget.anyPartition
	firstRecord  list.Node[Waiter] // in budget.firstRecords
	asleep       list.Node[Waiter] // in line.asleep
}

// EndWait takes w out of its line. Call it when its record has been accepted or given up.
// It does nothing for a waiter that is in no line, and panics for another accumulator's.
func (a *Accumulator) EndWait(w *Waiter) {
	a.lock(anyTime)
	defer a.unlock()
	a.mustOwn(w)
	a.removeWaiter(w)
	a.unbind(w)
	w.acc, w.ticket, w.hasTried = nil, 0, false
}

func (a *Accumulator) mustOwn(w *Waiter) {
	if w != nil && w.acc != nil && w.acc != a {
		panic("accumulator: a Waiter was used that waits in another accumulator")
	}
}

func (a *Accumulator) removeWaiter(w *Waiter) {
	if w.line != nil {
		a.leave(w)
		a.anyPartition.Remove(&w.anyPartition)
		a.firstRecords.Remove(&w.firstRecord)
		w.queue, w.dest = nil, nil
		a.serveWaiters()
	}
}

// wait puts w in a line, or notes what it needs now.
func (a *Accumulator) wait(q *Queue, l *line, w *Waiter, need int, anyPartition bool) {
	moves := w.line != l && w.ticket != 0
	if w.ticket == 0 {
		a.tickets++
		w.ticket = a.tickets
		a.bind(w, a.transaction.Load())
	}
	w.acc, w.queue, w.dest = a, q, q.dest
	if w.line != l {
		if w.line != nil {
			a.leave(w)
		}
		a.join(l, w)
	}
	l.neededBytes, w.need = l.neededBytes+need-w.need, need
	if !w.asleep.Linked() {
		l.asleep.PushBack(&w.asleep, w)
	}
	if anyPartition && !w.anyPartition.Linked() {
		a.anyPartition.PushBack(&w.anyPartition, w)
	}
	if !q.awaitingFirstMetadata() {
		a.firstRecords.Remove(&w.firstRecord)
	} else if !w.firstRecord.Linked() {
		a.firstRecords.PushBack(&w.firstRecord, w)
	}
	a.lendToTopic(q.topic)
	if moves {
		a.serveWaiters() // both lines may have a new head
	}
}

// serveWaiters wakes the first of each line if it may take what it needs, or belongs in another line by now.
func (a *Accumulator) serveWaiters() {
	if a.waiterCount == 0 {
		return
	}
	a.reclaimCredit()
	for l := range a.lines {
		switch w := l.waiters.Front(); {
		case w == nil:
		case l != &a.awaitingDrops:
			a.serve(w)
		case a.dropping <= a.cfg.BufferMemory/8:
			a.wake(w)
		}
	}
	if w := a.firstRecords.Front(); w != nil && a.mayTakeFirst(w.need, w) {
		a.wake(w)
	}
	a.serveAnyPartition()
}

func (a *Accumulator) serve(w *Waiter) {
	a.noteDominant(w.queue)
	if by := a.obstacle(w.queue, w.need, w); by == 0 || a.existingLine(w.queue, by) != w.line {
		a.wake(w)
	} else {
		a.endLingers(w.queue, by, w.need)
	}
}

// serveAnyPartition wakes the next waiter that may take any partition, if its
// destination is over its share while another has room.
func (a *Accumulator) serveAnyPartition() {
	w := a.anyPartition.Front()
	if w == nil {
		return
	}
	a.anyPartition.Remove(&w.anyPartition)
	a.anyPartition.PushBack(&w.anyPartition, w)
	hasRoom := func(d *destination) bool { return d != &a.unrouted && !d.path.Down && a.withinShare(d) }
	if !a.withinShare(w.dest) && slices.ContainsFunc(a.destinationList, hasRoom) {
		a.wake(w)
	}
}

// serveSticky wakes the first waiter that may take any partition, if it is in one
// partition's line, so that the sticky partitioner can move it on. Only a release
// of memory calls it, or the waiter's own next try would wake it again.
func (a *Accumulator) serveSticky() {
	if w := a.anyPartition.Front(); w != nil && w.line.queue != nil {
		a.wake(w)
	}
}

func (a *Accumulator) wake(w *Waiter) {
	w.line.asleep.Remove(&w.asleep)
	_ = a.guard("Waiter.Wake", w.Wake)
}
