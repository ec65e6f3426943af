package accumulator_test

import (
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/accumulator"
)

// A pump is the least that a producer does: it allocates nothing of its own,
// and acknowledges whatever it drains.
type pump struct {
	*accumulator.Accumulator
	tb      testing.TB
	now     time.Duration
	queues  []*accumulator.Queue
	ready   []int32
	batches []*accumulator.Batch
}

// newPump spreads the partitions over three destinations, with memory to spare.
func newPump(tb testing.TB, partitions int, edit func(*accumulator.Config)) *pump {
	tb.Helper()
	p := &pump{tb: tb, Accumulator: newAccumulator(tb, func(c *accumulator.Config) {
		if c.BufferMemory = math.MaxInt; edit != nil {
			edit(c)
		}
	})}
	for i := range int32(partitions) {
		p.queues = append(p.queues, p.Queue("t", i))
		p.queues[i].Route(0, i%3)
	}
	return p
}

func ignore(accumulator.Result) {}

func (p *pump) append(partition int, r *accumulator.Record) {
	q, timestamp := p.queues[partition], p.now.Milliseconds()
	if q.TryAppend(p.now, timestamp, r, ignore) {
		return
	}
	if err := q.Append(p.now, timestamp, r, accumulator.AppendOptions{Done: ignore}); err != nil {
		p.tb.Error(err)
	}
}

// turn lets time pass, and runs the driving loop until nothing is ready.
func (p *pump) turn(elapsed time.Duration) {
	p.now += elapsed
	p.Expire(p.now, nil)
	for p.ready = p.Ready(p.now, p.ready[:0]); len(p.ready) > 0; p.ready = p.Ready(p.now, p.ready[:0]) {
		for _, destination := range p.ready {
			p.batches = p.Drain(p.now, destination, p.batches[:0])
			for _, b := range p.batches {
				p.Ack(p.now, b, 0, -1)
			}
		}
	}
	for p.RunCallbacks() {
	}
	p.NextWake()
}

// stream appends a record to each partition in turn, for one linger after another.
func stream(b *testing.B, partitions, perLinger int, r *accumulator.Record) {
	b.Helper()
	p := newPump(b, partitions, nil)
	b.ReportAllocs()
	for i := 1; b.Loop(); i++ {
		p.append(i%partitions, r)
		if i%perLinger == 0 {
			p.turn(5 * ms)
		}
	}
}

// The time per record, with its share of the drain and its callback.
func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{10, 100, 1000, 100_000} {
		b.Run(fmt.Sprint("value=", size), func(b *testing.B) {
			b.SetBytes(int64(size))
			stream(b, 1, 1<<20/size, &accumulator.Record{Value: make([]byte, size)})
		})
	}
	b.Run("key and headers", func(b *testing.B) {
		headers := []accumulator.Header{{Key: "trace-id", Value: make([]byte, 16)}, {Key: "source", Value: []byte("bench")}}
		stream(b, 1, 10_000, &accumulator.Record{Key: make([]byte, 16), Value: make([]byte, 100), Headers: headers})
	})
}

func BenchmarkAppendInParallel(b *testing.B) {
	for _, partitions := range []int{1, 64} {
		b.Run(fmt.Sprint("partitions=", partitions), func(b *testing.B) {
			shared := newPump(b, partitions, nil)
			var clock atomic.Int64
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				p, r := *shared, accumulator.Record{Value: make([]byte, 100)}
				for i := 1; pb.Next(); i++ {
					p.append(i%partitions, &r)
					if i%10_000 == 0 {
						p.turn(time.Duration(clock.Add(int64(5*ms))) - p.now)
					}
				}
			})
		})
	}
}

// The time per drain of a batch from each partition. Retry puts them back.
func BenchmarkDrain(b *testing.B) {
	for _, partitions := range []int{1, 10, 1000} {
		b.Run(fmt.Sprint("partitions=", partitions), func(b *testing.B) {
			p := newPump(b, partitions, onePerBatch)
			for i, q := range p.queues {
				q.Route(0, 0)
				p.append(i, &accumulator.Record{})
			}
			b.ReportAllocs()
			for b.Loop() {
				if p.batches = p.Drain(0, 0, p.batches[:0]); len(p.batches) != partitions {
					b.Fatalf("drained %d batches", len(p.batches))
				}
				for _, batch := range p.batches {
					p.Retry(0, batch, refused, 0)
				}
			}
		})
	}
}

// The time to fill a batch, expire it and report its records.
func BenchmarkExpire(b *testing.B) {
	for _, policy := range policies {
		for _, records := range []int{1, 1000} {
			b.Run(fmt.Sprint(policy, "/records=", records), func(b *testing.B) {
				p := newPump(b, 1, func(c *accumulator.Config) { c.ExpiryPolicy, c.DeliveryTimeout, c.RequestTimeout = policy, 20*ms, ms })
				r := accumulator.Record{Value: make([]byte, 100)}
				b.ReportAllocs()
				for b.Loop() {
					for range records {
						p.append(0, &r)
					}
					p.turn(20 * ms)
				}
				if s := p.Stats(); s.Delivered > 0 || s.Failed == 0 {
					b.Fatalf("not everything expired: %+v", s)
				}
			})
		}
	}
}

// The growth benchmarks do the same work at every size, so each should stay
// flat but for cache misses.
func atEachSize(b *testing.B, run func(b *testing.B, partitions int)) {
	b.Helper()
	for partitions := 10; partitions <= 100_000; partitions *= 10 {
		b.Run(fmt.Sprint("partitions=", partitions), func(b *testing.B) { run(b, partitions) })
	}
}

// The time per record, at ten records to a batch.
func BenchmarkGrowthOfARecord(b *testing.B) {
	atEachSize(b, func(b *testing.B, partitions int) {
		b.Helper()
		stream(b, partitions, 10*partitions, &accumulator.Record{Value: make([]byte, 100)})
	})
}

// staggered gives every partition a batch, one microsecond apart, that is due
// after as many microseconds. Each step ends the oldest, and starts it anew.
func staggered(b *testing.B, p *pump, ended func(accumulator.Stats) int64) {
	b.Helper()
	r := accumulator.Record{Value: make([]byte, 100)}
	for i := range p.queues {
		p.turn(time.Microsecond)
		p.append(i, &r)
	}
	b.ReportAllocs()
	steps := 0
	for ; b.Loop(); steps++ {
		p.turn(time.Microsecond)
		p.append(steps%len(p.queues), &r)
	}
	if got := ended(p.Stats()); got != int64(steps) {
		b.Fatalf("%d steps ended %d batches", steps, got)
	}
}

// The time for one linger to end while all other partitions linger on.
func BenchmarkGrowthOfATimerEvent(b *testing.B) {
	atEachSize(b, func(b *testing.B, partitions int) {
		b.Helper()
		p := newPump(b, partitions, func(c *accumulator.Config) { c.Linger, c.RideAlong = time.Duration(partitions)*time.Microsecond, false })
		staggered(b, p, func(s accumulator.Stats) int64 { return s.Delivered })
	})
}

// The time for one batch to expire while all other partitions keep theirs.
func BenchmarkGrowthOfAnExpiry(b *testing.B) {
	atEachSize(b, func(b *testing.B, partitions int) {
		b.Helper()
		p := newPump(b, partitions, func(c *accumulator.Config) {
			c.Linger, c.DeliveryTimeout = 0, time.Duration(partitions)*time.Microsecond
		})
		for _, q := range p.queues {
			q.SetGate(0, accumulator.GateShut)
		}
		staggered(b, p, func(s accumulator.Stats) int64 { return s.Failed })
	})
}

// The time to append and withdraw one record, behind others that stay in its partition.
func BenchmarkGrowthOfAWithdrawal(b *testing.B) {
	for queued := 10; queued <= 100_000; queued *= 10 {
		b.Run(fmt.Sprint("queued=", queued), func(b *testing.B) {
			cfg, start := accumulator.DefaultConfig(), time.Now()
			cfg.DeliveryTimeout = 24 * time.Hour
			acc, err := accumulator.New(cfg, start)
			if err != nil {
				b.Fatal(err)
			}
			now, r := time.Duration(0), accumulator.Record{Topic: "t", Partition: accumulator.To(0), Value: make([]byte, 100)}
			withdrawn, steps := 0, 0
			done := func(accumulator.Result) { withdrawn++ }
			offer := func() {
				if err := acc.Append(now, r, done); err != nil {
					b.Fatal(err)
				}
			}
			for range queued {
				offer()
			}
			for ; b.Loop(); steps++ {
				r.Deadline = start.Add(now + time.Microsecond)
				offer()
				now += time.Microsecond
				acc.Expire(now, nil)
				acc.RunCallbacks()
			}
			if withdrawn != steps {
				b.Fatalf("%d steps withdrew %d records", steps, withdrawn)
			}
		})
	}
}

// The time for Purge to withdraw one batch, behind a sent one whose records have reached their own deadlines.
func BenchmarkGrowthOfAPurge(b *testing.B) {
	for _, queued := range []int{100, 20_000} {
		b.Run(fmt.Sprint("queued=", queued), func(b *testing.B) {
			acc := newAccumulator(b, onePerBatch)
			acc.Queue("t", 0).Route(0, 0)
			offer := func(now time.Duration, deadline time.Time) {
				r := accumulator.Record{Topic: "t", Partition: accumulator.To(0), Deadline: deadline}
				if err := acc.Append(now, r, func(accumulator.Result) {}); err != nil {
					b.Fatal(err)
				}
			}
			for _, deadline := range []time.Time{start.Add(time.Second), {}} {
				offer(0, deadline)
				acc.Drain(0, 0, nil)
			}
			acc.Expire(time.Second, nil)
			purged := 0
			for b.Loop() {
				for range queued {
					offer(time.Second, time.Time{})
				}
				purged += acc.Purge(time.Second)
				for acc.RunCallbacks() {
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(purged), "ns/batch")
		})
	}
}
