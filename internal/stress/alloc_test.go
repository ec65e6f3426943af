//go:build !race

package stress

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/internal/testcluster"
	"github.com/weir/weir/weirtest"
)

var everyHeapCase = flag.Bool("every-heap-case", false, "try every load in every outage at both buffer sizes")

const (
	mib           = 1 << 20
	defaultBuffer = 32 * mib
)

// An outage is a way for records to pile up.
type outage struct {
	name          string
	fault         fault.Fault
	knowsMetadata bool
}

var outages = []outage{
	{"down before metadata", fault.Refuse(), false},
	{"down", fault.Refuse(), true},
	{"retriable error", fault.Error("REQUEST_TIMED_OUT"), true},
}

// A load makes the nth record and its callback.
type load struct {
	name   string
	slow   bool
	record func(n uint64, results *uint64) (weir.Record, func(weir.Result))
}

var zeros = make([]byte, mib)

func ofSize(size int) load {
	return load{fmt.Sprintf("%d bytes", size), size == 0, func(uint64, *uint64) (weir.Record, func(weir.Result)) {
		return weir.Record{Value: zeros[:size]}, ignore
	}}
}

func ignore(weir.Result) {}

var loads = []load{
	ofSize(0), ofSize(1000), ofSize(66_000), ofSize(1_000_000),
	{"a tag each", true, func(n uint64, _ *uint64) (weir.Record, func(weir.Result)) {
		return weir.Record{Tag: n * n}, ignore // steps that differ cannot be stored as a run
	}},
	// The smallest closure that can tell records apart. What a larger one holds is the application's.
	{"a closure each", false, func(n uint64, sum *uint64) (weir.Record, func(weir.Result)) {
		return weir.Record{}, func(weir.Result) { *sum += n }
	}},
}

func TestAllocHeapStaysWithinItsBoundInAnOutage(t *testing.T) {
	for _, buffer := range []int{defaultBuffer, 10 * defaultBuffer} {
		for i, o := range outages {
			for j, l := range loads {
				// By default each load meets one outage, and the slowest to fill it skip the large buffer.
				if *everyHeapCase || j%len(outages) == i && (buffer == defaultBuffer || !l.slow) {
					t.Run(fmt.Sprintf("%d MiB/%s/%s", buffer/mib, o.name, l.name), func(t *testing.T) {
						synctest.Test(t, func(t *testing.T) { flood(t, buffer, o, l) })
					})
				}
			}
		}
	}
}

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// flood keeps the buffer full until all that was first in it has expired and been replaced.
func flood(t *testing.T, buffer int, o outage, l load) {
	t.Helper()
	cluster := weirtest.New(t, func(c *testcluster.Config) { c.Discard = true })
	cluster.CreateTopic(topics[0], partitions)
	cfg := cluster.Config()
	cfg.BufferMemory, cfg.DeliveryTimeout = buffer, time.Second
	runtime.GC() // with the next, this empties the pools of earlier producers
	before, peak := liveHeap(), 0
	p, err := weir.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_ = p.Close(ended) // it gives the backlog up
	}()
	if o.knowsMetadata {
		if _, err := p.ProduceSync(t.Context(), weir.Record{Topic: topics[0]}); err != nil {
			t.Fatal(err)
		}
	}
	cluster.Inject(o.fault)

	// One record of each fill measures the heap while its neighbours are failing.
	inCallback := make(chan int, 2)
	var sent, sum uint64
	for range cap(inCallback) {
		if err := p.TryProduce(weir.Record{Topic: topics[0]}, func(weir.Result) { inCallback <- liveHeap() }); err != nil {
			t.Fatal(err)
		}
		for err = nil; err == nil; sent++ {
			r, done := l.record(sent, &sum)
			r.Topic = topics[0]
			err = p.TryProduce(r, done)
		}
		if held := p.Stats().BufferedBytes; !errors.Is(err, weir.ErrBufferFull) || held < buffer*3/4 {
			t.Fatalf("with %d bytes buffered: %v", held, err)
		}
		time.Sleep(cfg.DeliveryTimeout - time.Millisecond)
		synctest.Wait()
		peak = max(peak, liveHeap())
		time.Sleep(time.Millisecond)
		peak = max(peak, <-inCallback)
		synctest.Wait()
	}
	used, bound := peak-before, buffer*5/4+16*mib
	t.Logf("%d records; at most %d MiB live, of %d allowed", sent, used/mib, bound/mib)
	if used > bound {
		t.Error("the heap is over its bound")
	}
}
