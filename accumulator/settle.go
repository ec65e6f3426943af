package accumulator

import (
	"time"

	"github.com/weir/weir/internal/core/planted"
	"github.com/weir/weir/internal/core/spi/decl"
)

// Ack hands back a drained batch that was written. The offset is its first
// record's, and appendTime the broker's timestamp in milliseconds; either may
// be -1. A batch that has expired meanwhile keeps that outcome.
//
// Ack, Retry, Fail and Split panic if the batch is not drained: see [Batch].
func (a *Accumulator) Ack(now time.Duration, b *Batch, offset, appendTime int64) {
	a.lock(now)
	defer a.unlock()
	a.ack(b, offset, appendTime)
}

// AckAll is [Accumulator.Ack] for each of some batches, under one hold of the lock.
func (a internals) AckAll(now time.Duration, batches []*Batch, offsets []decl.Written) {
	a.lock(now)
	defer a.unlock()
	for i, b := range batches {
		a.ack(b, offsets[i].Offset, offsets[i].AppendTime)
	}
}

func (a *Accumulator) ack(b *Batch, offset, appendTime int64) {
	if b != nil && b.queue != nil && b.extra.keep && a.dropFailedRetry(b) || a.dropIfSettled(b) {
		return
	}
	b.bookTimeIfDelayed(a.now)
	a.finish(b)
	b.offset, b.appendTime = offset, appendTime
	b.queue.ackedWhileShort = a.free()+a.lent < a.cfg.BufferMemory/3
	b.queue.ackedRecords += int64(b.live())
	a.stats.Delivered += int64(b.live())
	a.observe(EventDelivered, b)
	a.settle(b)
}

// An Attempt says how sending a batch ended without an acknowledgement.
type Attempt struct {
	Err error
	// Unwritten is true only with proof that this attempt did not write the
	// batch and never will.
	Unwritten bool
}

// Retry hands back a drained batch, to be drained again after the backoff and
// before any later batch of its partition. Its deadline stays as it was.
func (a *Accumulator) Retry(now time.Duration, b *Batch, attempt Attempt, backoff time.Duration) {
	a.lock(now)
	defer a.unlock()
	a.mustBeDrained(b)
	b.bookTime(a.now)
	b.extra.retried = true
	if !b.extra.keep && a.dropIfSettled(b) {
		return
	}
	b.endAttempt(attempt)
	b.extra.lastAttempt, b.due = a.now, a.now+min(backoff, forever)
	q := b.queue
	q.ackedWhileShort = false
	if planted.Is(planted.RetryAtBack) && q.head != nil && q.unsettled != b {
		q.batches.Remove(&b.inQueue)
		q.push(b)
		b.first = uint32(q.sealedRecords)
	}
	q.requeue(b)
	a.observe(EventRetried, b)
	a.schedule(q)
}

func (b *Batch) endAttempt(attempt Attempt) {
	b.extra.maybeWritten = b.extra.maybeWritten || !attempt.Unwritten
	if attempt.Err != nil {
		b.extra.lastErr = attempt.Err
	}
}

// Fail hands back a drained batch that will not be sent again, or withdraws one
// that was last handed to Retry and has failed, such as one that [Accumulator.Expire]
// was told to keep. Of failure it reads Cause, Err, Address, Diagnosis, and
// MaybeWritten for the last attempt; it knows the rest. A batch that has expired
// meanwhile keeps that outcome.
func (a *Accumulator) Fail(now time.Duration, b *Batch, failure DeliveryError) {
	a.lock(now)
	defer a.unlock()
	if a.dropFailedRetry(b) || a.dropIfSettled(b) {
		return
	}
	b.bookTime(a.now)
	a.finish(b)
	a.fail(b, failure)
}

// FailUnsent fails every batch that has never been drained, in q or, if q is nil, in all queues.
// If failure matches [ErrExpired] they are worded as expiries.
func (a internals) FailUnsent(now time.Duration, q *Queue, failure DeliveryError) {
	a.lock(now)
	defer a.unlock()
	for _, b := range a.appendUnsent(nil, q) {
		if !failure.Is(ErrExpired) {
			a.abandon(b, failure)
			continue
		}
		b.queue.seal(b)
		a.expire(b, DeliveryError{}, false, func(e Expiry) bool {
			e.Err.Cause, e.Err.Err, e.Err.Address, e.Err.Diagnosis = failure.Cause, failure.Err, failure.Address, failure.Diagnosis
			return false
		})
	}
}

// appendUnsent appends the batches that have never been drained, of q or, if q is nil, of all queues.
func (a *Accumulator) appendUnsent(out []*Batch, q *Queue) []*Batch {
	add := func(b *Batch) {
		if b.isUnsent() && b.outcome == unsettled {
			out = append(out, b)
		}
	}
	if q == nil {
		for b := range a.unsettledBatches {
			add(b)
		}
		return out
	}
	for b := q.unsettled; b != nil; b = b.inQueue.Next() {
		add(b)
	}
	return out
}

// FailAll fails every batch that has no outcome. Those that are drained count
// as maybe written, and must still be handed back. It returns the number of records.
func (a *Accumulator) FailAll(now time.Duration, failure DeliveryError) int {
	a.lock(now)
	defer a.unlock()
	before := a.stats.Failed
	for b := range a.unsettledBatches {
		a.abandon(b, failure)
	}
	return int(a.stats.Failed - before)
}

// abandon fails a batch in any stage.
func (a *Accumulator) abandon(b *Batch, failure DeliveryError) {
	b.queue.seal(b)
	b.bookTime(a.now)
	if b.stage != drained {
		a.finish(b)
	}
	a.fail(b, failure)
}

func (a *Accumulator) fail(b *Batch, failure DeliveryError) {
	if failure.Cause == 0 {
		failure.Cause = CauseRejected
	}
	a.settleFailed(b, b.describe(failure))
}

// describe completes a failure with what the batch knows.
func (b *Batch) describe(failure DeliveryError) *DeliveryError {
	failure.MaybeWritten = failure.MaybeWritten || b.extra.maybeWritten || b.stage == drained && !planted.Is(planted.InFlightIsUnwritten)
	failure.Topic, failure.Partition, failure.Records = b.Topic(), b.Partition(), b.live()
	failure.Broker, failure.Attempts, failure.Stages = b.queue.dest.broker, int(b.extra.inherited+b.attempts), b.extra.spent
	if failure.Err == nil {
		failure.Err = b.extra.lastErr
	}
	return &failure
}

func (a *Accumulator) settleFailed(b *Batch, failure *DeliveryError) {
	b.extra.failure = failure
	a.stats.failed(b)
	a.noteUnobserved(b)
	a.noteFirstFailure(b)
	a.observe(EventFailed, b)
	a.settle(b)
}

// finish notes that nobody will send b again.
func (a *Accumulator) finish(b *Batch) {
	q, wasQueued := b.queue, b.stage == queued
	if q.leave(b, finished); wasQueued {
		a.schedule(q)
	}
}

// settle fixes b's outcome and queues its callbacks. It may free b.
func (a *Accumulator) settle(b *Batch) {
	if b.kinds.has(ReportBatch) {
		a.keepEvent(b)
	}
	if b.hasSync {
		b.reportSync()
	}
	if b.hasCallbacks {
		a.conclude(b, settled)
	} else {
		a.conclude(b, reported)
	}
}

// conclude takes b out of all that tracks batches without an outcome, and queues the
// callbacks that waited for it. It may free b.
func (a *Accumulator) conclude(b *Batch, outcome outcome) {
	q := b.queue
	b.outcome = outcome
	q.topic.class.deadlines.remove(b)
	a.unsettled--
	a.dropDeadlines(b)
	a.countUnsettled(b, -1)
	if b.extra.overtakes || planted.Is(planted.CallbacksOvertake) {
		a.queueCallbacks(b)
	}
	// Callbacks wait for the outcomes of all earlier batches of the partition. One whose records have
	// all expired may have to stay for the sake of its sequence, but has no callback to wait for.
	for next := q.unsettled; next != nil && (next.outcome != unsettled || next.allExpired()); {
		this := next
		if next = next.inQueue.Next(); this.outcome != unsettled {
			a.queueCallbacks(this)
			q.advanceUnsettled(this)
		}
	}
	a.expireIfAllExpired(q)
	a.freeIfDone(b)
	a.checkFlushes()
}

// queueCallbacks lets the callbacks of a batch with an outcome run, unless it has done so already.
func (a *Accumulator) queueCallbacks(b *Batch) {
	if b.outcome == settled && b.hasCallbacks {
		a.addPending(b)
		b.hasCallbacks = false
	}
}
