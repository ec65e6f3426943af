package accumulator

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/internal/core/planted"
)

// Records that reach their own deadlines are copied to a batch that fails at once. Their
// runs in the old batch are marked as gone. If that has been sent it never changes again,
// and carries their bytes along. Otherwise it is compacted before it is sent, or once a
// quarter of it is gone, so the work is in proportion to what is withdrawn.

// Purge withdraws the records of these topics, or of all if none is given, that have never been
// drained, and returns how many. They fail with [CauseCanceled], and their callbacks do not
// wait for those of earlier records.
func (a *Accumulator) Purge(now time.Duration, topics ...string) int {
	a.lock(now)
	defer a.unlock()
	var unsent []*Batch
	if len(topics) == 0 {
		unsent = a.appendUnsent(nil, nil)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(topics))) {
		for _, q := range a.topics[name].sortedQueues() {
			unsent = a.appendUnsent(unsent, q)
		}
	}
	before := a.stats.Failed
	for _, b := range slices.DeleteFunc(unsent, func(b *Batch) bool { return !b.mayBeWithdrawn() }) {
		b.bookTime(a.now)
		b.extra.overtakes = true
		a.abandon(b, DeliveryError{Cause: CauseCanceled, Diagnosis: "Purge withdrew them."})
	}
	return int(a.stats.Failed - before)
}

func (b *Batch) isUnsent() bool { return b.attempts == 0 && b.stage != drained }

// mayBeWithdrawn is false for an unsent piece of a batch that may have been written.
func (b *Batch) mayBeWithdrawn() bool { return b.isUnsent() && !b.extra.maybeWritten }

// live returns how many of b's records get their results from it.
func (b *Batch) live() int { return b.Len() - b.extra.gone }

// ExpireOwn is [Accumulator.Expire] for records' own deadlines alone.
func (a internals) ExpireOwn(now time.Duration, explain func(Expiry) bool) {
	a.lock(now)
	defer a.unlock()
	for b := a.ownTimers.Pop(a.now); b != nil; b = a.ownTimers.Pop(a.now) {
		a.expireOwn(b, explain)
	}
}

// expireOwn fails those of b's records whose own deadlines have passed.
func (a *Accumulator) expireOwn(b *Batch, explain func(Expiry) bool) {
	b.bookTime(a.now)
	failing := a.separateDue(b)
	if failing == nil {
		return
	}
	if failing != b {
		a.stopAwaitingIfExpired(b)
	}
	failing.extra.overtakes = true
	a.expire(failing, DeliveryError{Cause: b.likelyCause(), OwnDeadline: true}, false, explain)
	a.schedule(b.queue)
}

// separateDue returns a sealed batch of the records that are due, or nil if there are none.
// It may be b itself.
func (a *Accumulator) separateDue(b *Batch) *Batch {
	q, d := b.queue, b.own.Load()
	q.mu.Lock()
	defer q.mu.Unlock()
	due, records := d.takeDue(a.now), 0
	for _, s := range due {
		for _, run := range b.runs[s.firstRun:s.endRun] {
			records += int(run.count)
		}
	}
	switch {
	case records == b.live() && b.mayExpireWhole() || planted.Is(planted.NeighboursExpire):
		if !b.sealed {
			q.sealLocked()
		}
		return b
	case records == 0:
		a.ownTimers.Set(&d.timer, b, time.Duration(d.earliest.Load()))
		return nil
	}
	piece := a.newPiece(b, 0)
	piece.stage = finished
	piece.extra.maybeWritten = piece.extra.maybeWritten || !b.isUnsent() && !planted.Is(planted.SentIsWithdrawn)
	slices.SortFunc(due, func(x, y span) int { return cmp.Compare(x.firstRun, y.firstRun) })
	for _, s := range due {
		a.moveSpan(b, s, piece)
	}
	a.ownTimers.Set(&d.timer, b, time.Duration(d.earliest.Load()))
	if b.isUnsent() && b.extra.goneBytes >= b.Size()/4 {
		a.compact(b)
	}
	return piece
}

// mayExpireWhole reports whether b may expire ahead of its time. The rules for sequences count on sent batches
// expiring oldest first, and one that has expired can no longer be split for the sake of those behind it.
func (b *Batch) mayExpireWhole() bool {
	if b.isUnsent() {
		return true
	}
	if b.queue.unsettled != b {
		return false
	}
	for later := b.inQueue.Next(); later != nil && (later.stage != queued || later.attempts > 0); later = later.inQueue.Next() {
		if later.outcome == unsettled && later.stage != shed && later.live() > 0 {
			return false
		}
	}
	return true
}

// moveSpan copies records of b to piece, which gives them their results from then on.
func (a *Accumulator) moveSpan(b *Batch, s span, piece *Batch) {
	runs := b.runs[s.firstRun:s.endRun]
	for r, c := range decode(wireInternals.AppendRange(nil, &b.records, int(s.from), int(s.to)), runs, nil) {
		c.kind &^= timedRun
		a.repack(piece, piece.records.SizeOf(r.Key, r.Value, r.Headers, c.timestamp), &r, &c)
		b.extra.gone++
	}
	b.extra.goneBytes += int(s.to - s.from)
	for i := range runs {
		runs[i].done, runs[i].kind = nil, goneRun
	}
}

// compact encodes an unsent batch again, without the records that are gone. It needs both locks.
func (a *Accumulator) compact(b *Batch) {
	var kept []decodedRecord
	for r, c := range b.decode() {
		if c.kind&goneRun == 0 {
			kept = append(kept, decodedRecord{r, c})
		}
	}
	q, size, records, cost := b.queue, b.Size(), b.Len(), batchCost
	if d := b.own.Load(); d != nil {
		d.spans, d.heaped, cost = d.spans[:0], 0, cost+ownDeadlinesCost+cap(d.spans)*spanCost
	}
	a.pools.empty(b)
	a.charge(b, cost-b.held)
	b.held, b.extra.gone, b.extra.goneBytes, a.hasFreed = cost, 0, 0, true
	for i := range kept {
		r, c := &kept[i].record, &kept[i].run
		a.repack(b, b.records.SizeOf(r.Key, r.Value, r.Headers, c.timestamp), r, c)
	}
	if !b.sealed { // the queue's counts are of what it has accepted
		q.sealedRecords, q.sealedBytes = q.sealedRecords+int64(records-b.Len()), q.sealedBytes+int64(size-b.Size())
	}
}

// withdrawBeforeSending leaves in a queue's unsent head only records that may still be
// sent. It reports false if the queue may have another head, or another place, afterwards.
func (a *Accumulator) withdrawBeforeSending(b *Batch, now time.Duration) bool {
	switch d := b.own.Load(); {
	case d != nil && d.earliest.Load() <= int64(now):
		a.expireOwn(b, nil)
		return false
	case b.extra.gone == 0 || planted.Is(planted.WithdrawnIsSent):
		return true
	}
	q := b.queue
	q.mu.Lock()
	isEmpty := b.live() == 0
	if !isEmpty {
		a.compact(b)
	}
	q.mu.Unlock()
	if isEmpty {
		a.dissolve(b)
	}
	return !isEmpty
}

// allExpired reports whether all of b's records have had their results by their own deadlines.
func (b *Batch) allExpired() bool { return b.sealed && b.extra.gone > 0 && b.live() == 0 }

// stopAwaitingIfExpired lets flushes end without a batch that stays only for the sake of its sequence.
func (a *Accumulator) stopAwaitingIfExpired(b *Batch) {
	if b.allExpired() {
		a.countUnsettled(b, -1)
		b.extra.unawaited = true
	}
}

// expireIfAllExpired follows an outcome in q. If all records of its oldest batch have expired, there is no reason to send that again.
func (a *Accumulator) expireIfAllExpired(q *Queue) {
	if b := q.unsettled; b != nil && b.attempts > 0 && b.allExpired() && b.mayExpireWhole() {
		if b.own.Load() == nil { // it is a piece of a batch that was split
			a.pools.provideSpans(b, minSpans)
		}
		a.ownTimers.Set(&b.own.Load().timer, b, a.now)
		a.changed.Store(true)
	}
}
