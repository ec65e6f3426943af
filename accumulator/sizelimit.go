package accumulator

import "time"

// singleCuts is how often splitUnsent cuts only one piece off the same records, before it
// divides them all. A limit on the size of requests is usually lifted after about so many.
const singleCuts = 4

// splitUnsent replaces a sealed batch that was never sent with pieces, in its place
// in the queue. They are split again when their turn comes, if the limit still holds.
//
// Each piece costs a request, so at first only one is cut off, and the rest stays
// whole. If the limit lasts, that would copy the rest for every request. Then the
// first two pieces are within limit, and each further one may be twice as large.
func (a *Accumulator) splitUnsent(b *Batch, limit int) {
	q, cuts := b.queue, 0
	pieces := a.split(b, func(_, size int) bool {
		if size <= limit || cuts == 1 && b.extra.cuts < singleCuts {
			return false
		}
		if cuts++; cuts > 1 {
			limit = 2 * min(limit, b.Size()/2)
		}
		return true
	})
	for _, piece := range pieces {
		piece.extra.cuts = min(b.extra.cuts+1, singleCuts)
		q.requeue(piece)
	}
	a.dissolve(b)
}

// SplitSent is [Accumulator.Split] into pieces within limit, for a batch that has no
// outcome and may have been written. The pieces count as having been sent as often.
func (a internals) SplitSent(now time.Duration, b *Batch, limit int) []*Batch {
	a.lock(now)
	defer a.unlock()
	pieces := a.split(b, func(_, size int) bool { return size > limit })
	for _, piece := range pieces {
		piece.attempts, piece.extra.inherited = b.attempts, b.extra.inherited
	}
	a.stats.Splits++
	a.dissolve(b)
	return pieces
}
