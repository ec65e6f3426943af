package dispatch

import (
	"fmt"
	"time"

	"github.com/weir/weir/accumulator"
)

// An outage is a time in which a broker or a partition took nothing. Batches go
// on expiring for a moment after it, and would otherwise be blamed on a backlog.
type outage struct {
	span
	cause accumulator.Cause
	err   error
}

// overlap returns how much of the span lies after a time.
func (s span) overlap(since time.Duration) time.Duration { return s.to - max(s.from, since) }

// noteOutage is for when b has answered a Produce request, perhaps at last.
func (d *Dispatcher) noteOutage(b *broker) {
	const unusual = 4 // times the last response time: a slow broker is not a silent one
	silence := span{max(b.owesSince, b.throttle.until), d.now}
	length, last := silence.to-silence.from, b.responseTimes[max(b.answers-1, 0)%len(b.responseTimes)]
	if length < d.timeout/4 || b.failures == 0 && (b.answers == 0 || length < unusual*last) {
		return
	}
	b.outage = &outage{silence, accumulator.CauseNoResponse, b.lastFault.err}
}

// noteReached is for when b has shaken hands. That ends no silence toward requests.
func (d *Dispatcher) noteReached(b *broker) {
	if b.failures > 0 && b.lastFault.state != dialing {
		return
	}
	if b.failures > 0 && d.now-b.owesSince >= d.timeout/4 {
		b.outage = &outage{span{b.owesSince, d.now}, accumulator.CauseUnreachable, b.lastFault.err}
	}
	b.owesSince = Never
}

// noteRefusal is for each answer for a partition, before it takes effect.
func (d *Dispatcher) noteRefusal(b *broker, p *partition, a *answer) {
	switch {
	case a.verdict != retriable:
	case p.lastErr == nil || p.refusals == nil:
		p.refusals = &outage{span{d.now, d.now}, accumulator.CauseBrokerError, a.err}
		d.report(Trouble{What: "A broker refused a batch for now", Address: b.address, Topic: p.topic.name, Err: a.err})
	default:
		p.refusals.to, p.refusals.err = d.now, a.err
	}
}

// aftermath finds a trouble that is over, and that took most of a batch's life.
func (d *Dispatcher) aftermath(p *partition, name string, e accumulator.Expiry, life time.Duration) (finding, bool) {
	advice := fmt.Sprintf(" It is back, but too late for this batch: raise %s to outlast such an outage.", limit(e))
	long := func(o *outage) bool { return o != nil && o.overlap(e.Batch.Created()) > life/2 }
	switch leaderless, o := e.Err.Stages.Metadata, d.control.outage; {
	case p.leader.owesSince < d.now-life/4:
		return finding{}, false // the trouble that is still on counts for more
	case leaderless > life/2 && long(o):
		return finding{o.cause, fmt.Sprintf("The cluster could not be reached for %v.", rounded(o.to-o.from)) + advice, o.err, true}, true
	case leaderless > life/2:
		return finding{accumulator.CauseNoLeader, fmt.Sprintf("The partition's leader was unknown for %v.", rounded(leaderless)) + advice, nil, true}, true
	}
	for _, o := range []*outage{p.leader.outage, p.refusals} {
		if long(o) {
			text := fmt.Sprintf("%s took nothing for this partition for %v.", name, rounded(o.to-o.from))
			return finding{o.cause, text + advice, o.err, o.err != nil}, true
		}
	}
	return finding{}, false
}
