package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/core/diagnose"
	"github.com/weir/weir/internal/core/meter"
	"github.com/weir/weir/internal/core/protocol"
	"github.com/weir/weir/internal/core/sequence"
	"github.com/weir/weir/wire"
)

// requestLimit returns how many bytes of batches b's next request may have.
func (d *Dispatcher) requestLimit(b *connSlot) int {
	if l := &b.mainSlot().sizeLimit; l.Proven(d.now) {
		return min(l.Limit(), b.bandwidth.Limit())
	}
	return b.bandwidth.Limit()
}

// probeSize sends b a Produce request without batches, if one is needed.
func (d *Dispatcher) probeSize(b *connSlot) {
	if b.mainSlot().sizeLimit.NeedsProbe() && b.usable() && b.conn.produce >= 0 && len(b.conn.requests) == 0 {
		d.probe(b, &kmsg.ProduceRequest{Version: b.conn.produce, Acks: -1, TimeoutMillis: protocol.Millis(d.cfg.RequestTimeout)})
	}
}

// noteHangUp records a disconnect by the broker as evidence of socket.request.max.bytes, if size can explain it.
func (d *Dispatcher) noteHangUp(b *connSlot, err error) {
	const prompt = 2 * time.Second
	c, l := b.conn, &b.mainSlot().sizeLimit
	largest := slices.MaxFunc(c.requests, func(x, y *Request) int { return cmp.Compare(x.WireSize.Load(), y.WireSize.Load()) }).transfer()
	switch waited := d.now - b.turnBegan() - b.movedFor(); {
	case b.acks == wire.AcksNone: // Kafka then hangs up for every error
		return
	case waited > max(prompt, 2*b.bandwidth.Expected(largest.Size)): // a broker refuses a size as soon as it has read the length
		return
	case c.opened < l.LastHangUp(): // connections that were open together may all have ended for one reason
		return
	case !l.HangUp(d.now, largest):
		return
	}
	for _, r := range c.requests {
		for _, a := range r.attempts {
			if l.Refuses(int(r.WireSize.Load())) {
				a.partition.record.HungUpOn(r.sentAt)
			}
		}
	}
	if l.JustProven() {
		d.report(diagnose.Trouble{
			What: "A broker hangs up on large requests, so smaller ones are sent", Address: b.address,
			Err: fmt.Errorf("it %s (%w). %s", l.Evidence(), err, meter.SizeLimitAdvice),
		})
	}
}

// lostAnswer returns what a connection's end means for the batches of r, which got no answer.
func (d *Dispatcher) lostAnswer(b *connSlot, r *Request, err error) sequence.Answer {
	a := sequence.Answer{Verdict: sequence.Retriable, Err: err}
	if l := &b.mainSlot().sizeLimit; l.Proven(d.now) && l.LastHangUp() == d.now && l.Refuses(int(r.WireSize.Load())) {
		a.SizeLimit, a.Explanation = l.Limit(), fmt.Sprintf("The broker %s. %s", l.Evidence(), meter.SizeLimitAdvice)
		if len(r.attempts) == 1 {
			a.Verdict = sequence.HungUpOn
		}
	}
	return a
}
