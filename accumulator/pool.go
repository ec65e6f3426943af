package accumulator

import (
	"math/bits"
	"sync"
	"unsafe"
)

// pools recycles what batches are made of. They are sync.Pools so that the
// collector takes back what an idle producer no longer uses, with no timer.
type pools struct {
	chunks   slicePool[byte]
	receipts slicePool[receipt]
	batches  sync.Pool
}

func (p *pools) batch() *Batch {
	if b, ok := p.batches.Get().(*Batch); ok {
		return b
	}
	return new(Batch)
}

func (p *pools) recycle(b *Batch) {
	b.records.Reset(p.putChunk)
	p.putReceipts(b.receipts)
	b.receipts = nil
	// A batch that failed was settled behind its drainer's back, and may yet be
	// handed to Fail. Its shell goes to the collector so that this is harmless.
	if b.failure == nil {
		*b = Batch{records: b.records}
		p.batches.Put(b)
	}
}

func (p *pools) putChunk(chunk []byte) {
	if poisonFreedChunks {
		poison(chunk)
	}
	p.chunks.put(chunk)
}

// poison makes a read of a freed chunk show, as garbage and as a data race.
func poison(chunk []byte) {
	chunk[0] = 0xdb
	for n := 1; n < len(chunk); n *= 2 {
		copy(chunk[n:], chunk[:n])
	}
}

func (p *pools) putReceipts(receipts []receipt) {
	clear(receipts) // let go of the callbacks
	if cap(receipts) > minReceipts {
		p.receipts.put(receipts)
	}
}

// A slicePool holds slices whose capacities are powers of two. It stores only
// the pointer to each array, since putting a slice in a sync.Pool allocates.
type slicePool[T any] [32]sync.Pool

func (p *slicePool[T]) get(capacity int) []T {
	if array, ok := p[bits.TrailingZeros(uint(capacity))].Get().(*T); ok {
		return unsafe.Slice(array, capacity)[:0]
	}
	return make([]T, 0, capacity)
}

func (p *slicePool[T]) put(s []T) {
	p[bits.TrailingZeros(uint(cap(s)))].Put(unsafe.SliceData(s))
}
