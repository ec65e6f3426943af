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

	const zstd = "map[batch.size:4096 compression.type:zstd linger.ms:"
	for goal, want := range map[time.Duration]string{
		ms:      "map[] map[] map[]",
		2 * ms:  "map[batch.size:4096 batching.strategy:eager compression.type:none] map[] map[]",
		4 * ms:  zstd + "2.5] " + zstd + "2] " + zstd + "2.5]",
		10 * ms: "map[batch.size:4096 batching.strategy:budget:10ms compression.type:none] " + zstd + "2] " + zstd + "2.5]",
	} {
		advice := report.Recommend(goal)
		if got := fmt.Sprint(advice.Weir, advice.Java, advice.Librdkafka); got != want || advice.Fastest != &report.Results[0] {
			t.Errorf("%v: got %s\nwant %s", goal, got, want)
		}
		for name, value := range advice.Weir {
			configured(t, name, value)
		}
	}
}
