package accumulator

import "github.com/weir/weir/internal/core/planted"

// mustBeDrained panics unless b is with whoever drained it from this accumulator.
// To go on would give a result to records that were never sent. It changes nothing,
// and its callers unlock by defer, so the accumulator stays usable.
func (a *Accumulator) mustBeDrained(b *Batch) {
	switch {
	case b != nil && b.queue != nil && b.queue.topic.acc != a:
		panic("accumulator: a batch was handed back that belongs to another accumulator")
	case b == nil || b.stage != drained:
		panic("accumulator: a batch was handed back that is not drained: each Drain of a batch allows one Ack, Retry, Fail or Split")
	}
}

// dropIfSettled checks a batch that is handed back, and lets go of it if its outcome
// is already fixed, as after an expiry in flight. It reports whether it did.
func (a *Accumulator) dropIfSettled(b *Batch) bool {
	a.mustBeDrained(b)
	if b.outcome == unsettled {
		return false
	}
	a.finish(b)
	if !planted.Is(planted.ExpiredNeverFreed) {
		a.freeIfDone(b)
	}
	return true
}

// dropFailedRetry lets go of a batch that was last handed to Retry and has failed since, and reports
// whether b was one. An idempotent sender keeps such a batch, so that its sequence numbers have no gap.
func (a *Accumulator) dropFailedRetry(b *Batch) bool {
	if b == nil || b.queue == nil || b.queue.topic.acc != a || b.stage == drained || b.outcome == unsettled || !b.extra.retried {
		return false
	}
	b.extra.retried = false
	a.finish(b)
	a.freeIfDone(b)
	return true
}

// mustHoldRecords panics if b's records have gone back to the pools.
func (b *Batch) mustHoldRecords() {
	if len(b.runs) == 0 {
		panic("accumulator: the records of a batch were read after it was handed back and freed")
	}
}
