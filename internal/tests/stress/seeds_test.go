package stress

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/weir/weir/fault"
	"github.com/weir/weir/internal/testcluster"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of each storm's first round")
	duration  = flag.Duration("for", 0, "keep each storm up for this long")
	sockets   = flag.Bool("sockets", false, "play the storms of virtual time on loopback sockets and the real clock")
)

// A clock says where a round is played.
type clock bool

const (
	onSockets     clock = false
	inVirtualTime clock = true
)

func chosenClock() clock { return clock(!*sockets) }

// rounds returns how many to play of a storm that has so many in full.
func rounds(full int) int {
	if testing.Short() {
		return full / 4
	}
	return full
}

// eachSeed plays at least so many rounds. Each must end, and leave no goroutine.
func eachSeed(t *testing.T, least int, clock clock, play func(t *testing.T, seed uint64)) {
	t.Helper()
	cores := []int{1, runtime.GOMAXPROCS(0), 32}
	defer runtime.GOMAXPROCS(cores[1])
	for i, end := 0, time.Now().Add(*duration); (i < least || time.Now().Before(end)) && !t.Failed(); i++ {
		seed := *firstSeed + uint64(i)
		procs := cores[seed%uint64(len(cores))]
		runtime.GOMAXPROCS(procs)
		t.Run(fmt.Sprintf("seed=%d,GOMAXPROCS=%d", seed, procs), func(t *testing.T) {
			// Every wait in a round is bounded by a few seconds.
			watchdog := time.AfterFunc(2*time.Minute, func() {
				stacks := make([]byte, 1<<20)
				panic(fmt.Sprintf("%s is stuck:\n%s", t.Name(), stacks[:runtime.Stack(stacks, true)]))
			})
			defer watchdog.Stop()
			others := goleak.IgnoreCurrent()
			t.Cleanup(func() { goleak.VerifyNone(t, others) }) // after the cluster's
			if clock == inVirtualTime {
				synctest.Test(t, func(t *testing.T) { play(t, seed) })
			} else {
				play(t, seed)
			}
		})
	}
}

// layoutOf returns a round's cluster. Half of those with transactions speak only their first protocol.
func layoutOf(seed uint64, clock clock, mode mode) testcluster.Option {
	return testcluster.With(func(c *testcluster.Config) {
		c.Brokers, c.Loopback = brokers, clock == onSockets
		if mode == transactional && seed/4%2 == 1 {
			c.MaxVersions = map[kmsg.Key]int16{kmsg.Produce: 11, kmsg.EndTxn: 4, kmsg.TxnOffsetCommit: 4}
		}
	})
}

// breakThings adds the faults of brokers to those of connections. They come up to ten ticks apart.
func breakThings(ctx context.Context, random *rand.Rand, tick time.Duration, inject func(...fault.Fault)) {
	for ctx.Err() == nil {
		f := pick(random,
			fault.Heal(), fault.Heal(), fault.Heal(), fault.Heal(), fault.Heal(), fault.Heal(), fault.Heal(), fault.Heal(),
			fault.Cut(), fault.Refuse(), fault.Silence(), fault.StoreSilently(), fault.LoseLeader(), fault.Slow(3*tick),
			fault.DeliverLate(10*tick), fault.Error("NOT_ENOUGH_REPLICAS"), fault.Error("REQUEST_TIMED_OUT"),
			fault.MoveLeader(random.Int32N(brokers)).In(pick(random, topics...), random.Int32N(partitions)))
		if f.Kind != fault.KindHeal {
			f = f.On(random.Int32N(brokers))
		}
		inject(f)
		time.Sleep(time.Duration(random.IntN(10)) * tick)
	}
}
