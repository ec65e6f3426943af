package accumulator

import "time"

// Stats counts what an accumulator has done. Counts and times are totals, so the
// difference of two snapshots gives a rate, and a quotient a mean.
type Stats struct {
	Delivered, Failed int64           // records, by outcome
	Expired           int64           // the failed records that ran out of time
	Causes            map[Cause]int64 // the failed records, by cause

	Batches      int64            // batches sent, not counting retries
	BatchRecords int64            // their records
	BatchBytes   int64            // their size before compression
	QueueTime    time.Duration    // from their creation until they were sent
	Reasons      map[Reason]int64 // why they left

	Retries        int64 // batches sent again
	RetriedRecords int64 // their records
	Splits         int64 // batches that were too large for the broker, and were divided

	BufferMemory  int // as in the Config
	BufferedBytes int // the part of it that is in use
	Waiters       int // callers that are waiting for memory
}

// counters is Stats with arrays for maps.
type counters struct {
	Stats
	causes  [len(causeNames)]int64
	reasons [len(reasonNames)]int64
}

func (c *counters) sent(b *Batch, now time.Duration) {
	if b.attempts > 1 {
		c.Retries++
		c.RetriedRecords += int64(b.Len())
		return
	}
	c.Batches++
	c.BatchRecords += int64(b.Len())
	c.BatchBytes += int64(b.Size())
	c.QueueTime += now - b.created
	c.reasons[b.reason]++
}

func (c *counters) failed(b *Batch) {
	records := int64(b.live())
	c.Failed += records
	b.queue.failedRecords += records
	if b.extra.failure.Is(ErrExpired) {
		c.Expired += records
	}
	if int(b.extra.failure.Cause) < len(c.causes) {
		c.causes[b.extra.failure.Cause] += records
	}
}

// Stats returns the counts so far.
func (a *Accumulator) Stats() Stats {
	a.lock(anyTime)
	c := a.stats
	c.BufferMemory, c.BufferedBytes, c.Waiters = a.cfg.BufferMemory, a.used(), a.waiterCount
	a.unlock()
	c.Causes, c.Reasons = nonZero[Cause](c.causes[:]), nonZero[Reason](c.reasons[:])
	return c.Stats
}

func nonZero[K ~uint8](counts []int64) map[K]int64 {
	m := make(map[K]int64)
	for key, n := range counts {
		if n > 0 {
			m[K(key)] = n
		}
	}
	return m
}
