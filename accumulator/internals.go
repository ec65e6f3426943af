package accumulator

import (
	"time"

	"github.com/weir/weir/internal/core/spi/decl"
	"github.com/weir/weir/wire"
)

// wireInternals has no state, so a call of its methods is a direct one.
var wireInternals = wire.Internal(decl.Pass{})

// internals implements package spi, which lists its methods. Most of them stand
// beside the state that they use.
type internals struct{ *Accumulator }

// Internal serves weir's own packages only, and is outside the promise of compatibility.
func (a *Accumulator) Internal(decl.Pass) internals { return internals{a} } //nolint:revive // unexported, so that it is no part of the API

// AnyPartition adds that the caller could take the record to another partition. Its
// Waiter is then also woken when another destination has room.
func (internals) AnyPartition(opts AppendOptions) AppendOptions {
	opts.flags |= anyPartition
	return opts
}

// InOpenBatch adds that a record which the open batch cannot take is refused, with
// [decl.ErrNeedsBatch]. It lets a partitioner move on between batches.
func (internals) InOpenBatch(opts AppendOptions) AppendOptions {
	opts.flags |= inOpenBatch
	return opts
}

// LimitBatchSize lowers the size at which the queue's future batches are full.
func (internals) LimitBatchSize(q *Queue, size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.limit = int32(min(int(q.limit), size))
}

// HasHeld reports whether a topic has held a record since it was last forgotten.
func (a internals) HasHeld(topic string) bool {
	a.lock(anyTime)
	defer a.unlock()
	return a.topics[topic] != nil && a.topics[topic].hasHeld
}

// Load returns the queue's load.
func (a internals) Load(q *Queue, now time.Duration) decl.Load {
	a.lock(now)
	defer a.unlock()
	q.mu.Lock()
	defer q.mu.Unlock()
	load := decl.Load{Available: q.dest != &a.unrouted && !q.dest.path.Down, Appended: q.sealedBytes, Held: q.heldLocked(), Contended: int(q.contended)}
	s := a.sharesOf(q, 0)
	load.OverShare, load.Broker = a.free() > 0 && s.queue <= 0 || s.broker <= 0, q.dest.broker
	if q.filling != nil {
		load.Appended += int64(q.filling.Size())
	}
	if b := q.unsettled; b != nil {
		load.Lag = a.now - b.created
	}
	return load
}
