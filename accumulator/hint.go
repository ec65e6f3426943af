package accumulator

import (
	"unsafe"

	"github.com/weir/weir/internal/core/prefetch"
)

// hints say where a queue's next append will write. With many partitions each of those places
// misses the cache, and asking for them together overlaps the misses.
type hints struct{ record, run, deadlines, span hint }

// A hint is an address in cache lines from its queue, so that all four fit beside the queue's
// lock. It is only prefetched, so one that is stale or does not fit does no harm.
type hint int32

func (q *Queue) hintAt(address uintptr) hint {
	return hint(int(address-uintptr(unsafe.Pointer(q))) >> 6)
}

func (q *Queue) addressOf(h hint) uintptr { return uintptr(unsafe.Pointer(q)) + uintptr(h)<<6 }

// prefetch asks for what a record of this kind will need of b, the batch that is filling.
func (q *Queue) prefetch(b *Batch, kind runKind) {
	batch, record, run := uintptr(unsafe.Pointer(b)), q.addressOf(q.next.record), q.addressOf(q.next.run)
	if kind&timedRun == 0 {
		prefetch.ForWriting(batch, record, run)
		return
	}
	prefetch.ForWriting(q.addressOf(q.next.deadlines), batch, run)
	prefetch.ForWriting(q.addressOf(q.next.span), record, run)
}

// hint follows the append of a record of this size. It also starts to fetch the memory of the
// next ones now, from the core that sent it last, which takes longer than an append.
func (q *Queue) hint(b *Batch, last *callbackRun, size int) {
	tail := wireInternals.Tail(&b.records)
	record, run := uintptr(unsafe.Pointer(unsafe.SliceData(tail)))+uintptr(len(tail)), uintptr(unsafe.Pointer(last))
	q.next.record, q.next.run = q.hintAt(record), q.hintAt(run)
	room := cap(tail) - len(tail)
	if room > 4*cacheLine {
		prefetch.ForWriting(run, record+cacheLine, run)
	}
	if size > 6*cacheLine && size < maxChunk/8 { // the next one's memory was asked for last time
		for ahead := size; ahead < min(2*size, room); ahead += 7 * cacheLine {
			at := record + uintptr(ahead)
			prefetch.ForWriting(at, at+2*cacheLine, at+6*cacheLine)
		}
	}
	if last.kind&timedRun != 0 {
		d := b.own.Load()
		q.next.deadlines = q.hintAt(uintptr(unsafe.Pointer(d)))
		q.next.span = q.hintAt(uintptr(unsafe.Pointer(unsafe.SliceData(d.spans))) + uintptr(len(d.spans)*spanCost))
	}
}
