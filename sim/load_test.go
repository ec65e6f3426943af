package sim_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/sim"
)

// deliveredBetween counts by stream the records that were acknowledged in a span of time.
func deliveredBetween(r *sim.Report, from, until time.Duration) map[int32]int {
	counts := make(map[int32]int)
	for _, o := range r.Records {
		if o.Err == nil && from <= o.Done && o.Done < until {
			counts[o.Stream]++
		}
	}
	return counts
}

func TestAStalledBrokerCostsTheOthersUnderATenth(t *testing.T) {
	const from, until = time.Second, 2 * time.Second
	for _, call := range []sim.Call{sim.CallProduce, sim.CallTry} {
		// Each broker is offered more than it can take, so the buffer is always full.
		s := sim.Scenario{
			Settings: map[string]string{"buffer.memory": "1000000", "batch.size": "16384", "max.block.ms": "1000", "delivery.timeout.ms": "5000"},
			Cluster:  sim.Cluster{Brokers: 3, Topics: []sim.Topic{{Name: "t", Partitions: 3}}, RoundTrip: 2 * ms, ServiceRate: 3_000_000},
		}
		for partition := range int32(3) {
			s.Traffic = append(s.Traffic, sim.Stream{Topic: "t", Partition: weir.To(partition), Count: 8000, Every: 250 * time.Microsecond, Size: 1000, Call: call})
		}
		healthy := deliveredBetween(play(t, s), from, until)
		s.Faults = during(200*ms, until, fault.Silence().On(0))
		stalled := deliveredBetween(play(t, s), from, until)
		share := float64(stalled[1]+stalled[2]) / float64(healthy[1]+healthy[2])
		t.Logf("%s: the others keep %.1f%% of their throughput", call, 100*share)
		if stalled[0] > 0 || share < 0.9 {
			t.Errorf("%s: got %v by broker, and %v without the stall", call, stalled, healthy)
		}
	}
}

func TestTwiceTheLoadKeepsFourFifthsOfTheCapacity(t *testing.T) {
	const capacity, size = 500_000, 1000 // bytes per second, and per record
	const from, until = 10 * time.Second, 20 * time.Second
	for _, partitions := range []int{1, 16} {
		for _, batchSize := range []string{"16384", "1000000"} {
			t.Run(fmt.Sprint(partitions, " partitions, batch.size ", batchSize), func(t *testing.T) {
				r := play(t, sim.Scenario{
					Settings: map[string]string{"delivery.timeout.ms": "3000", "batch.size": batchSize},
					Cluster:  sim.Cluster{Topics: []sim.Topic{{Name: "t", Partitions: partitions}}, RoundTrip: 2 * ms, ServiceRate: capacity},
					Traffic:  []sim.Stream{{Topic: "t", Count: 20_000, Every: ms, Size: size, Keys: 1000}},
					Expect:   sim.Expect{Cause: weir.CauseBacklog},
				})
				share := float64(deliveredBetween(r, from, until)[0]) * size / (until - from).Seconds() / capacity
				unsent := 0
				for _, o := range r.Records {
					if failure, ok := errors.AsType[*weir.DeliveryError](o.Err); ok && !failure.MaybeWritten && latency(o) > 2900*ms {
						unsent++
					}
				}
				t.Logf("%.1f%% of the capacity is acknowledged; %d of %d failures were never sent", 100*share, unsent, r.Failed)
				if share < 0.8 || unsent < r.Failed*8/10 {
					t.Error("want over 80% of each")
				}
			})
		}
	}
}
