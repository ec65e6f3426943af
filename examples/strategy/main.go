// This example writes a batching strategy, and compares it with two others in the
// simulator. To use it in production, set weir.Config.Strategy to the same value.
//
//	go run ./examples/strategy
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/bench"
)

// lull sends a batch once no record has joined it for a while, or when it is old.
type lull struct{ quiet, oldest time.Duration }

func (l lull) Wait(batch accumulator.BatchInfo, _ accumulator.Path) time.Duration {
	return min(l.quiet-batch.Quiet, l.oldest-batch.Age)
}

// String names the strategy in a report.
func (l lull) String() string { return fmt.Sprint("lull:", l.quiet) }

func main() {
	report, err := bench.Run(context.Background(), bench.Plan{
		Workload: bench.Workload{Shape: bench.ShapeBursts, Rate: 2000},
		Link:     bench.Link{RoundTrip: 30 * time.Millisecond},
		Grid: bench.Grid{Strategies: []accumulator.Strategy{
			accumulator.Fixed(50 * time.Millisecond),
			accumulator.Adaptive{},
			lull{quiet: time.Millisecond, oldest: 50 * time.Millisecond},
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range report.Results {
		fmt.Printf("%-8s  p99 %v, %.0f requests/s\n", r.Settings.Strategy, r.Latency.P99.Round(time.Millisecond), r.RequestsPerSecond())
	}
}
