package weirprom

import "github.com/prometheus/client_golang/prometheus"

// A metric says how to read one number from a T.
type metric[T any] struct {
	name, help string
	kind       prometheus.ValueType
	read       func(*T) float64
	// merge combines the gauges of those that share a label value. If it is nil,
	// they have no such series.
	merge func(x, y float64) float64
}

func counter[T any](name, help string, read func(*T) float64) metric[T] {
	return metric[T]{name: name, help: help, kind: prometheus.CounterValue, read: read}
}

func gauge[T any](name, help string, read func(*T) float64) metric[T] {
	sum := func(x, y float64) float64 { return x + y }
	return metric[T]{name: name, help: help, kind: prometheus.GaugeValue, read: read, merge: sum}
}

func (m metric[T]) mergedBy(merge func(x, y float64) float64) metric[T] {
	m.merge = merge
	return m
}

// A family is a metric with the labels of one producer.
type family[T any] struct {
	metric[T]
	desc *prometheus.Desc
}

func newFamilies[T any](metrics []metric[T], producer prometheus.Labels, labels ...string) []family[T] {
	families := make([]family[T], len(metrics))
	for i, m := range metrics {
		families[i] = family[T]{m, prometheus.NewDesc(m.name, m.help, labels, producer)}
	}
	return families
}

func describe[T any](out chan<- *prometheus.Desc, families []family[T]) {
	for _, f := range families {
		out <- f.desc
	}
}

// A breakdown is a counter with a series for each cause, or for each reason.
type breakdown struct{ name, label, help string }

func (b breakdown) describe(producer prometheus.Labels) *prometheus.Desc {
	return prometheus.NewDesc(b.name, b.help, []string{b.label}, producer)
}
