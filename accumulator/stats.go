package accumulator

// Stats counts what an accumulator has done.
type Stats struct {
	Delivered, Failed int64            // records, by outcome
	Batches           int64            // batches sent, not counting retries
	BatchBytes        int64            // their size before compression
	Reasons           map[Reason]int64 // why they left
	Retries           int64            // batches sent again
	BufferedBytes     int              // the part of BufferMemory that is in use
}

type counters struct {
	delivered, failed, batchBytes, retries int64
	reasons                                [len(reasonNames)]int64
}

// Stats returns the counts so far.
func (a *Accumulator) Stats() Stats {
	a.mu.Lock()
	c, held := a.stats, a.held
	a.mu.Unlock()
	s := Stats{
		Delivered: c.delivered, Failed: c.failed, BatchBytes: c.batchBytes, Retries: c.retries,
		Reasons: make(map[Reason]int64), BufferedBytes: held,
	}
	for reason, n := range c.reasons {
		if n > 0 {
			s.Reasons[Reason(reason)] = n
			s.Batches += n
		}
	}
	return s
}
