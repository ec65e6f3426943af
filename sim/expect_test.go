package sim_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/sim"
)

func TestEachExpectationCanBeMetAndMissed(t *testing.T) {
	// One record is sent at 5 ms and delivered. The next fails at 3 s, unsent, and the last is delivered.
	outage := sim.Scenario{
		Settings: map[string]string{"delivery.timeout.ms": "2000"},
		Traffic:  []sim.Stream{{Topic: "t", Count: 2, Every: time.Second}, {Topic: "t", Start: 5 * time.Second}},
		Faults:   during(500*ms, 4*time.Second, fault.Refuse()),
		Expect: sim.Expect{
			Delivered: new(2), Failed: new(1), Refused: new(0), Stored: new(2), DeliveredFrom: new(1001 * ms),
			Cause: weir.CauseUnreachable, MaybeWritten: new(false), Message: "Expiring 1 record(s) for t-0:2000 ms",
			FirstSent: new(5 * ms), FirstFailure: new(3 * time.Second),
		},
	}
	play(t, outage)
	healthy, down := outage, outage
	healthy.Faults, down.Faults = nil, []sim.TimedFault{{Fault: fault.Refuse()}}

	for _, c := range []struct {
		scenario sim.Scenario
		expect   sim.Expect
		want     string
	}{
		{outage, sim.Expect{Delivered: new(3)}, "expected 3 record(s) delivered, got 2"},
		{outage, sim.Expect{Failed: new(0)}, "expected 0 record(s) failed, got 1"},
		{outage, sim.Expect{Refused: new(1)}, "expected 1 record(s) refused, got 0"},
		{outage, sim.Expect{Stored: new(0)}, "expected 0 record(s) stored, got 2"},
		{outage, sim.Expect{DeliveredFrom: new(time.Second)}, "but one offered at 1s got: Expiring"},
		{outage, sim.Expect{DeliveredFrom: new(time.Minute)}, "but none was offered"},
		{outage, sim.Expect{Cause: weir.CauseBacklog}, "expected the cause backlog, got unreachable at 3s"},
		{outage, sim.Expect{MaybeWritten: new(true)}, "expected maybe-written to be true, got false"},
		{outage, sim.Expect{Message: "2000 ms"}, `expected the first failure to start with "2000 ms"`},
		{outage, sim.Expect{FirstSent: new(0 * ms)}, "expected the first batch to be sent at 0s, got 5ms"},
		{outage, sim.Expect{FirstFailure: new(time.Second)}, "expected the first failure at 1s, got 3s"},
		{healthy, sim.Expect{Cause: weir.CauseUnreachable}, "expected a failure, but there was none"},
		{healthy, sim.Expect{MaybeWritten: new(false)}, "expected a failure, but there was none"},
		{down, sim.Expect{FirstSent: new(5 * ms)}, "but none was"},
	} {
		c.scenario.Expect = c.expect
		report, err := sim.Run(c.scenario)
		if err != nil {
			t.Fatal(err)
		}
		if len(report.Unmet) != 1 || !strings.Contains(report.Unmet[0], c.want) {
			t.Errorf("got %q, want %q", report.Unmet, c.want)
		}
	}
}
