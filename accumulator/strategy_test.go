package accumulator_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/accumulator"
)

type strategyFunc func(accumulator.BatchInfo, accumulator.Path) time.Duration

func (f strategyFunc) Wait(batch accumulator.BatchInfo, path accumulator.Path) time.Duration {
	return f(batch, path)
}

func TestFixedTakesThePlaceOfLinger(t *testing.T) {
	r := newRig(t, func(c *accumulator.Config) { c.Strategy = accumulator.Fixed(40 * ms) })
	r.add(0, 10)
	r.at(40*ms - 1).wantDrain()
	r.at(40 * ms).wantDrain("p0 [1] linger")
}

func TestAStrategyIsAskedPerBatchAndNotPerRecord(t *testing.T) {
	var asked []accumulator.BatchInfo
	untilThirty := strategyFunc(func(b accumulator.BatchInfo, _ accumulator.Path) time.Duration {
		asked = append(asked, b)
		if b.Records < 30 {
			return 10 * ms
		}
		return 0
	})
	r := newRig(t, func(c *accumulator.Config) { c.Strategy, c.DeliveryTimeout = untilThirty, time.Second })
	twenty := slices.Repeat([]int{10}, 20)
	r.at(ms).add(2, twenty...)
	r.at(11 * ms).wantDrain()
	r.add(2, twenty...)
	r.wantWake(21 * ms)
	wantEqual(t, "batches at the end of the second wait", len(r.at(21*ms).drain(0)), 1)

	want := []accumulator.BatchInfo{
		{Topic: "t", Partition: 2, Records: 1, Size: 61 + 17, Age: 0, TimeLeft: 1000 * ms},
		{Topic: "t", Partition: 2, Records: 20, Size: 61 + 20*17, Age: 10 * ms, Quiet: 10 * ms, TimeLeft: 990 * ms},
		{Topic: "t", Partition: 2, Records: 40, Size: 61 + 40*17, Age: 20 * ms, Quiet: 10 * ms, TimeLeft: 980 * ms},
	}
	if !slices.Equal(asked, want) {
		t.Errorf("asked about\n%+v, want\n%+v", asked, want)
	}
}

func TestAStrategyIsAskedAgainWhenThePathChanges(t *testing.T) {
	whenIdle := strategyFunc(func(_ accumulator.BatchInfo, p accumulator.Path) time.Duration {
		return time.Duration(p.InFlight) * time.Second
	})
	r := newRig(t, func(c *accumulator.Config) { c.Strategy, c.RideAlong = whenIdle, false })
	r.add(0, 10)
	r.wantDrain("p0 [1] linger")

	r.SetPath(r.now, 0, accumulator.Path{InFlight: 2})
	r.add(0, 10)
	r.add(1, 10)
	r.SetPath(r.now, 0, accumulator.Path{InFlight: 1})
	r.SetPath(r.now, 7, accumulator.Path{})
	r.wantDrain()
	r.wantWake(time.Second)

	r.SetPath(r.now, 0, accumulator.Path{})
	r.wantDrain("p0 [2] linger", "p1 [3] linger")
}

func TestNoStrategyCanHoldABatchForEver(t *testing.T) {
	stubborn := func(c *accumulator.Config) {
		c.Strategy = strategyFunc(func(accumulator.BatchInfo, accumulator.Path) time.Duration { return math.MaxInt64 })
		c.DeliveryTimeout, c.BatchSize, c.BufferMemory = time.Second, 500, 5000
	}
	for reason, push := range map[string]func(*rig){
		"size":  func(r *rig) { r.add(0, 400) },
		"flush": func(r *rig) { r.beginFlush(false) },
		"memory": func(r *rig) {
			wantErrorIs(r.t, r.offer(r.record(1, 4900), accumulator.AppendOptions{}), accumulator.ErrBufferFull)
		},
		"linger": func(r *rig) { r.at(500*ms - 1).wantDrain(); r.at(500 * ms) }, // half the timeout
	} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t, stubborn)
			r.add(0, 100)
			r.wantDrain()
			push(r)
			r.wantDrain("p0 [1] " + reason)
		})
	}
}

// Eager waits for the path to change, and an idle one never does.
func TestAStrategyIsAskedAgainWhenABatchComesToAnotherPath(t *testing.T) {
	r := newRig(t, func(c *accumulator.Config) { c.Strategy = accumulator.Eager{} })
	r.SetPath(r.now, 0, accumulator.Path{InFlight: 1})
	r.add(0, 10)
	r.add(1, 10)
	r.at(ms).route(1, 0)
	r.wantDrainOf(1, "p0 [1] linger")

	r.queue(1).SetGate(r.now, accumulator.GateShut)
	r.SetPath(r.now, 0, accumulator.Path{})
	r.queue(1).SetGate(r.now, accumulator.GateOpen)
	r.wantDrain("p1 [2] linger")
}

func TestNoStrategyCanHoldABatchUntilLegacyExpiry(t *testing.T) {
	r := newRig(t, func(c *accumulator.Config) {
		c.Strategy, c.Linger, c.ExpiryPolicy, c.RequestTimeout = accumulator.Fixed(2*time.Second), 0, accumulator.PolicyLegacy, time.Second
	})
	r.add(0, 10)
	r.at(500*ms - 1).wantDrain()
	r.at(500 * ms).wantDrain("p0 [1] linger")
}

func TestNoStrategyCanMakeTheDriverSpin(t *testing.T) {
	r := newRig(t, func(c *accumulator.Config) {
		c.Strategy = strategyFunc(func(accumulator.BatchInfo, accumulator.Path) time.Duration { return 1 })
	})
	r.add(0, 10)
	for wakes := 0; len(r.Ready(r.now, nil)) == 0; wakes++ {
		if wakes == 25_000 {
			t.Fatalf("%d wakes in %v", wakes, r.now)
		}
		at, _ := r.NextWake()
		r.at(at)
	}
	wantEqual(t, "the time at which it is ready", r.now, time.Minute)
}
