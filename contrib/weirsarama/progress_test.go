package weirsarama

import (
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/monitor"
)

// No fault of weirtest's keeps a message from being sent without failing a connection, as a missing producer ID does.
func TestAWaitWithoutAnyAttemptEnds(t *testing.T) {
	for name, c := range map[string]struct {
		traffic monitor.Traffic
		want    int // the second at which it has stalled, or 0
	}{
		"idle":      {monitor.Traffic{}, 60},
		"throttled": {monitor.Traffic{ThrottleTime: 100 * time.Second}, 160},
		"in flight": {monitor.Traffic{InFlight: 1}, 0},
	} {
		p, got := progress{limits: retryLimits{idle: time.Minute}, addresses: 1}, 0
		stats := weir.Stats{
			Brokers: []monitor.BrokerStats{{Traffic: c.traffic}},
			Topics:  []accumulator.TopicStats{{DeliveryTimeout: forever, Partitions: []accumulator.PartitionStats{{TimeLeft: forever - time.Hour}}}},
		}
		for second := 0; second < 1000 && got == 0; second++ {
			if stalled, _ := p.look(&stats, time.Unix(int64(second), 0)); stalled {
				got = second
			}
		}
		if got != c.want {
			t.Errorf("%s: stalled at %d s, want %d", name, got, c.want)
		}
	}
}
