package sim_test

import (
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/sim"
)

const ms = time.Millisecond

// play runs a scenario, and fails the test unless the contract and its expectations hold.
func play(t *testing.T, s sim.Scenario) *sim.Report {
	t.Helper()
	report, err := sim.Run(s)
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range report.Unmet {
		t.Error(line)
	}
	return report
}

func TestAPauseGivesJavasOvershoot(t *testing.T) {
	play(t, sim.Scenario{
		Settings: map[string]string{"expiry.policy": "legacy", "request.timeout.ms": "5000", "linger.ms": "100"},
		Cluster:  sim.Cluster{RoundTrip: ms},
		Traffic:  []sim.Stream{{Topic: "TOPIC", Count: 10, Every: 10 * ms, Size: 10}},
		Faults:   []sim.TimedFault{{At: 95 * ms, Fault: fault.Pause(6691 * ms)}},
		Expect: sim.Expect{
			Failed: new(10), Cause: weir.CausePaused,
			Message: "Expiring 10 record(s) for TOPIC-0: 6686 ms has passed since batch creation plus linger time",
		},
	})
}
