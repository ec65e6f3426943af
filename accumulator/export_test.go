package accumulator

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"
)

// AuditPools empties the pools, and reports anything that was in them twice.
func (a *Accumulator) AuditPools() error {
	batches := slices.DeleteFunc(slices.Clone(a.pools.lastFreed[:]), func(b *Batch) bool { return b == nil })
	for class := range a.pools.batches {
		for _, b := range drainPool[Batch](&a.pools.batches[class], nil) {
			for ; b != nil && !slices.Contains(batches[max(len(batches)-100, 0):], b); b = b.next {
				batches = append(batches, b)
			}
			if b != nil {
				return errors.New("a batch is in a chain twice")
			}
		}
	}
	var chunks []*byte
	for _, b := range batches {
		if b.class != large {
			chunks = append(chunks, unsafe.SliceData(wireInternals.Tail(&b.records)))
		}
	}
	if noExtra != (extra{}) {
		return fmt.Errorf("the extra that all batches share was written to: %+v", noExtra)
	}
	return errors.Join(distinct(batches), a.pools.chunks.audit(chunks), a.pools.runs.audit(nil))
}

// audit also checks the pool against all, which are elsewhere.
func (p *slicePool[T]) audit(all []*T) error {
	for i := range p.small {
		all = drainPool(&p.small[i], all)
	}
	for i := range p.large {
		for array := p.large[i].Get(); array != nil; array = p.large[i].Get() {
			all = append(all, array)
		}
	}
	return distinct(all)
}

func drainPool[T any](pool *sync.Pool, out []*T) []*T {
	for x := pool.Get(); x != nil; x = pool.Get() {
		out = append(out, x.(*T))
	}
	return out
}

func distinct[T any](all []*T) error {
	seen := make(map[*T]bool)
	for _, pointer := range all {
		if seen[pointer] {
			return fmt.Errorf("a %T was returned to its pool twice", pointer)
		}
		seen[pointer] = true
	}
	return nil
}

// Topics returns the number of topics that the accumulator remembers.
func (a *Accumulator) Topics() int { return len(a.topics) }

// QueueSize is the size of a Queue.
const QueueSize = unsafe.Sizeof(Queue{})

// ReuseDelay is how many batches are freed after one before that is used again.
const ReuseDelay = reuseDelay

// BatchSize is the size of a Batch.
const BatchSize = unsafe.Sizeof(Batch{})

// WhileLocked calls f under the accumulator's lock.
func (a *Accumulator) WhileLocked(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
}
