package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/core/diagnose"
	"github.com/weir/weir/internal/core/metadata"
	"github.com/weir/weir/internal/core/meter"
	"github.com/weir/weir/internal/core/protocol"
	"github.com/weir/weir/internal/core/sequence"
	"github.com/weir/weir/wire"
)

// Answered reports the response to the connection's oldest request. The
// dispatcher keeps nothing of it but strings.
func (d *Dispatcher) Answered(now time.Duration, c *Conn, resp kmsg.Response) {
	d.advance(now)
	if c.closing {
		return
	}
	b, r := c.slot, c.requests[0]
	if c.heardAt = d.now; r.probe {
		d.probed(c)
		return
	}
	if err := d.apply(b, r, resp); err != nil {
		d.hangUp(b, fmt.Errorf("%s sent what is %w: %w", c.Address, protocol.ErrBadResponse, err))
		return
	}
	if resp, ok := resp.(kmsg.ThrottleResponse); ok {
		d.noteThrottle(b, r, resp)
	}
	d.complete(c)
}

// apply fails if the response is nonsense.
func (d *Dispatcher) apply(b *connSlot, r *Request, resp kmsg.Response) error {
	switch {
	case r.ping != nil && b == &d.metadataConn.connSlot:
		return d.pingAnswered(r, resp)
	case r.ping != nil: // from a leader, any answer will do
	case resp.Key() == kmsg.Produce.Int16():
		return d.produced(b, r, resp.(*kmsg.ProduceResponse))
	case resp.Key() == kmsg.Metadata.Int16():
		return d.applyMetadata(r, resp.(*kmsg.MetadataResponse))
	case d.txn != nil:
		defer d.applyEffects()
		return d.txn.Answered(d.now, resp)
	default:
		d.producerIDAnswered(resp.(*kmsg.InitProducerIDResponse))
	}
	return nil
}

// probed completes a probe: of a limit on size, or one that closeOnceRead waits for.
func (d *Dispatcher) probed(c *Conn) {
	b, ofSize := c.slot, c.requests[0].Message.Key() == kmsg.Produce.Int16()
	c.unread = false
	if d.complete(c); ofSize {
		b.mainSlot().sizeLimit.Pass(0)
	} else if len(c.requests) == 0 {
		d.hangUp(b, nil)
	}
}

// Written reports that the connection's oldest request, which expects no
// response, has gone to the operating system.
func (d *Dispatcher) Written(now time.Duration, c *Conn) {
	d.advance(now)
	r := c.requests[0]
	for _, a := range r.attempts {
		d.conclude(a.partition, a.batch, &sequence.Answer{Verdict: sequence.Written, Offset: -1, AppendTime: -1})
	}
	d.sequencer.AckWritten(d.now)
	c.unread = true
	d.noteAnswer(c.slot, r)
	d.countEnd(c.slot, r, true, 0, nil)
	d.complete(c)
}

func (d *Dispatcher) complete(c *Conn) {
	d.recycle(c.requests[0])
	c.requests = slices.Delete(c.requests, 0, 1)
	c.lastActive, c.idleBefore, c.proven = d.now, 0, true
	c.polledAt, c.progress = 0, meter.Progress{}
	c.slot.failures = 0
	if c.slot.reported.End() {
		d.report(diagnose.Trouble{What: "A connection works again", Address: c.Address})
	}
	if c.slot.record.Completed(d.now, len(c.requests) > 0); len(c.requests) == 0 {
		d.closeIfUnused(c.slot)
	}
	d.setTimer(c.slot)
	d.describePath(c.slot)
}

func (d *Dispatcher) noteAnswer(b *connSlot, r *Request) {
	d.recorder.Produced(d.now, b.record, b.state())
	b.path.Measure(d.now, r.sentAt)
	b.bandwidth.Answered(b.transfer(d.now))
}

// unanswered ends a request whose connection closed.
func (d *Dispatcher) unanswered(b *connSlot, r *Request, err error) {
	if r.probe {
		b.mainSlot().sizeLimit.ProbeFailed()
		return
	}
	if r.ping != nil {
		return // the call asks again
	}
	switch message := r.Message.(type) {
	case *kmsg.MetadataRequest:
		d.askAgain(message)
	case *wire.ProduceRequest:
		lost := d.lostAnswer(b, r, err)
		for _, a := range r.attempts {
			d.conclude(a.partition, a.batch, &lost)
		}
		d.countEnd(b, r, false, 0, err)
	default:
		if d.txn != nil {
			d.txn.Unanswered()
		}
	}
}

func (d *Dispatcher) produced(b *connSlot, r *Request, resp *kmsg.ProduceResponse) error {
	answers, err := sequence.MatchAnswers(&r.produce, resp, d.answers[:0])
	if err != nil {
		return err
	}
	d.noteAnswer(b, r)
	b.mainSlot().sizeLimit.Pass(int(r.WireSize.Load()))
	for i := range resp.Brokers {
		if hint := &resp.Brokers[i]; hint.NodeID >= 0 && len(hint.Host) <= protocol.MaxHostLength {
			d.locate(hint.NodeID, metadata.AdvertisedAddress(hint.Host, hint.Port))
		}
	}
	var firstErr error
	for i, a := range r.attempts {
		ans := sequence.Classify(answers[i])
		if ans.Err != nil {
			firstErr = cmp.Or(firstErr, ans.Err)
			d.sequencer.AckWritten(d.now)
		}
		if ans.StaleMetadata {
			d.followHint(a.partition, &answers[i].CurrentLeader)
			d.refresh(a.partition.topic)
		}
		if p := a.partition; p.isRefused && ans.Err == nil ||
			ans.Verdict == sequence.Retriable && d.recorder.Refused(d.now, &p.record, b.record, b.address, ans.Err, p.sequence.LastErr()) {
			if what := p.topic.refusals.Note(&p.isRefused, ans.Err); what != "" {
				d.report(diagnose.Trouble{What: what, Address: b.address, Topic: p.topic.Name, Err: ans.Err})
			}
		}
		if ans.Err != nil && d.txn != nil {
			d.txn.ProduceFailed(d.now, ans.Err)
		}
		d.conclude(a.partition, a.batch, &ans)
	}
	d.sequencer.AckWritten(d.now)
	d.countEnd(b, r, true, time.Duration(max(resp.ThrottleMillis, 0))*time.Millisecond, firstErr)
	d.resizePool(b, r)
	clear(answers)
	d.answers = answers
	return nil
}

// noteThrottle takes the pause from a response of any kind, as a quota on requests covers them all.
func (d *Dispatcher) noteThrottle(b *connSlot, r *Request, resp kmsg.ThrottleResponse) {
	pauseMillis, clientWaits := resp.Throttle()
	if pauseMillis <= 0 {
		return
	}
	// The cap keeps one absurd value from silencing a broker for days.
	pause := min(time.Duration(pauseMillis)*time.Millisecond, max(d.longestTimeout, time.Minute))
	from, to := d.now, d.now+pause
	if !clientWaits { // an old broker has already held its response back
		from, to = max(d.now-pause, r.sentAt), d.now
	}
	d.recorder.Throttled(b.record, b.address, from, to)
	b.throttledUntil = max(b.throttledUntil, to)
}
