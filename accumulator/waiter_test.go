package accumulator_test

import (
	"testing"

	"github.com/weir/weir/accumulator"
)

// waitingOn fills the buffer through a partition, and returns a waiter that was refused.
func (r *rig) waitingOn(partition int32, wake func()) *accumulator.Waiter {
	w := &accumulator.Waiter{Wake: wake}
	for {
		if r.offer(r.record(partition, 1000), accumulator.AppendOptions{Waiter: w}) != nil {
			return w
		}
	}
}

func TestAWaiterEndsOnlyWhereItWaits(t *testing.T) {
	r, other := newRig(t, func(c *accumulator.Config) { c.BufferMemory = 1 << 20 }), newRig(t, nil)
	w := r.waitingOn(0, func() {})
	other.wantMisuse("another accumulator", func() { other.EndWait(w) })
	other.wantMisuse("another accumulator", func() {
		_ = other.AppendWith(0, 0, new(other.record(0, 1)), accumulator.AppendOptions{Waiter: w})
	})
	r.EndWait(w)
	r.EndWait(w)
	wantEqual(t, "waiters", r.Stats().Waiters, 0)
}

func TestRoutingManyPartitionsWakesAWaiterOnce(t *testing.T) {
	r, woken := newRig(t, func(c *accumulator.Config) { c.BufferMemory = 1 << 20 }), 0
	defer r.EndWait(r.waitingOn(10, func() { woken++ }))
	for partition := range int32(1000) {
		r.route(0, 10+partition)
	}
	wantEqual(t, "wake-ups", woken, 1)
}

func TestATopicsFirstRecordIsWokenThoughAnotherTopicIsStuck(t *testing.T) {
	r, woken := newRig(t, smallBuffer), false
	r.EndWait(r.waitingOn(10, func() {})) // it has no destination
	r.EndWait(r.waitingOn(0, func() {}))
	w := &accumulator.Waiter{Wake: func() { woken = true }}
	defer r.EndWait(w)
	first := accumulator.Record{Topic: "new", Value: make([]byte, 10_000)}
	wantErrorIs(t, r.offer(first, accumulator.AppendOptions{Waiter: w}), accumulator.ErrBufferFull)
	for batches := r.drain(0); len(batches) > 0; batches = r.drain(0) {
		r.ack(batches[0], 0)
	}
	r.deliver()
	wantEqual(t, "woken", woken, true)
	r.must(r.offer(first, accumulator.AppendOptions{Waiter: w}))
}

func TestARecordThatNeedsTheWholeBufferIsNotOvertakenByAnotherBroker(t *testing.T) {
	r := newRig(t, smallBuffer)
	r.route(1, 1)
	r.add(1, 10)
	w := &accumulator.Waiter{Wake: func() {}}
	defer r.EndWait(w)
	wantErrorIs(t, r.offer(r.record(0, 1_040_000), accumulator.AppendOptions{Waiter: w}), accumulator.ErrBufferFull)
	wantErrorIs(t, r.offer(r.record(1, 1000), accumulator.AppendOptions{}), accumulator.ErrBufferFull)
	r.ack(r.drain(1)[0], 0)
	r.deliver()
	r.must(r.offer(r.record(0, 1_040_000), accumulator.AppendOptions{Waiter: w}))
}

func TestMemoryIsReservedForAWaiterThatCameWhileTheBufferWasOverdrawn(t *testing.T) {
	r := newRig(t, smallBuffer)
	r.route(1, 1)
	whole := r.Config().BufferMemory - 200
	r.add(1, whole)
	if r.held() < r.Config().BufferMemory {
		t.Fatalf("%d bytes do not overdraw the buffer", r.held())
	}
	r.topic = "other"
	r.route(0, 0)
	w := &accumulator.Waiter{Wake: func() {}}
	defer r.EndWait(w)
	small := r.record(0, 10)
	wantErrorIs(t, r.offer(small, accumulator.AppendOptions{Waiter: w}), accumulator.ErrBufferFull)
	r.ack(r.drain(1)[0], 0)
	r.deliver()
	r.topic = "t"
	wantErrorIs(t, r.offer(r.record(1, whole), accumulator.AppendOptions{}), accumulator.ErrBufferFull)
	r.must(r.offer(small, accumulator.AppendOptions{Waiter: w}))
}

func TestALargeRecordDoesNotTakeTheShareThatAWaiterWasWokenFor(t *testing.T) {
	for freed := 2; freed <= 16; freed++ {
		r, woken := newRig(t, smallBuffer), false
		r.add(1, 10)
		w := r.waitingOn(0, func() { woken = true })
		for range freed {
			for _, b := range r.drain(0) {
				r.ack(b, 0)
			}
		}
		r.deliver()
		wantEqual(t, "woken", woken, true)
		_ = r.offer(r.record(0, 100<<10), accumulator.AppendOptions{}) // it may pass if there is room for both
		r.must(r.offer(r.record(0, 1000), accumulator.AppendOptions{Waiter: w}))
		r.EndWait(w)
	}
}
