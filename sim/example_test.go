package sim_test

import (
	"fmt"
	"log"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/weir/weir/fault"
	"github.com/weir/weir/sim"
)

// A broker stores a record and never answers. Two minutes later the record
// expires, although it is in the log.
func ExampleRun() {
	report, err := sim.Run(sim.Scenario{
		Traffic: []sim.Stream{{Topic: "orders"}},
		Faults:  []sim.TimedFault{{Fault: fault.StoreSilently()}},
	})
	if err != nil {
		log.Fatal(err)
	}
	failure := report.Failures[0]
	fmt.Println(failure.At, failure.Err.Cause)
	fmt.Println("maybe written:", failure.Err.MaybeWritten)
	fmt.Println("copies in the log:", report.Records[0].Copies)
	// Output:
	// 2m0s no-response
	// maybe written: true
	// copies in the log: 1
}

// Does a timeout of 5 s ride out a restart that takes 8?
func ExampleExpect() {
	report, err := sim.Run(sim.Scenario{
		Settings: map[string]string{"delivery.timeout.ms": "5000"},
		Traffic:  []sim.Stream{{Topic: "orders", Count: 3, Every: 6 * time.Second}},
		Faults: []sim.TimedFault{
			{At: 5 * time.Second, Fault: fault.Refuse()},
			{At: 13 * time.Second, Fault: fault.Heal()},
		},
		Expect: sim.Expect{Failed: new(0)},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, line := range report.Unmet {
		fmt.Println(line) // in a test, t.Error(line)
	}
	// Output: expected 0 record(s) failed, got 1
}

func ExampleBuiltin() {
	s, err := sim.Builtin("expiring-10")
	if err != nil {
		log.Fatal(err)
	}
	for range 2 {
		report, err := sim.Run(s)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%v: %d delivered, %d failed\n", report.Config.ExpiryPolicy, report.Delivered, report.Failed)
		maps.Copy(s.Settings, s.Remedy.Settings)
	}
	// Output:
	// legacy: 0 delivered, 10 failed
	// record: 10 delivered, 0 failed
}

func ExampleReadScenario() {
	_, err := sim.ReadScenario("outage.yaml", strings.NewReader(`version: 1
traffic:
  - topic: orders
    every: 50
`))
	fmt.Println(err)
	// Output: outage.yaml:4: traffic.0.every: "50": the unit is missing: write 50ms or 50s
}

func ExampleScenario_WriteYAML() {
	s := sim.Scenario{
		Traffic: []sim.Stream{{Topic: "orders", Count: 100, Every: 50 * time.Millisecond}},
		Faults:  []sim.TimedFault{{At: time.Second, Fault: fault.Silence().On(0)}},
	}
	if err := s.WriteYAML(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// version: 1
	// traffic:
	//   - topic: orders
	//     count: 100
	//     every: 50ms
	// faults:
	//   - at: 1s
	//     kind: silence
	//     brokers: [0]
}
