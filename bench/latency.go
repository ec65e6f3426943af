package bench

import (
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// latencies is a histogram, with the exact sum and the exact highest beside it.
type latencies struct {
	histogram *hdrhistogram.Histogram
	sum       float64
	highest   time.Duration
}

const longestLatency = 4 * maxDuration

func newLatencies() latencies {
	return latencies{histogram: hdrhistogram.New(1, int64(longestLatency), 3)}
}

func (l *latencies) add(latency time.Duration) {
	_ = l.histogram.RecordValue(int64(min(max(latency, 0), longestLatency))) // it is in range
	l.sum, l.highest = l.sum+float64(latency), max(l.highest, latency)
}

func (l *latencies) merge(other latencies) {
	l.histogram.Merge(other.histogram)
	l.sum, l.highest = l.sum+other.sum, max(l.highest, other.highest)
}

func (l *latencies) at(percent float64) time.Duration {
	return min(time.Duration(l.histogram.ValueAtPercentile(percent)), l.highest)
}

func (l *latencies) summary() Latency {
	mean := time.Duration(l.sum / float64(max(l.histogram.TotalCount(), 1)))
	return Latency{Mean: mean, P50: l.at(50), P99: l.at(99), P999: l.at(99.9), Max: l.highest}
}

// distribution takes ten steps for each nine of the percentile, for as long as
// there are records to tell them apart.
func (l *latencies) distribution() []Percentile {
	count := float64(l.histogram.TotalCount())
	if count == 0 {
		return nil
	}
	points := []Percentile{{0, min(time.Duration(l.histogram.Min()), l.highest)}}
	for step := 1.0; math.Pow(10, step/10) < count; step++ {
		percent := 100 - 100*math.Pow(10, -step/10)
		points = append(points, Percentile{percent, max(l.at(percent), points[0].Latency)})
	}
	return append(points, Percentile{100, l.highest})
}
