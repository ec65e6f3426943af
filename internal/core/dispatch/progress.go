package dispatch

import (
	"time"

	"github.com/weir/weir/internal/core/meter"
)

// turnBegan returns since when the broker has owed an answer to b's oldest request. It
// serves a connection's requests one at a time, and none while it throttles.
func (b *connSlot) turnBegan() time.Duration {
	return max(b.conn.requests[0].sentAt, b.conn.lastActive, b.throttledUntil)
}

// transfer describes b's oldest request, up to now.
func (b *connSlot) transfer(now time.Duration) meter.Transfer {
	t := b.conn.requests[0].transfer()
	t.Took = max(now-b.turnBegan(), 0)
	// Behind another request, some of the round trip had passed before its turn.
	t.RoundTrip = max(b.conn.roundTrip-(b.turnBegan()-b.conn.requests[0].sentAt), 0)
	t.SeenMoving = b.movedFor() > t.Took/4
	return t
}

func (r *Request) transfer() meter.Transfer {
	return meter.Transfer{Size: r.size, WireSize: int(r.WireSize.Load()), Limit: r.limit}
}

// movedFor returns for how long b's oldest request has been seen to make progress.
func (b *connSlot) movedFor() time.Duration {
	if !b.usable() || len(b.conn.requests) == 0 {
		return 0
	}
	return max(b.conn.progress.MovedAt()-b.turnBegan(), 0)
}

// requestDeadline returns since when b has been silent, and how long it may be.
//
// A poll sees only as far as the next hop. So a request also gets twice the time
// that its size is expected to take; and once it has left slowly, it gets as long
// again for what is still on the way.
func (d *Dispatcher) requestDeadline(b *connSlot) (from, limit time.Duration) {
	c, began, moved := b.conn, b.turnBegan(), b.movedFor()
	oldest, limit := c.requests[0], d.timeoutFor(b, d.cfg.RequestTimeout)
	unseen := 2*b.bandwidth.Expected(oldest.size) - moved
	if b.bandwidth.Unanswered() && len(oldest.attempts) > 0 {
		// The last timeout may have been a silent broker and no slow link, so leave time for another attempt.
		lastAttempt := oldest.attempts[0].batch.Created() + oldest.attempts[0].partition.topic.limits.Timeout - limit - d.cfg.RetryBackoffMax
		unseen = min(unseen, lastAttempt-began-moved)
	}
	if !c.progress.Leaving() {
		unseen = max(unseen, moved)
	}
	deadline := began + moved + max(limit, min(unseen, d.longestTimeout))
	if len(oldest.attempts) > 0 {
		// Once all the records in flight have expired, they only keep others off the link.
		deadline = min(deadline, max(c.requests[len(c.requests)-1].sentAt+d.longestTimeout, began+limit))
	}
	from = min(began+moved, deadline-limit)
	return from, deadline - from
}

// nextPoll is late enough for a healthy connection never to be polled, and early
// enough for both a timeout and an expiry to have several polls before them.
func (d *Dispatcher) nextPoll(b *connSlot) time.Duration {
	const polls = 8
	began := b.turnBegan()
	last := max(began, b.conn.polledAt)
	interval := min(d.timeoutFor(b, d.cfg.RequestTimeout), max(d.shortestTimeout, last-began)) / polls
	return last + max(interval, time.Millisecond)
}

func (d *Dispatcher) pollIfDue(b *connSlot) {
	if d.now >= d.nextPoll(b) {
		b.conn.polledAt = d.now
		d.actions = append(d.actions, Action{Kind: Poll, Conn: b.conn})
	}
}

// Polled answers a [Poll]. Of the requests that the driver has begun to write,
// unsent bytes have not reached the next hop, as far as it can tell; and the
// connection has received this many bytes in all. Only changes in the two matter.
func (d *Dispatcher) Polled(now time.Duration, c *Conn, unsent, received int64) {
	d.advance(now)
	if c.closing || c.polledAt == 0 {
		return // the request has been answered meanwhile
	}
	poll := meter.Poll{Unsent: unsent, Received: received}
	for _, later := range c.requests[1:] {
		poll.Later += later.WireSize.Load()
	}
	if c.progress.Shows(poll) {
		d.recorder.Progressed(d.now, c.slot.record, c.slot.state(), c.slot.turnBegan())
	}
	c.progress.Note(d.now, poll)
	d.setTimer(c.slot)
}
