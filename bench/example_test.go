package bench_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weir/weir/bench"
)

func ExampleReport_Recommend() {
	report, err := bench.Run(context.Background(), bench.Plan{
		Workload: bench.Workload{Rate: 2000, Duration: 2 * time.Second},
		Link:     bench.Link{RoundTrip: 2 * time.Millisecond, RequestTime: time.Millisecond},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range report.Recommend(20 * time.Millisecond).Java {
		fmt.Printf("%s=%s\n", p.Name, p.Value)
	}
	// Output:
	// linger.ms=10
	// batch.size=1000000
	// compression.type=none
}
