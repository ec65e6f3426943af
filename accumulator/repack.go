package accumulator

import (
	"cmp"
	"time"

	"github.com/weir/weir/internal/core/planted"
	"github.com/weir/weir/wire"
)

// Assign moves a topic's records that wait for a partition into their
// partitions' queues, in order and with their deadlines. For each that is not
// pinned it calls pick with the key and the encoded size. That runs under the
// accumulator's lock, must not call back, and must not return a negative number.
// The records for which it fails stay [Unassigned], and fail with [CauseRejected]
// and its first error.
func (a *Accumulator) Assign(now time.Duration, topic string, pick func(key []byte, size int) (int32, error)) {
	a.lock(now)
	defer a.unlock()
	a.assign(a.topics[topic], pick)
}

func (a *Accumulator) assign(t *topic, pick func(key []byte, size int) (int32, error)) {
	if t == nil || t.unassigned == nil {
		return
	}
	// Refused records rejoin the queue behind these, in batches of their own.
	var sources []*Batch
	for b := t.unassigned.head; b != nil; b = b.nextQueued() {
		t.unassigned.seal(b)
		sources = append(sources, b)
	}
	var refusal error
	for _, source := range sources {
		source.bookTime(a.now)
		for r, c := range source.decode() {
			if c.kind&goneRun != 0 {
				continue
			}
			partition := c.choice
			if partition == Unassigned {
				var err error
				size := wire.SizeAlone(r.Key, r.Value, r.Headers) - wire.BatchOverhead
				panicked := a.guard("the choice of a partition", func() { partition, err = pick(r.Key, size) })
				if err = cmp.Or(panicked, err); err != nil {
					partition, refusal = Unassigned, cmp.Or(refusal, err)
				}
			}
			a.queue(t, partition).adopt(source, &r, &c)
		}
		a.dissolve(source)
	}
	for t.unassigned.head != nil {
		a.abandon(t.unassigned.head, DeliveryError{Cause: CauseRejected, Err: refusal})
	}
	a.wakeAll(&a.unrouted) // they may belong in a broker's line now
	a.collect()
	a.noteWake()
}

// adopt appends a record of source, which has waited for its partition.
func (q *Queue) adopt(source *Batch, r *wire.Record, c *recordInfo) {
	a := q.topic.acc
	q.mu.Lock()
	defer q.mu.Unlock()
	a.collect()
	arrived := source.lastAppend
	switch open := q.filling; {
	case open == nil:
	case open.origin() > source.origin():
		// Joining a newer batch would put the record's deadline off.
		q.sealLocked()
		a.markReady(open, ReasonLinger)
	case open.origin() == source.origin() || a.held > a.cfg.BufferMemory:
		// The record takes the open batch's earlier deadline, since a new batch for each
		// source could overdraw the memory without bound.
		arrived = open.opened
	}
	b, size := q.fit(arrived, r.Key, r.Value, r.Headers, c.timestamp)
	if b == nil {
		b = q.open(source.created, large)
		a.enqueue(b, source)
		a.provide(b, &need{bytes: batchCost})
	}
	b.lastAppend = source.lastAppend
	a.repack(b, size, r, c)
	switch {
	case b.Size() >= int(b.limit):
		a.markReady(b, ReasonSize)
	case c.isSync() || source.origin() <= a.flushedThrough:
		a.markReady(b, ReasonFlush)
	case b.reason == 0 && b.Len() == 1:
		a.decideLinger(b, 1, b.Size())
	}
	a.scheduleWithoutStrategy(q)
}

// Split replaces a drained batch, which must be unwritten, with pieces that
// keep its order and deadline. It calls cut for each record but the first, with
// the record's index and the size that the current piece would have with it; true
// starts a new piece there. The pieces are returned as drained, with no attempts.
// If the batch has expired there are none.
func (a *Accumulator) Split(now time.Duration, b *Batch, cut func(index, size int) bool) []*Batch {
	a.lock(now)
	defer a.unlock()
	if a.dropIfSettled(b) {
		return nil
	}
	pieces := a.split(b, cut)
	a.stats.Splits++
	a.dissolve(b)
	return pieces
}

// split copies b's records into drained pieces. The caller must dissolve b.
func (a *Accumulator) split(b *Batch, cut func(index, size int) bool) []*Batch {
	b.bookTime(a.now)
	var (
		pieces []*Batch
		piece  *Batch
		index  int
	)
	for r, c := range b.decode() {
		starts := piece == nil
		if !starts {
			size := piece.Size() + piece.records.SizeOf(r.Key, r.Value, r.Headers, c.timestamp)
			_ = a.guard("the cut of a Split", func() { starts = cut(index, size) })
		}
		if starts {
			piece = a.newPiece(b, index)
			pieces = append(pieces, piece)
		}
		a.repack(piece, piece.records.SizeOf(r.Key, r.Value, r.Headers, c.timestamp), &r, &c)
		index++
	}
	for _, piece := range pieces {
		a.stopAwaitingIfExpired(piece)
	}
	return pieces
}

// newPiece starts a drained batch for the records of b from an index on.
func (a *Accumulator) newPiece(b *Batch, index int) *Batch {
	piece := a.pools.batch(large)
	piece.queue, piece.limit, piece.lastAppend = b.queue, b.limit, b.lastAppend
	a.register(piece, b)
	piece.stage, piece.sealed, piece.reason, piece.extra.maybeWritten = drained, true, b.reason, b.extra.maybeWritten
	piece.first, piece.ackedBefore = b.first+uint32(index), b.ackedBefore
	b.queue.insertPiece(piece, b)
	a.provide(piece, &need{bytes: batchCost})
	return piece
}

func (a *Accumulator) repack(b *Batch, size int, r *wire.Record, c *recordInfo) {
	need := a.plan(b.queue, b, size, c)
	a.provide(b, &need)
	b.addToRuns(c, size)
	b.records.Append(r.Key, r.Value, r.Headers, c.timestamp)
	if c.kind&goneRun != 0 {
		b.extra.gone, b.extra.goneBytes = b.extra.gone+1, b.extra.goneBytes+size
	}
	if !planted.Is(planted.RepackedLoseOwnDeadline) {
		a.announceDeadline(b, min(b.lastAppend, c.expires), c)
	}
}

// dissolve frees a batch whose records have all moved to others.
func (a *Accumulator) dissolve(b *Batch) {
	a.observe(EventRepacked, b)
	a.finish(b)
	a.conclude(b, reported)
}
