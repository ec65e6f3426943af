package dispatch

import (
	"cmp"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/monitor"
)

// SetHooks has hooks told of all that follows. They run under the driver's lock or
// the accumulator's, so they must be quick and must not call back.
func (d *Dispatcher) SetHooks(hooks monitor.Hooks) {
	d.hooks = hooks
	d.acc.OnOutcome(hooks.Batch)
}

// lifetime is how long a batch that cannot be sent lasts.
func (d *Dispatcher) lifetime() time.Duration {
	if d.policy == accumulator.PolicyLegacy {
		return min(d.timeout, d.acc.Config().Linger+d.cfg.RequestTimeout)
	}
	return d.timeout
}

// warnOfLateBatches returns when to look again.
func (d *Dispatcher) warnOfLateBatches() time.Duration {
	if d.hooks.Warning != nil {
		if next, ok := d.acc.Warn(d.now, d.lifetime()/2, d.warn); ok {
			return next
		}
	}
	return Never
}

func (d *Dispatcher) warn(e accumulator.Expiry) {
	t := d.topic(e.Batch.Topic())
	q := inquest{d, e, t, t.partition(e.Batch.Partition()), span{e.Batch.Created(), d.now}}
	main := q.culprit(q.losses())
	f := q.describe(main)
	q.blame(main)
	d.hooks.Warning(monitor.Warning{
		Topic: e.Err.Topic, Partition: e.Err.Partition, Records: e.Err.Records, Broker: e.Err.Broker, Address: e.Err.Address,
		Age: e.Age, TimeLeft: max(d.lifetime()-e.Age, 0),
		Cause: f.cause, Err: cmp.Or(main.err, e.Err.Err), Diagnosis: f.evidence + ". " + f.advice,
	})
}
