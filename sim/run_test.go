package sim_test

import (
	"errors"
	"slices"
	"strings"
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

func during(from, until time.Duration, f fault.Fault) []sim.TimedFault {
	return []sim.TimedFault{{At: from, Fault: f}, {At: until, Fault: fault.Heal()}}
}

// warm is a record that has the producer connect, and then other streams.
func warm(streams ...sim.Stream) []sim.Stream { return append([]sim.Stream{{Topic: "t"}}, streams...) }

func latency(o sim.Record) time.Duration { return o.Done - o.Offered }

func TestLatencyIsTheSumOfTheModelsDelays(t *testing.T) {
	const requestSize = 10_000
	const valueSize = requestSize - 48 - 8 - 61 - 11 // less the framing of the request, its batch and its record
	for name, c := range map[string]struct {
		cluster sim.Cluster
		want    time.Duration
	}{
		"nothing":      {sim.Cluster{}, 0},
		"round trip":   {sim.Cluster{RoundTrip: 30 * ms}, 30 * ms},
		"bandwidth":    {sim.Cluster{Bandwidth: 100_000}, 100 * ms},
		"request time": {sim.Cluster{RequestTime: 7 * ms}, 7 * ms},
		"service rate": {sim.Cluster{ServiceRate: 1_000_000}, 10 * ms},
		"all":          {sim.Cluster{RoundTrip: 30 * ms, Bandwidth: 100_000, RequestTime: 7 * ms, ServiceRate: 1_000_000}, 147 * ms},
	} {
		r := play(t, sim.Scenario{Cluster: c.cluster, Traffic: warm(sim.Stream{Topic: "t", Start: time.Second, Size: valueSize, Call: sim.CallSync})})
		if got := latency(r.Records[1]); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAConnectionsRequestsTravelTogetherAndAreServedInTurn(t *testing.T) {
	r := play(t, sim.Scenario{
		Settings: map[string]string{"batch.size": "0"},
		Cluster:  sim.Cluster{RoundTrip: 100 * ms, RequestTime: 10 * ms},
		Traffic:  warm(sim.Stream{Topic: "t", Start: time.Second, Count: 6}),
	})
	var got []time.Duration
	for _, o := range r.Records[1:] {
		got = append(got, latency(o))
	}
	if want := []time.Duration{110 * ms, 120 * ms, 130 * ms, 140 * ms, 150 * ms, 220 * ms}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAQuotaSetsThePace(t *testing.T) {
	const quota = 10_000
	for _, version := range []int{5, 13} {
		r := play(t, sim.Scenario{
			Settings: map[string]string{"batch.size": "1000"},
			Cluster:  sim.Cluster{RoundTrip: ms, ProduceVersion: version},
			Traffic:  []sim.Stream{{Topic: "t", Count: 5000}},
			Faults:   []sim.TimedFault{{Fault: fault.Throttle(quota)}},
			Expect:   sim.Expect{Delivered: new(5000)},
		})
		if rate := float64(r.Stats.WireBytes) / r.Duration.Seconds(); rate < quota || rate > 1.05*quota {
			t.Errorf("Produce v%d: %.0f bytes/s got through a quota of %d", version, rate, quota)
		}
	}
}

func TestWhatAFailureSaysOfTheLog(t *testing.T) {
	for _, c := range []struct {
		fault        fault.Fault
		cause        weir.Cause
		maybeWritten bool
		copies       int32
	}{
		{fault.Refuse(), weir.CauseUnreachable, false, 0},
		{fault.Silence(), weir.CauseNoResponse, true, 1},
		{fault.StoreSilently(), weir.CauseNoResponse, true, 1},
		{fault.DeliverLate(time.Hour), weir.CauseNoResponse, true, 1},
		{fault.DropIdle(100 * ms), weir.CauseNoResponse, true, 0},
		{fault.Error("NOT_ENOUGH_REPLICAS"), weir.CauseBrokerError, false, 0},
		{fault.Error("NOT_ENOUGH_REPLICAS_AFTER_APPEND"), weir.CauseBrokerError, true, 1},
		{fault.LoseLeader(), weir.CauseNoLeader, true, 0},
	} {
		t.Run(c.fault.String(), func(t *testing.T) {
			r := play(t, sim.Scenario{
				Settings: map[string]string{"delivery.timeout.ms": "5000"},
				Cluster:  sim.Cluster{RoundTrip: 2 * ms},
				Traffic:  warm(sim.Stream{Topic: "t", Start: time.Second}),
				Faults:   []sim.TimedFault{{At: 500 * ms, Fault: c.fault}},
				Expect:   sim.Expect{Failed: new(1), Cause: c.cause, MaybeWritten: &c.maybeWritten, FirstFailure: new(6 * time.Second)},
			})
			if got := r.Records[1].Copies; got != c.copies {
				t.Errorf("the log has %d copies, want %d", got, c.copies)
			}
		})
	}
}

func TestABrokerThatLiesBreaksTheContract(t *testing.T) {
	report, err := sim.Run(sim.Scenario{Traffic: warm(), Faults: []sim.TimedFault{{Fault: fault.Error("DUPLICATE_SEQUENCE_NUMBER")}}})
	if !errors.Is(err, sim.ErrContract) || report == nil || !strings.Contains(err.Error(), "acknowledged, yet is not stored") {
		t.Errorf("got %v", err)
	}
}

func TestARunThatCannotEndIsGivenUp(t *testing.T) {
	_, err := sim.Run(sim.Scenario{
		Settings: map[string]string{"message.timeout.ms": "0", "reconnect.backoff.ms": "3600000"},
		Traffic:  warm(), Faults: []sim.TimedFault{{Fault: fault.Refuse()}},
		Configure: func(c *weir.Config) { c.ReconnectBackoffMax = time.Hour },
	})
	if err == nil || !strings.Contains(err.Error(), "1 record(s) still have no outcome") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkTwoMinuteTimeout(b *testing.B) {
	for _, f := range []fault.Fault{fault.Refuse(), fault.Silence(), fault.Error("NOT_ENOUGH_REPLICAS"), fault.LoseLeader()} {
		b.Run(string(f.Kind), func(b *testing.B) {
			for b.Loop() {
				r, err := sim.Run(sim.Scenario{Traffic: []sim.Stream{{Topic: "t", Count: 10}}, Faults: []sim.TimedFault{{Fault: f}}})
				if err != nil || r.Duration != 2*time.Minute {
					b.Fatal(r, err)
				}
			}
		})
	}
}

func TestConfigureRunsOnce(t *testing.T) {
	calls := 0
	play(t, sim.Scenario{Traffic: []sim.Stream{{Topic: "t"}}, Configure: func(*weir.Config) { calls++ }})
	if calls != 1 {
		t.Errorf("it ran %d times", calls)
	}
}
