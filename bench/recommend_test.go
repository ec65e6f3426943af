package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/bench"
)

func TestRecommendTakesTheCheapestThatMeetsTheGoalInEveryRepeat(t *testing.T) {
	var report bench.Report
	add := func(s bench.Settings, requests, wireBytes int64, p99s ...time.Duration) {
		s.BatchSize = 4096
		r := bench.Result{Settings: s, Measurement: bench.Measurement{Delivered: 1000, Requests: requests, WireBytes: wireBytes, Latency: bench.Latency{P99: p99s[0]}}}
		for _, p99 := range p99s {
			r.Repeats = append(r.Repeats, bench.Measurement{Latency: bench.Latency{P99: p99}})
		}
		report.Results = append(report.Results, r)
	}
	add(bench.Settings{Strategy: "eager"}, 900, 100, 2*ms)
	add(bench.Settings{Strategy: "fixed", Linger: 2500 * time.Microsecond}, 400, 100, 4*ms)
	add(bench.Settings{Strategy: "fixed", Linger: 2500 * time.Microsecond, Compression: weir.CodecZstd}, 400, 50, 4*ms)
	add(bench.Settings{Strategy: "budget:10ms"}, 110, 100, 9*ms)
	add(bench.Settings{Strategy: "fixed", Linger: 10 * ms}, 100, 100, 10*ms, 11*ms)

	const zstd = "{batch.size 4096} {compression.type zstd}]"
	for goal, want := range map[time.Duration]string{
		ms:      "[] [] []",
		2 * ms:  "[{batching.strategy eager} {batch.size 4096} {compression.type none}] [] []",
		4 * ms:  "[{linger.ms 2.5} " + zstd + " [{linger.ms 2} " + zstd + " [{linger.ms 2.5} " + zstd,
		10 * ms: "[{batching.strategy budget:10ms} {batch.size 4096} {compression.type none}] [{linger.ms 2} " + zstd + " [{linger.ms 2.5} " + zstd,
	} {
		advice := report.Recommend(goal)
		if got := fmt.Sprint(advice.Weir, advice.Java, advice.Librdkafka); got != want || advice.Fastest != &report.Results[0] {
			t.Errorf("%v: got %s\nwant %s", goal, got, want)
		}
		for _, p := range advice.Weir {
			configured(t, p.Name, p.Value)
		}
	}
}
