package stress

import (
	"context"
	"log/slog"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/weirtest"
)

const (
	brokers    = 3
	partitions = 4
	callers    = 12
	callsEach  = 100
	minRounds  = 9
)

var topics = []string{"orders", "payments"}

// Under the race detector freed chunks are poisoned, so a late read also shows in the log.
func TestStormOfCallsAndCutsKeepsTheContract(t *testing.T) {
	var total totals
	eachSeed(t, minRounds, onSockets, func(t *testing.T, seed uint64) {
		t.Helper()
		total.add(newRound(t, seed, onSockets, plain).run())
	})
	t.Logf("%+v", total)
	if total.rounds >= minRounds && min(total.delivered, total.failed, total.retries, total.cuts, total.nested, total.misbehaviours) == 0 {
		t.Error("the storm was too mild to show anything")
	}
}

// Only in virtual time can Verify demand that each result comes by its deadline.
func TestStormInVirtualTimeKeepsEveryDeadline(t *testing.T) {
	var total totals
	eachSeed(t, rounds(12), chosenClock(), func(t *testing.T, seed uint64) {
		t.Helper()
		total.add(newRound(t, seed, chosenClock(), plain).run())
	})
	t.Logf("%+v", total)
	if total.rounds >= 12 && min(total.delivered, total.failed, total.retries, total.cuts, total.nested) == 0 {
		t.Error("the storm was too mild to show anything")
	}
}

type totals struct {
	rounds                                                  int
	delivered, failed, retries, cuts, nested, misbehaviours int64
}

func (t *totals) add(o totals) {
	*t = totals{
		t.rounds + o.rounds, t.delivered + o.delivered, t.failed + o.failed, t.retries + o.retries,
		t.cuts + o.cuts, t.nested + o.nested, t.misbehaviours + o.misbehaviours,
	}
}

// A round is the life of one producer.
type round struct {
	t        *testing.T
	seed     uint64
	clock    clock
	cluster  *weirtest.Cluster
	producer *weirtest.Producer
	scissors scissors
	mischief mischief
	history  *history // nil without transactions

	closeAt   atomic.Int64 // the call from which on callers and callbacks may close the producer
	impatient bool         // deadlines are short, so records that can only expire do not hold the round up
	calls     atomic.Int64
	numbers   atomic.Int64
	finished  atomic.Bool  // a Close outside a callback has returned
	owed      atomic.Int64 // callbacks, for the records that were accepted

	// These belong to the callbacks. They have no lock, so that the race
	// detector sees any two that overlap.
	inCallback caller
	nested     int64
}

// The streams of a seed.
const (
	settingsStream = iota
	faultStream
	cutStream
	callbackStream
	mischiefStream
	ownerStream
	firstCallerStream
)

func (r *round) random(stream uint64) *rand.Rand { return streamOf(r.seed, stream) }

func streamOf(seed, stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// A mode says whether records are written in transactions.
type mode bool

const (
	plain         mode = false
	transactional mode = true
)

func newRound(t *testing.T, seed uint64, clock clock, mode mode) *round {
	t.Helper()
	r := &round{t: t, seed: seed, clock: clock, cluster: weirtest.New(t, layoutOf(seed, clock, mode))}
	for _, topic := range topics {
		r.cluster.CreateTopic(topic, partitions)
	}
	r.cluster.LimitBatchSize(topics[1], 8000) // so that batches are split
	random := r.random(settingsStream)
	r.closeAt.Store(pick[int64](random, callers*callsEach*3/4, math.MaxInt64))
	r.inCallback = caller{round: r, random: r.random(callbackStream)}
	r.scissors.random = r.random(cutStream)
	cfg := settings(random, r.cluster.Config())
	if mode == transactional {
		cfg, r.history = inTransactions(random, cfg), newHistory(clock)
	}
	r.impatient = cfg.DeliveryTimeout < time.Second
	if seed%4 != 1 { // on plain TCP, callers write and read the socket themselves
		cfg.Dial = r.scissors.wrap(cfg.Dial)
	}
	if seed%2 == 0 && clock == onSockets { // code that sleeps under a lock would stop a virtual clock
		r.mischief.start(r.random(mischiefStream), &cfg)
	}
	r.producer = r.cluster.NewProducer(cfg)
	return r
}

// settings draws a configuration whose times are short enough to be met in a round.
func settings(random *rand.Rand, cfg weir.Config) weir.Config {
	choose(random, &cfg, [][]string{
		{"linger.ms", "0", "1", "5"},
		{"batch.size", "500", "16384", "1000000"},
		{"buffer.memory", "40000", "200000", "33554432"},
		{"max.block.ms", "0", "20", "60000", "60000"},
		{"delivery.timeout.ms", "40", "200", "5000", "5000"},
		{"request.timeout.ms", "30", "250"},
		{"expiry.policy", "record", "record", "batch", "legacy"},
		{"compression.type", "none", "none", "gzip", "snappy", "lz4", "zstd"},
		{"acks", "all", "all", "all", "all", "1", "0"},
		{"max.in.flight", "1", "5", "5"},
		{"retries", "2", "2147483647", "2147483647"},
		{"batching.ride.along", "true", "false"},
		{"connections.max.idle.ms", "2", "0"},
		{"metadata.max.age.ms", "5", "300000"},
		{"metadata.max.idle.ms", "1", "300000"},
		{"topics[pay*].buffer.overflow", "block", "fail", "drop-oldest"},
		{"topics[pay*].buffer.memory", "30000", "33554432"},
		{"topics[payments].acks", "all", "all", "1", "0"},
		{"topics[payments].compression.type", "inherit", "none", "lz4"},
		{"topics[payments].batching.strategy", "fixed", "fixed", "adaptive"},
		{"topics[payments].linger.ms", "1", "0", "20"},
		{"topics[payments].batch.size", "1000", "100000"},
		{"topics[payments].delivery.timeout.ms", "25", "300", "5000", "5000"},
		{"topics[orders].buffer.overflow", "block", "block", "block", "drop-oldest"},
	})
	cfg.RetryBackoff, cfg.RetryBackoffMax = time.Millisecond, 5*time.Millisecond
	cfg.ReconnectBackoff, cfg.ReconnectBackoffMax = time.Millisecond, 5*time.Millisecond
	cfg.Logger = pick(random, nil, slog.New(slog.DiscardHandler))
	return cfg
}

// choose gives each setting one of the values that follow its name.
func choose(random *rand.Rand, cfg *weir.Config, choices [][]string) {
	for _, choice := range choices {
		if err := cfg.Set(choice[0], pick(random, choice[1:]...)); err != nil {
			panic(err)
		}
	}
}

func (r *round) run() totals {
	var calling, breaking, owning sync.WaitGroup
	ctx, calm := context.WithCancel(r.t.Context())
	breaking.Go(func() { breakThings(ctx, r.random(faultStream), time.Millisecond, r.cluster.Inject) })
	if r.history != nil {
		owning.Go(func() { r.ownTransactions(ctx) })
	}
	for i := range uint64(callers) {
		c := caller{round: r, random: r.random(firstCallerStream + i)}
		calling.Go(func() {
			for range callsEach {
				c.call()
				c.rest()
			}
			if r.mayClose() {
				c.close()
			}
		})
	}
	calling.Wait()
	calm()
	breaking.Wait()
	r.scissors.blunt.Store(true)
	r.cluster.Inject(fault.Heal())
	owning.Wait()
	if !r.mayClose() && !r.history.isFinished() {
		r.wantEveryPartitionToWork()
	}

	r.closeAt.Store(0)
	r.expect("Close", r.producer.Close(r.t.Context()), unobserved, is(weir.ErrClosed), r.mischief.explains, r.ofTransaction)
	stats := r.producer.Stats()
	if owed := r.owed.Load(); owed != 0 || stats.BufferedBytes != 0 {
		r.t.Errorf("after Close, %d callbacks are owed and %d bytes buffered", owed, stats.BufferedBytes)
	}
	r.cluster.Verify()
	if r.history != nil {
		r.history.check(r.t, r.cluster)
	}
	return totals{1, stats.Delivered, stats.Failed, stats.Retries, r.scissors.cuts.Load(), r.nested, r.mischief.count.Load()}
}

func (r *round) mayClose() bool { return r.calls.Load() >= r.closeAt.Load() }

// wantEveryPartitionToWork tries more than once, as a busy machine can miss a short deadline.
func (r *round) wantEveryPartitionToWork() {
	c := caller{round: r, random: r.random(firstCallerStream + callers)}
	for _, topic := range topics {
		for partition := range int32(partitions) {
			for start := time.Now(); ; time.Sleep(time.Millisecond) {
				err := c.deliver(weir.Record{Topic: topic, Partition: weir.To(partition), Value: c.value(0)})
				if err == nil || r.history.isFinished() {
					break
				}
				if time.Since(start) > 20*time.Second {
					r.t.Errorf("a partition stays wedged: %v", err)
					return
				}
			}
		}
	}
}
