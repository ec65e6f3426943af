package weirprom

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/monitor"
)

var (
	// From a round trip on one machine to the default delivery timeout.
	timeBuckets = []float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120}
	// From 256 B to 4 MiB.
	sizeBuckets = prometheus.ExponentialBuckets(256, 4, 8)
)

// events has the metrics that a snapshot cannot give, and that hooks feed.
type events struct {
	hooked atomic.Bool
	topics *labelSet

	responseTime, batchSize, queueTime, deliveryTime prometheus.Histogram
	warnings                                         *prometheus.CounterVec
	// A topic that does not exist is forgotten as soon as its records have failed,
	// so no snapshot would show them.
	topicFailures *prometheus.CounterVec
}

func newEvents(producer prometheus.Labels, topics *labelSet) *events {
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets, ConstLabels: producer})
	}
	counters := func(name, label, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: producer}, []string{label})
	}
	return &events{
		topics:        topics,
		responseTime:  histogram("weir_request_response_time_seconds", "A Produce request's wait for its response, or for its connection's end.", timeBuckets),
		batchSize:     histogram("weir_batch_size_bytes", "A delivered batch's size before compression.", sizeBuckets),
		queueTime:     histogram("weir_batch_queue_time_seconds", "A delivered batch's wait for metadata, for more records and for its turn.", timeBuckets),
		deliveryTime:  histogram("weir_batch_delivery_time_seconds", "A delivered batch's time from its first record to its acknowledgement.", timeBuckets),
		warnings:      counters("weir_early_warnings_total", "cause", "Batches that used half of their time."),
		topicFailures: counters("weir_topic_failed_records_total", topics.label, "Records that failed."),
	}
}

func (e *events) batch(b accumulator.Event) {
	if b.Kind == accumulator.EventFailed {
		e.topicFailures.WithLabelValues(e.topics.valueFor(b.Topic)).Add(float64(b.Records))
		return
	}
	e.batchSize.Observe(float64(b.Size))
	e.queueTime.Observe((b.Stages.Metadata + b.Stages.Linger + b.Stages.Queued).Seconds())
	e.deliveryTime.Observe((b.At - b.Created).Seconds())
}

func (e *events) request(r monitor.Request) { e.responseTime.Observe(r.ResponseTime.Seconds()) }
func (e *events) warning(w monitor.Warning) { e.warnings.WithLabelValues(w.Cause.String()).Inc() }

func (e *events) collectors() []prometheus.Collector {
	return []prometheus.Collector{e.responseTime, e.batchSize, e.queueTime, e.deliveryTime, e.warnings, e.topicFailures}
}

func (e *events) Describe(out chan<- *prometheus.Desc) {
	for _, c := range e.collectors() {
		c.Describe(out)
	}
}

func (e *events) Collect(out chan<- prometheus.Metric) {
	if !e.hooked.Load() {
		return
	}
	// Prometheus sees no rise in a series that starts above 0.
	for _, cause := range causes {
		if isExpiry(cause) {
			e.warnings.WithLabelValues(cause.String())
		}
	}
	for _, topic := range e.topics.all() {
		e.topicFailures.WithLabelValues(topic)
	}
	for _, c := range e.collectors() {
		c.Collect(out)
	}
}
