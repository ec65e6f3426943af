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
	Weir []Property
	// BestFixed is the cheapest with a fixed linger, which is all that other
	// clients have, or nil. Java and Librdkafka have its settings.
	BestFixed        *Result
	Java, Librdkafka []Property
	// Fastest is the result with the lowest p99 of those that delivered every
	// record, or nil. It shows how far off a goal is that none meets.
	Fastest *Result
}

// A Property is one setting, as a properties file has it.
type Property struct{ Name, Value string }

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
		advice.Weir = advice.Best.Settings.properties()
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

func (s Settings) properties() []Property {
	rest := []Property{{"batch.size", strconv.Itoa(s.BatchSize)}, {"compression.type", s.Compression.String()}}
	if s.Strategy == fixed {
		millis := float64(s.Linger) / float64(time.Millisecond)
		return append([]Property{{"linger.ms", strconv.FormatFloat(millis, 'f', -1, 64)}}, rest...)
	}
	if _, err := accumulator.ParseStrategy(s.Strategy); err != nil {
		return rest
	}
	return append([]Property{{"batching.strategy", s.Strategy}}, rest...)
}

// java rounds the linger down, since Java takes whole milliseconds.
func (s Settings) java() []Property {
	s.Linger = s.Linger.Truncate(time.Millisecond)
	return s.properties()
}

// librdkafka takes no batch.size of 0.
func (s Settings) librdkafka() []Property {
	s.BatchSize = max(s.BatchSize, 1)
	return s.properties()
}
