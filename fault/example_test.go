package fault_test

import (
	"fmt"
	"log"
	"time"

	"github.com/weir/weir/fault"
	"github.com/weir/weir/sim"
)

// One of two brokers is down for three minutes, which is longer than the delivery timeout.
func Example() {
	report, err := sim.Run(sim.Scenario{
		Cluster: sim.Cluster{Brokers: 2, Topics: []sim.Topic{{Name: "orders", Partitions: 2}}},
		Traffic: []sim.Stream{{Topic: "orders", Count: 10, Keys: 100}},
		Faults: []sim.TimedFault{
			{Fault: fault.Refuse().On(1)},
			{At: 3 * time.Minute, Fault: fault.Heal()},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, failure := range report.Failures {
		fmt.Printf("%v: broker %d is %v\n", failure.At, failure.Err.Broker, failure.Err.Cause)
	}
	// Output: 2m0s: broker 1 is unreachable
}

func ExampleFault_In() {
	fmt.Println(fault.LoseLeader().In("orders", 1, 3))
	fmt.Println(fault.Error("NOT_ENOUGH_REPLICAS").On(2).In("orders"))
	// Output:
	// lose-leader in orders partition 1,3
	// error NOT_ENOUGH_REPLICAS on broker 2 in orders
}
