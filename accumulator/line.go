package accumulator

import "github.com/weir/weir/internal/core/list"

// A line holds the waiters that the same obstacle keeps out, oldest first. Each
// destination has one for those that lack memory, and freed memory is reserved only
// for these. The other lines are for a broker's, topic's or partition's share, and
// for the callbacks of dropped batches. The accumulator's lock guards them all.
type line struct {
	waiters     list.List[Waiter]
	asleep      list.List[Waiter] // those of them that have not been woken since they last tried
	neededBytes int               // the memory that they need
	node        list.Node[line]   // in budget.shareLines, if it is one of those and is not empty
	queue       *Queue            // its key in budget.queueLines, if it is there
}

// neededBefore returns how much of a share must be left for a record of this need to go ahead of l's
// waiters. That is enough for them and the record together, or newcomers could starve the line. It
// is 0 if the line is empty, or if w is at least as old as its first waiter. l and w may be nil.
func (l *line) neededBefore(w *Waiter, need int) int {
	if l == nil || l.waiters.Empty() || w != nil && w.ticket != 0 && w.ticket <= l.waiters.Front().ticket {
		return 0
	}
	return l.neededBytes + need + need/shareFactor // what it takes both lessens what is free and adds to what is held
}

// existingLine returns the line in which to wait for an obstacle, or nil if that is a queue's and is empty.
func (a *Accumulator) existingLine(q *Queue, by obstacle) *line {
	switch {
	case by&inQueueLine != 0:
		return a.queueLines[q]
	case by == byBrokerShare:
		return &q.dest.overShare
	case by == byTopicShare:
		return &q.topic.overShare
	}
	return &q.dest.line
}

func (a *Accumulator) lineFor(q *Queue, by obstacle) *line {
	l := a.existingLine(q, by)
	if l == nil {
		l = &line{queue: q}
		a.queueLines[q] = l
	}
	return l
}

// join puts w in l by when it began to wait, so that it keeps its seniority when it changes lines.
func (a *Accumulator) join(l *line, w *Waiter) {
	var next *list.Node[Waiter]
	for other := l.waiters.Back(); other != nil && other.ticket > w.ticket; other = other.node.Prev() {
		next = &other.node
	}
	l.waiters.InsertBefore(&w.node, w, next)
	w.line = l
	if l != &w.dest.line && !l.node.Linked() {
		a.shareLines.PushBack(&l.node, l)
	}
	a.waiterCount++
}

func (a *Accumulator) leave(w *Waiter) {
	l := w.line
	l.waiters.Remove(&w.node)
	l.asleep.Remove(&w.asleep)
	l.neededBytes -= w.need
	if l.waiters.Empty() {
		a.shareLines.Remove(&l.node)
		delete(a.queueLines, l.queue)
	}
	w.line, w.need = nil, 0
	a.waiterCount--
}

// lines yields all that may hold a waiter. No line may be joined or left meanwhile.
func (a *Accumulator) lines(yield func(*line) bool) {
	for _, d := range a.destinationList {
		if !yield(&d.line) {
			return
		}
	}
	for l := a.shareLines.Front(); l != nil && yield(l); {
		l = l.node.Next()
	}
}

// wakeLine wakes l's waiters, except those that it has woken already and that have not tried
// again. Otherwise routing many partitions would wake each waiter once for each partition.
func (a *Accumulator) wakeLine(l *line) {
	for w := l.asleep.Front(); w != nil; w = l.asleep.Front() {
		a.wake(w)
	}
}

// wakeAll is wakeLine for both lines of a destination.
func (a *Accumulator) wakeAll(d *destination) {
	a.wakeLine(&d.line)
	a.wakeLine(&d.overShare)
}
