package accumulator

// A Report is a set of flags with which a tracer asks for more about one record. See [Record.Report].
type Report uint8

// The flags.
const (
	// ReportBatch makes [Result.Batch] give the outcome of the record's batch. It costs up to
	// two allocations for each batch that has such a record.
	ReportBatch Report = 1 << iota
	// ReportToFlush has a flush report the record's failure although it has a callback.
	// It is for code that adds a callback of its own where the application gave none.
	ReportToFlush
)

// Batch returns the [EventDelivered] or [EventFailed] of the record's batch, if the record had
// [ReportBatch]. There is none if the record was refused, or its caller stopped waiting.
func (r Result) Batch() (Event, bool) {
	if r.batch == nil {
		return Event{}, false
	}
	return *r.batch, true
}

// Refused reports whether the record was never accepted. Only the ProduceSync of a
// weir.Producer gives such a Result: other calls return the error.
func (r Result) Refused() bool {
	if r.failed == nil || r.failed.refused == nil {
		return false
	}
	failure, ok := r.Err.(*DeliveryError) //nolint:errorlint // Failure does not wrap it
	return ok && !failure.MaybeWritten
}

func (k runKind) has(r Report) bool { return k&(runKind(r)*firstReport) != 0 }

// keepEvent notes a settled batch's outcome for its results, which come later and outlast it.
func (a *Accumulator) keepEvent(b *Batch) {
	kind := EventDelivered
	if b.extra.failure != nil {
		kind = EventFailed
	}
	e := a.event(kind, b)
	if b.extra == &noExtra {
		b.extra = &extra{spent: e.Stages, spentUntil: a.now}
	}
	b.extra.event = &e
}

func (b *Batch) eventFor(kind runKind) *Event {
	if !kind.has(ReportBatch) {
		return nil
	}
	return b.extra.event
}
