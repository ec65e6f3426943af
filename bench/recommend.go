package bench

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/accumulator"
)

// A Recommendation names the cheapest settings that meet a goal for latency.
type Recommendation struct {
	// P99 is the goal.
	P99 time.Duration
	// Best is the cheapest result that meets it, or nil if none does. Weir has its
	// settings for [weir.Config.Set]; a strategy that has no name there is left out.
	Best *Result
	Weir map[string]string
	// BestFixed is the cheapest with a fixed linger, which is all that other
	// clients have, or nil. Java and Librdkafka have its settings.
	BestFixed        *Result
	Java, Librdkafka map[string]string
	// Fastest is the result with the lowest p99 of those that delivered every
	// record, or nil. It shows how far off a goal is that none meets.
	Fastest *Result
}

// Recommend finds the results that deliver every record and keep p99 within the
// goal in every repeat. The cheapest of them has the fewest requests for each
// record, and then the fewest bytes on the wire. The pointers are into r.Results.
func (r *Report) Recommend(p99 time.Duration) Recommendation {
	advice := Recommendation{P99: p99}
	for i := range r.Results {
		result := &r.Results[i]
		if result.Delivered == 0 || result.Undelivered() > 0 {
			continue
		}
		if advice.Fastest == nil || result.Latency.P99 < advice.Fastest.Latency.P99 {
			advice.Fastest = result
		}
		if result.Latency.P99 > p99 || slices.ContainsFunc(result.Repeats, func(m Measurement) bool { return m.Latency.P99 > p99 }) {
			continue
		}
		advice.Best = cheaper(advice.Best, result)
		if result.Settings.Strategy == fixed {
			advice.BestFixed = cheaper(advice.BestFixed, result)
		}
	}
	if advice.Best != nil {
		advice.Weir = advice.Best.Settings.byName()
	}
	if advice.BestFixed != nil {
		advice.Java, advice.Librdkafka = advice.BestFixed.Settings.java(), advice.BestFixed.Settings.librdkafka()
	}
	return advice
}

func cheaper(best, other *Result) *Result {
	if best == nil || cmp.Or(
		cmp.Compare(ratio(other.Requests, other.Delivered), ratio(best.Requests, best.Delivered)),
		cmp.Compare(ratio(other.WireBytes, other.Delivered), ratio(best.WireBytes, best.Delivered)),
	) < 0 {
		return other
	}
	return best
}

func (s Settings) byName() map[string]string {
	named := map[string]string{"batch.size": strconv.Itoa(s.BatchSize), "compression.type": s.Compression.String()}
	if s.Strategy == fixed {
		named["linger.ms"] = strconv.FormatFloat(float64(s.Linger)/float64(time.Millisecond), 'f', -1, 64)
	} else if _, err := accumulator.ParseStrategy(s.Strategy); err == nil {
		named["batching.strategy"] = s.Strategy
	}
	return named
}

// java rounds the linger down, since Java takes whole milliseconds.
func (s Settings) java() map[string]string {
	s.Linger = s.Linger.Truncate(time.Millisecond)
	return s.byName()
}

// librdkafka takes no batch.size of 0.
func (s Settings) librdkafka() map[string]string {
	s.BatchSize = max(s.BatchSize, 1)
	return s.byName()
}
