package diagnose

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/internal/core/protocol"
)

// A Partition is the history of one partition: its refusals, and what it lost under earlier leaders or none.
type Partition struct {
	ledSince, refusedAt time.Duration
	oversizedSince      time.Duration // when the leader first hung up on a large request of its, or 0
	history             history
}

// A Route is the present way to a partition's leader.
type Route struct {
	Leader *Broker // nil if there is none
	Conn   Conn
	// Err is why there is no leader, or else the partition's error since its last acknowledgement.
	Err          error
	SentToLeader bool // the latest batch went to this leader
}

// PartitionListed starts p's history, when metadata first names it.
func (r *Recorder) PartitionListed(now time.Duration, p *Partition, topicWasKnown bool) {
	if p.ledSince = now; topicWasKnown {
		r.remember(&p.history, missingPartition(now))
	}
}

func missingPartition(now time.Duration) delay {
	return delay{delayCause: delayCause{kind: noPartition}, span: span{0, now}, err: kerr.UnknownTopicOrPartition}
}

// Refused records an error that may pass, which b at this address has given for a batch
// of p. lastErr is p's error before. It reports whether this is the first of a series.
func (r *Recorder) Refused(now time.Duration, p *Partition, b *Broker, address string, err, lastErr error) (first bool) {
	if first = lastErr == nil || p.refusedAt == 0; first {
		p.refusedAt = b.owesSince
	}
	r.remember(&p.history, p.refusal(now, b, address, err))
	p.refusedAt = now
	return first
}

// refusal returns the delay to blame on b's error for p. It starts at b's previous error for p,
// or at the end of b's last recorded delay if that is later, so that no time is counted twice.
func (p *Partition) refusal(now time.Duration, b *Broker, address string, err error) delay {
	s := delay{delayCause: delayCause{refusing, b.main, protocol.CodeOf(err)}, span: span{max(p.refusedAt, p.ledSince), now}, address: address, err: err}
	for i := range b.history {
		s.from = max(s.from, b.history[i].to)
	}
	return s
}

// leaderDelays lists what p has lost under its present leader, or for want of one,
// and does not have in its own history yet.
func (p *Partition) leaderDelays(now time.Duration, route Route) history {
	term, b := span{p.ledSince, now}, route.Leader
	if b == nil {
		return history{{delayCause: delayCause{kind: noLeader}, span: term, err: route.Err}}
	}
	h := b.delays(now, route.Conn)
	if protocol.CodeOf(route.Err) != nil && route.SentToLeader {
		h = append(h, p.refusal(now, b, route.Conn.Address, route.Err).within(span{0, b.openWait(now, route.Conn).from}))
	}
	h = append(h, p.oversizedDelay(now, route))
	for i := range h {
		h[i] = h[i].within(term)
		h[i].broker = b.main // what p lost on several connections adds up
	}
	return h
}

// LeaderChanging comes just before p's leader changes. What the old one cost stays with p.
func (r *Recorder) LeaderChanging(now time.Duration, p *Partition, route Route) {
	for _, s := range p.leaderDelays(now, route) {
		r.remember(&p.history, s)
	}
	p.ledSince, p.oversizedSince = now, 0
}

// HungUpOn records that the leader has hung up on a large request of p's, which was sent at this time.
func (p *Partition) HungUpOn(sentAt time.Duration) {
	if p.oversizedSince == 0 {
		p.oversizedSince = sentAt + 1 // never 0
	}
}

// Oversized reports whether there has been a [Partition.HungUpOn] since the last [Recorder.EndOversized].
func (p *Partition) Oversized() bool { return p.oversizedSince != 0 }

// EndOversized moves that time to p's history, as a batch has got through or been given up.
func (r *Recorder) EndOversized(now time.Duration, p *Partition, route Route) {
	r.remember(&p.history, p.oversizedDelay(now, route))
	p.oversizedSince = 0
}

// oversizedDelay is the time for which p's leader has been hanging up on the size of its requests.
func (p *Partition) oversizedDelay(now time.Duration, route Route) delay {
	if !p.Oversized() || route.Leader == nil || !route.Leader.main.sizeLimit.Proven(now) {
		return delay{}
	}
	b := route.Leader.main
	return delay{
		delayCause: delayCause{kind: hangingUp, broker: b}, span: span{p.oversizedSince, now},
		address: b.address, err: route.Err, limit: new(*b.sizeLimit),
	}
}
