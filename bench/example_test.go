package bench_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/bench"
)

// On a broker that is slow over each request, no linger is the slowest choice.
func ExampleRun() {
	report, err := bench.Run(context.Background(), bench.Plan{
		Workload: bench.Workload{Rate: 5000, Duration: 2 * time.Second},
		Link:     bench.Link{RequestTime: 5 * time.Millisecond},
		Grid:     bench.Grid{Lingers: []time.Duration{0, 5 * time.Millisecond}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range report.Results {
		fmt.Printf("linger %v: p99 %v\n", r.Settings.Linger, r.Latency.P99.Round(5*time.Millisecond))
	}
	// Output:
	// linger 0s: p99 30ms
	// linger 5ms: p99 10ms
}

func ExampleReport_Recommend() {
	report, err := bench.Run(context.Background(), bench.Plan{
		Workload: bench.Workload{Rate: 2000, Duration: 2 * time.Second},
		Link:     bench.Link{RoundTrip: 2 * time.Millisecond, RequestTime: time.Millisecond},
	})
	if err != nil {
		log.Fatal(err)
	}
	cfg := weir.DefaultConfig("localhost:9092")
	for name, value := range report.Recommend(20 * time.Millisecond).Weir {
		if err := cfg.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(cfg.Linger)
	// Output: 10ms
}
