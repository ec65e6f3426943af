package sim_test

import (
	"testing"
	"time"

	"github.com/weir/weir/fault"
	"github.com/weir/weir/sim"
)

// The first commit's marker waits for a leader, so the second transaction cannot start
// and its record expires. Kafka answers the abort with PRODUCER_FENCED, though nobody is.
func TestAnAbortBehindUnwrittenMarkersDoesNotEndTheProducer(t *testing.T) {
	for _, version := range []int{1, 2} {
		s := transfers(version,
			sim.TimedFault{At: 500 * ms, Fault: fault.LoseLeader().In("debits")}, sim.TimedFault{At: 20 * time.Second, Fault: fault.Heal()})
		s.Traffic = []sim.Stream{{Topic: "debits"}, {Topic: "credits", Count: 2, Start: 10 * time.Second, Every: 20 * time.Second}}
		s.Expect = sim.Expect{Committed: new(2), Aborted: new(1), Visible: new(2)}
		play(t, s)
	}
}
