package accumulator

import "cmp"

// A queue keeps its batches in one list, in which each has its place from its start until it
// is finished. Two cursors move along the list: Queue.head as batches are sent, and
// Queue.unsettled as they get their outcomes. A retry only moves the first one back.

// push adds a new batch, whose stage is queued.
func (q *Queue) push(b *Batch) {
	q.batches.PushBack(&b.inQueue, b)
	q.head, q.unsettled = cmp.Or(q.head, b), cmp.Or(q.unsettled, b)
}

// insertPiece adds a drained batch that takes over records of source, just before that.
func (q *Queue) insertPiece(piece, source *Batch) {
	q.batches.InsertBefore(&piece.inQueue, piece, &source.inQueue)
	if q.unsettled == source {
		q.unsettled = piece
	}
}

// advanceUnsettled moves Queue.unsettled past a batch that has its outcome. If an earlier batch holds that
// cursor back, a finished b moves in front of the cursor instead, so that no later walk meets b again.
func (q *Queue) advanceUnsettled(b *Batch) {
	switch {
	case q.unsettled == b:
		q.unsettled = b.inQueue.Next()
	case b.stage == finished:
		q.batches.Remove(&b.inQueue)
		q.batches.InsertBefore(&b.inQueue, b, &q.unsettled.inQueue)
	}
}

// requeue lets a drained batch be drained again, before any later one.
func (q *Queue) requeue(b *Batch) {
	if b.stage = queued; q.head == nil || int32(b.first-q.head.first) <= 0 {
		q.head = b
	}
}

// leave gives a batch any stage but queued.
func (q *Queue) leave(b *Batch, to stage) {
	if b.stage = to; q.head == b {
		q.head = b.nextQueued()
	}
}

func (b *Batch) nextQueued() *Batch {
	next := b.inQueue.Next()
	for next != nil && next.stage != queued {
		next = next.inQueue.Next()
	}
	return next
}

// lastQueued needs a queue that has a head.
func (q *Queue) lastQueued() *Batch {
	last := q.batches.Back()
	for last.stage != queued {
		last = last.inQueue.Prev()
	}
	return last
}
