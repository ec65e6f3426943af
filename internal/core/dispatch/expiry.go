package dispatch

import (
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/monitor"
)

func (d *Dispatcher) expire() {
	d.acc.Expire(d.now, d.explain)
	d.resolveExpired()
}

func (d *Dispatcher) resolveExpired() {
	for _, p := range d.touched {
		d.resolve(p)
	}
	clear(d.touched)
	d.touched = d.touched[:0]
}

// expired runs under the accumulator's lock, so expire resolves the partition afterwards.
func (d *Dispatcher) expired(e accumulator.Expiry) (keep bool) {
	t := d.topic(e.Batch.Topic())
	d.recorder.Expired(d.caseOf(t, e))
	d.forgetSoonIfUnknown(t)
	p := t.partition(e.Batch.Partition())
	if p == nil || !p.sequence.Expire(e.Batch) {
		return false
	}
	d.touched = append(d.touched, p)
	return t.cfg.Idempotence
}

// ExplainSync diagnoses the delay of up to records Sync records whose callback is done, and tells each by its tag.
func (d *Dispatcher) ExplainSync(now time.Duration, done func(accumulator.Result), records int, tell func(uint64, *accumulator.DeliveryError)) {
	d.advance(now)
	d.internals.FindSync(d.now, done, records, func(e accumulator.Expiry, tags []uint64) {
		d.recorder.Pending(d.caseOf(d.topic(e.Batch.Topic()), e))
		for _, tag := range tags {
			tell(tag, e.Err)
		}
	})
}

// warnOfLateBatches returns when to look again.
func (d *Dispatcher) warnOfLateBatches() time.Duration {
	if d.hooks.Warning != nil {
		if next, ok := d.internals.Warn(d.now, d.showWarning); ok {
			return next
		}
	}
	return Never
}

func (d *Dispatcher) warn(e accumulator.Expiry) {
	t := d.topic(e.Batch.Topic())
	d.recorder.Late(d.caseOf(t, e))
	d.hooks.Warning(monitor.Warning{
		Topic: e.Err.Topic, Partition: e.Err.Partition, Records: e.Err.Records, Broker: e.Err.Broker, Address: e.Err.Address,
		Age: e.Age, TimeLeft: max(t.limits.Lifetime-e.Age, 0),
		Cause: e.Err.Cause, Err: e.Err.Err, Diagnosis: e.Err.Diagnosis,
	})
}
