// This example finds the shortest delivery.timeout.ms that rides out a broker's
// restart, by playing that restart in the simulator with ever longer timeouts.
//
//	go run ./examples/sim
package main

import (
	"fmt"
	"log"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/sim"
)

func main() {
	restart := sim.Scenario{
		Cluster: sim.Cluster{Brokers: 3, Topics: []sim.Topic{{Name: "orders", Partitions: 6}}, RoundTrip: 2 * time.Millisecond},
		Traffic: []sim.Stream{{Topic: "orders", Count: 600, Every: 100 * time.Millisecond, Keys: 1000}},
		Faults: []sim.TimedFault{
			{At: 10 * time.Second, Fault: fault.Refuse().On(1)},
			{At: 35 * time.Second, Fault: fault.Heal()},
		},
	}
	for timeout := 10 * time.Second; timeout <= time.Minute; timeout += 10 * time.Second {
		restart.Configure = func(cfg *weir.Config) { cfg.DeliveryTimeout = timeout }
		report, err := sim.Run(restart)
		if err != nil {
			log.Fatal(err)
		}
		if report.Failed == 0 {
			fmt.Printf("%v: all %d records are delivered\n", timeout, report.Delivered)
			return
		}
		first := report.Failures[0].Err
		fmt.Printf("%v: records expire, as broker %d is %v\n", timeout, first.Broker, first.Cause)
	}
}
