package accumulator

import (
	"time"
	"unsafe"

	"github.com/weir/weir/wire"
)

// DropInvalidRecords fails those records of a drained, unwritten batch for whose
// index bad is true, as [Accumulator.Fail] would. It returns the others as one
// drained batch with the same deadline, or nil if there are none or the batch has expired.
//
// Callbacks keep their order: that of a failed record is deferred until those of the good
// ones before it have run.
func (a internals) DropInvalidRecords(now time.Duration, b *Batch, bad func(index int) bool, failure DeliveryError) *Batch {
	a.lock(now)
	defer a.unlock()
	if a.dropIfSettled(b) {
		return nil
	}
	b.bookTime(a.now)
	var invalid, good []decodedRecord
	order, last := &callbackOrder{acc: a.Accumulator, waiting: map[int]deferredCallback{}}, b.Len()-1
	for last >= 0 && !bad(last) {
		last--
	}
	for r, c := range b.decode() {
		index := len(invalid) + len(good)
		if index <= last && c.hasOrderedCallback() {
			c.done = order.add(c.done, bad(index))
		}
		if bad(index) {
			invalid = append(invalid, decodedRecord{r, c})
		} else {
			good = append(good, decodedRecord{r, c})
		}
	}
	failed, rest := a.pack(b, invalid), a.pack(b, good)
	if rest != nil {
		rest.extra.defersFailures = true
		a.stopAwaitingIfExpired(rest)
		a.provide(rest, &need{bytes: len(order.hasResult) + len(invalid)*int(unsafe.Sizeof(deferredCallback{}))})
	}
	a.dissolve(b)
	if failed != nil {
		a.finish(failed)
		a.fail(failed, failure)
	}
	return rest
}

type decodedRecord struct {
	record wire.Record
	run    recordInfo
}

func (a *Accumulator) pack(source *Batch, records []decodedRecord) *Batch {
	if len(records) == 0 {
		return nil
	}
	piece := a.newPiece(source, 0)
	for i := range records {
		r, c := &records[i].record, &records[i].run
		a.repack(piece, piece.records.SizeOf(r.Key, r.Value, r.Headers, c.timestamp), r, c)
	}
	return piece
}

// hasOrderedCallback reports whether the run has a callback that must follow those of earlier records.
func (c *callbackRun) hasOrderedCallback() bool { return c.done != nil && !c.isSync() }

// A deferredCallback is a callback with its result.
type deferredCallback struct {
	done   func(Result)
	result Result
}

// A callbackOrder merges the callbacks of a batch's invalid records with those of its good
// ones, which are in another batch by then. Only callbacks touch it, and they never overlap.
type callbackOrder struct {
	acc       *Accumulator
	hasResult []bool                   // for each callback, in the order of the records
	waiting   map[int]deferredCallback // those of invalid records, by their index in hasResult
	next      int                      // the first without a result
}

// add returns the callback to use in place of done. With waits, which is for an invalid record,
// done is deferred until all earlier records have their results. A good record's done is never
// deferred: if the record is purged or reaches its own deadline, its result must come at once.
func (o *callbackOrder) add(done func(Result), waits bool) func(Result) {
	turn := len(o.hasResult)
	o.hasResult = append(o.hasResult, false)
	return func(result Result) {
		var due []deferredCallback
		if o.hasResult[turn] = true; waits {
			o.waiting[turn] = deferredCallback{done, result}
		} else {
			due = append(due, deferredCallback{done, result})
		}
		for ; o.next < len(o.hasResult) && o.hasResult[o.next]; o.next++ {
			if waiter, ok := o.waiting[o.next]; ok {
				due = append(due, waiter)
			}
		}
		o.acc.deferred = append(due, o.acc.deferred...)
		o.acc.runDeferred()
	}
}

// runDeferred takes each callback off the list first, so that it can go on after one that does not return.
func (a *Accumulator) runDeferred() {
	for len(a.deferred) > 0 {
		next := a.deferred[0]
		a.deferred[0], a.deferred = deferredCallback{}, a.deferred[1:]
		next.done(next.result)
	}
}
