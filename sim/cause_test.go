package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/sim"
)

func TestTheCauseIsWhatTookMostOfTheBatchsLife(t *testing.T) {
	const (
		near    = "cluster: {round-trip: 2ms}\n"
		three   = "cluster: {brokers: 3, round-trip: 100ms, topics: [{name: t, partitions: 3}]}\n"
		hasty   = "settings: {delivery.timeout.ms: 5000, request.timeout.ms: 2000}\n"
		steady  = "traffic: [{topic: t, count: 300, every: 100ms}]\n"
		toOne   = "traffic: [{topic: t, count: 1000, every: 10ms, partition: 1}]\n"
		failure = "{at: 1s, kind: error, error: NOT_ENOUGH_REPLICAS}"
	)
	var starvation []string
	for at := time.Second; at < 20*time.Second; at += 401 * ms {
		starvation = append(starvation, fmt.Sprintf("{at: %dms, kind: pause, delay: 400ms}", at.Milliseconds()))
	}
	for name, c := range map[string]struct {
		scenario string
		cause    weir.Cause
		says     []string // each in some failure
		never    string
	}{
		"a broker is down from the start": {
			hasty + three + toOne + "faults: [{kind: refuse, brokers: [1]}]",
			weir.CauseUnreachable, []string{"bootstrap address broker-0:9092 worked. Either it is down, or its advertised.listeners"}, "only delay",
		},
		"the first dial is under way": {
			"settings: {delivery.timeout.ms: 330}\n" + three + "traffic: [{topic: t, partition: 1}]",
			weir.CauseUnreachable, []string{"connections and metadata for 330ms", "raise delivery.timeout.ms"}, "advertised",
		},
		"the process is starved": {
			"settings: {delivery.timeout.ms: 2000, max.in.flight.requests.per.connection: 1, batch.size: 200}\n" + near +
				"traffic: [{topic: t, count: 150, every: 100ms}]\nfaults: [" + strings.Join(starvation, ", ") + "]",
			weir.CausePaused, []string{"Timers fired 1.9"}, "too slowly",
		},
		"another broker takes over": {
			hasty + three + toOne + "faults: [{at: 1s, kind: refuse, brokers: [1]}, {at: 8s, kind: move-leader, brokers: [1], to: 2}]",
			weir.CauseUnreachable, []string{"Broker 1 at broker-1:9092 could not be reached", "Broker 2 has taken over"}, "broker-2",
		},
		"a batch is held back from a silent broker": {
			hasty + near + steady + "faults: [{at: 1s, kind: slow, delay: 3s}]",
			weir.CauseNoResponse, []string{"did not answer for"}, "is answering",
		},
		"a batch is held back from a broker that cuts connections": {
			hasty + near + steady + "faults: [{at: 1s, kind: deliver-late, delay: 1s}]",
			weir.CauseNoResponse, []string{"connection reset"}, "is answering",
		},
		"refusals end in a short outage": {
			near + "traffic: [{topic: t, count: 30, every: 100ms}]\nfaults: [" + failure + ", {at: 119s, kind: refuse}]",
			weir.CauseBrokerError, []string{"NOT_ENOUGH_REPLICAS for 1m5", "min.insync.replicas", "Also: Broker 0 at broker-0:9092 could not be reached"}, "is over",
		},
		"a producer ID has only just been asked for": {
			"settings: {expiry.policy: legacy}\n" + near + "traffic: [{topic: t}]\nfaults: [{kind: refuse}, {at: 110s, kind: heal}]",
			weir.CauseUnreachable, []string{"No broker could be reached for 1m50", "That is over"}, "producer ID",
		},
		"the topic comes late": {
			hasty + "cluster: {round-trip: 2ms, request-time: 20ms, topics: [{name: t, at: 8s}]}\n" + steady,
			weir.CauseUnknownTopic, []string{`no topic "t"`, "That is over"}, "leader",
		},
		"a slow broker has little traffic": {
			"settings: {delivery.timeout.ms: 5000}\n" + near + "traffic: [{topic: t, count: 30, every: 1s}]\nfaults: [{at: 1s, kind: slow, delay: 4s}]",
			weir.CauseBacklog, []string{"0.2 records/s were acknowledged", "response took 4.002s", "Check the broker's load"}, "Check its health",
		},
		"the network is narrow": {
			"settings: {delivery.timeout.ms: 3000}\ncluster: {round-trip: 2ms, bandwidth: 100kB, topics: [{name: t, partitions: 4}]}\n" +
				"traffic: [{topic: t, count: 1000, every: 20ms, size: 10kB}]",
			weir.CauseBacklog, []string{"too slowly"}, "Check its health",
		},
		"the linger leaves no time": {
			"settings: {delivery.timeout.ms: 100, linger.ms: 99}\n" + near + "traffic: [{topic: t, count: 5, every: 100ms}]",
			weir.CauseBacklog, []string{"lingered for 99ms", "linger.ms"}, "Check its health",
		},
		"the wait for a topic is limited": {
			"settings: {topic.metadata.propagation.max.ms: 1000}\ncluster: {topics: [{name: x}]}\ntraffic: [{topic: t}]",
			weir.CauseUnknownTopic, []string{"Expiring 1 record(s) for t--1:1000 ms has passed since batch creation.", "propagation.max.ms, which is 1s"}, "Failed",
		},
		"a pause outlasts both limits of the legacy policy": {
			"settings: {expiry.policy: legacy}\n" + near + steady + "faults: [{at: 1002ms, kind: pause, delay: 200s}]",
			weir.CausePaused, []string{"raise both request.timeout.ms and delivery.timeout.ms"}, "Also",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := sim.ReadScenario(name, strings.NewReader("version: 1\n"+c.scenario))
			if err != nil {
				t.Fatal(err)
			}
			s.Expect.Cause = c.cause
			failures := play(t, s).Failures
			saying := func(text string) int {
				return slices.IndexFunc(failures, func(f sim.Failure) bool { return strings.Contains(f.Err.Error(), text) })
			}
			for _, text := range c.says {
				if saying(text) < 0 && len(failures) > 0 {
					t.Errorf("no failure says %q; the last is: %v", text, failures[len(failures)-1].Err)
				}
			}
			if i := saying(c.never); i >= 0 {
				t.Errorf("a failure says %q: %v", c.never, failures[i].Err)
			}
		})
	}
}
