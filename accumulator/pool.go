package accumulator

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/weir/weir/internal/core/pool"
	"github.com/weir/weir/internal/core/prefetch"
)

// pools recycles what batches are made of. They are sync.Pools so that the
// collector takes back what an idle producer no longer uses, with no timer.
//
// Batches are freed on one core and used on another, which is slow in a sync.Pool. So
// they cross in chains, and a small one keeps its first chunk and its room for runs.
type pools struct {
	chunks       slicePool[byte]
	runs         slicePool[callbackRun]
	spans        slicePool[span]
	ownDeadlines sync.Pool
	batches      [sizeClasses]sync.Pool // of the first batches of chains
	_            [cacheLine]byte

	// The accumulator's lock guards the rest. The batches freed last wait before they
	// are used again, so that a caller's stale pointer to one is recognised.
	lastFreed [reuseDelay]*Batch
	freed     uint
	chains    [sizeClasses]chain // not yet put in a sync.Pool
}

type chain struct {
	first *Batch
	bytes int
}

const (
	// reuseDelay is small enough for those batches to stay in the processor's cache.
	reuseDelay = 16
	// chainSize bounds the bytes of one class that a core can keep to itself.
	chainSize = 16 << 10
)

// A sizeClass says what a batch keeps while it is in the pool.
type sizeClass uint8

// A batch of this class keeps nothing. The others keep a chunk of minChunk bytes, twice that, and so on.
const large sizeClass = 0

const sizeClasses = 6

// classFor returns the class of a batch whose first chunks have this size.
func classFor(size int) sizeClass {
	if class := bits.Len(uint(size / minChunk)); class < sizeClasses {
		return sizeClass(class)
	}
	return large
}

func (c sizeClass) chunk() int {
	if c == large {
		return 0
	}
	return minChunk << (c - 1)
}

// runs is enough for records of about 128 bytes, if no two share a run.
func (c sizeClass) runs() int { return max(c.chunk()/128, minRuns) }

// batch returns an empty batch, whose scheduling is left to [Accumulator.register]. It needs no lock.
func (p *pools) batch(class sizeClass) *Batch {
	b, ok := p.batches[class].Get().(*Batch)
	if !ok {
		b = &Batch{class: class}
	} else if rest := b.next; rest != nil {
		prefetch.ForWriting(uintptr(unsafe.Pointer(rest.next)), uintptr(unsafe.Pointer(unsafe.SliceData(wireInternals.Tail(&rest.records)))), uintptr(unsafe.Pointer(unsafe.SliceData(rest.runs))))
		p.batches[class].Put(rest)
	}
	var chunk []byte
	b.records.Reset(func(kept []byte) { chunk = kept })
	if class != large {
		if chunk == nil {
			chunk = p.chunks.get(class.chunk())
		}
		b.records.Grow(chunk)
	}
	if b.runs == nil {
		b.runs = b.firstRuns[:0]
	}
	b.next, b.kinds, b.hasCallbacks, b.hasSync = nil, 0, false, false
	return b
}

// provide gives b what it needs. The batch must be sealed, or its queue locked.
func (p *pools) provide(b *Batch, n *need) {
	for range n.fullChunks {
		b.records.Grow(p.chunks.get(maxChunk))
	}
	if n.lastChunk > 0 {
		b.records.Grow(p.chunks.get(n.lastChunk))
	}
	if old := b.runs; n.runs > cap(old) {
		b.runs = append(p.runs.get(n.runs), old...)
		p.putRuns(old)
	}
	if n.spans > 0 {
		p.provideSpans(b, n.spans)
	}
	b.held += n.bytes
}

// empty takes back the memory of b's records, so that it can be filled again.
func (p *pools) empty(b *Batch) {
	b.records.Reset(p.chunks.put)
	p.putRuns(b.runs)
	clear(b.firstRuns[:])
	b.class, b.runs = large, b.firstRuns[:0]
}

// recycle frees b's records, and leaves what describes it until it is used again.
func (p *pools) recycle(b *Batch) {
	// A batch that failed may have done so without its drainer's knowledge, and may yet
	// be handed to Fail. It is left to the collector, so that this is harmless.
	reused := b.extra.failure == nil
	var kept []byte
	wireInternals.Release(&b.records, func(chunk []byte) {
		if poisonFreedChunks {
			poison(chunk)
		}
		if reused && kept == nil && b.class != large {
			kept = chunk
		} else {
			p.chunks.put(chunk)
		}
	})
	if kept != nil {
		b.records.Grow(kept)
	}
	if reused && cap(b.runs) == b.class.runs() {
		clear(b.runs)
		b.runs = b.runs[:0]
	} else {
		p.putRuns(b.runs)
		b.runs = nil
	}
	if reused {
		slot := &p.lastFreed[p.freed%reuseDelay]
		if *slot != nil {
			p.addToChain(*slot)
		}
		*slot = b
		p.freed++
	}
}

func (p *pools) addToChain(b *Batch) {
	c := &p.chains[b.class]
	b.next, c.first = c.first, b
	if c.bytes += batchCost + b.class.chunk(); c.bytes >= chainSize {
		p.batches[b.class].Put(c.first)
		*c = chain{}
	}
}

// publish hands the unfinished chains to callers, and so to the collector.
func (p *pools) publish() {
	for class := range p.chains {
		if c := &p.chains[class]; c.first != nil {
			p.batches[class].Put(c.first)
			*c = chain{}
		}
	}
}

// poison makes a read of a freed chunk show, as garbage and as a data race.
func poison(chunk []byte) {
	chunk[0] = 0xdb
	for n := 1; n < len(chunk); n *= 2 {
		copy(chunk[n:], chunk[:n])
	}
}

func (p *pools) putRuns(runs []callbackRun) {
	clear(runs) // let go of the callbacks
	if cap(runs) > minRuns {
		p.runs.put(runs)
	}
}

// A slicePool holds slices whose capacities are powers of two. It stores only
// the pointer to each array, since putting a slice in a sync.Pool allocates.
type slicePool[T any] struct {
	small [smallClasses]sync.Pool // these are faster, and keep a slice for each core
	large [32 - smallClasses]pool.Pool[T]
}

const smallClasses = 10 // up to 512 elements

func (p *slicePool[T]) get(capacity int) []T {
	var array *T
	if class := bits.TrailingZeros(uint(capacity)); class < smallClasses {
		array, _ = p.small[class].Get().(*T)
	} else {
		array = p.large[class-smallClasses].Get()
	}
	if array == nil {
		return make([]T, 0, capacity)
	}
	return unsafe.Slice(array, capacity)[:0]
}

func (p *slicePool[T]) put(s []T) {
	if class := bits.TrailingZeros(uint(cap(s))); class < smallClasses {
		p.small[class].Put(unsafe.SliceData(s))
	} else {
		p.large[class-smallClasses].Put(unsafe.SliceData(s))
	}
}
