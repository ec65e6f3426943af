package accumulator

import (
	"math"
	"time"

	"github.com/weir/weir/internal/core/planted"
	"github.com/weir/weir/internal/core/spi/decl"
	"github.com/weir/weir/wire"
)

// Drain appends to out the batches for one request to a destination: none
// unless one is ready, at most one per partition, and within MaxRequestSize.
// With the buffer half full it may stop sooner, though not before 128 batches.
// Partitions take turns, so none starves. The caller must hand each batch back.
func (a *Accumulator) Drain(now time.Duration, destination int32, out []*Batch) []*Batch {
	return internals{a}.DrainUpTo(now, destination, a.cfg.MaxRequestSize, out, func([]*Batch) {})
}

// batchesPerHold is how many batches Drain takes before it lets go of the accumulator's
// lock for a moment. A request can have thousands, and appends must not wait for them all.
const batchesPerHold = 256

// A drain is the state of one request, between the holds of the lock that fill it.
type drain struct {
	destination int32
	limit, room int // bytes: in all, and still free
	start       int // its first batch in out
	out         []*Batch
}

// DrainUpTo is [Accumulator.Drain] for a request of at most limit bytes. A batch that
// is larger leaves in pieces, unless it has been sent before or holds one record.
// It shows the batches to visit a few at a time, outside the lock, while they are in the cache.
func (a internals) DrainUpTo(now time.Duration, destination int32, limit int, out []*Batch, visit func([]*Batch)) []*Batch {
	r := drain{destination: destination, limit: limit, room: limit, start: len(out), out: out}
	for more := true; more; {
		from := len(r.out)
		more = a.drainSome(now, &r)
		visit(r.out[from:])
	}
	return r.out
}

// drainSome reports whether the request may take more.
func (a *Accumulator) drainSome(now time.Duration, r *drain) (more bool) {
	a.lock(now)
	defer a.unlock()
	a.advance()
	if d := a.destinations[r.destination]; d != nil && d != &a.unrouted {
		a.lend(d)
		if a.fill(now, d, r) {
			return true
		}
		if a.hasStrategy && len(r.out) > r.start {
			d.arrivals.note(a.now, r.out[r.start:])
		}
	}
	// The drained queues are scheduled only now, so that each gives one batch and goes behind the others.
	for _, b := range r.out[r.start:] {
		b.queue.inDrain = false
		a.schedule(b.queue)
	}
	return false
}

// fill takes batches for the request, and reports whether it stopped only to let go of the lock.
func (a *Accumulator) fill(now time.Duration, d *destination, r *drain) (more bool) {
	pauseAt := len(r.out) + batchesPerHold
	for most := a.batchesPerRequest(d); len(r.out)-r.start < most; {
		if len(r.out) == pauseAt {
			return true
		}
		q, isFirst := d.ready.Front(), len(r.out) == r.start
		if q == nil && a.cfg.RideAlong && !isFirst {
			q = d.firstLingering()
		}
		if q == nil {
			break
		}
		b := q.head
		if b.attempts == 0 && !a.withdrawBeforeSending(b, now) {
			continue
		}
		if a.tooLate(b, r.limit) {
			a.shed(b)
			continue
		}
		if isFirst {
			if q.seal(b); b.Size() > r.limit && b.attempts == 0 && b.Len() > 1 && !planted.Is(planted.BatchSentWhole) {
				a.splitUnsent(b, r.limit)
				continue
			}
		} else if !q.sealWithin(b, r.room-wire.RequestOverhead(b.Topic())) {
			break
		}
		r.room -= b.Size() + wire.RequestOverhead(b.Topic())
		a.take(b)
		r.out = append(r.out, b)
	}
	return false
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
	a.markReady(b, ReasonRodeAlong)
	b.bookTimeIfDelayed(a.now)
	q.leave(b, drained)
	q.inDrain = true
	a.scheduleWithoutStrategy(q)
	b.sent, b.attempts = a.now, b.attempts+1
	if b.extra.retried {
		b.extra.retried = false
	}
	a.stats.sent(b, a.now)
	a.observe(EventSent, b)
}

// batchesPerRequest limits the batches in flight, when memory is short, to those that the
// producer can replace in a round trip. Any more would only queue on the way, sealed and small,
// and take the memory in which they could have grown: with 10,000 partitions that halves
// the speed. Otherwise there is no limit, as each request costs a wait for the replicas.
func (a *Accumulator) batchesPerRequest(d *destination) int {
	if d.path.RoundTrip <= 0 || !a.isHalfFull() {
		return math.MaxInt
	}
	return decl.BatchesPerRequest(d.path.RoundTrip, d.path.MaxInFlight)
}

// tooLate reports whether sending b would only waste the broker's time. Without
// this, a long overload ends with every batch sent just before its deadline and
// expiring in flight. A batch is passed over only for one that has the time, and
// only in the second half of its life, so a wrong estimate stops nothing.
func (a *Accumulator) tooLate(b *Batch, limit int) bool {
	if a.cfg.ExpiryPolicy != PolicyRecord || b.attempts > 0 {
		return false
	}
	expected := b.queue.dest.path.ResponseTime
	answerBy := a.now + min(expected+expected/2, b.queue.topic.class.timeout/2)
	if a.deadline(b) >= answerBy {
		return false
	}
	queuesSearched := 1
	if limit < a.cfg.MaxRequestSize { // otherwise the others' batches fit into the same request
		queuesSearched = 8
	}
	for q, n := b.queue, 0; q != nil && n < queuesSearched; q, n = q.node.Next(), n+1 {
		if a.deadline(q.lastQueued()) >= answerBy {
			return true
		}
	}
	return false
}

func (a *Accumulator) shed(b *Batch) {
	q := b.queue
	q.seal(b)
	q.leave(b, shed)
	a.schedule(q)
}
