package weirprom

import (
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// other is the label value of all beyond the limit. Kafka allows no such topic name.
const other = "(other)"

// A labelSet bounds the values of a label. It never takes one back: each new value
// costs Prometheus new series, however few are in use at a time.
type labelSet struct {
	label string
	limit int

	mu     sync.Mutex // guards values
	values map[string]bool
}

// valueFor returns name if it has a place or can get one, and otherwise other.
func (s *labelSet) valueFor(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = make(map[string]bool)
	}
	if !s.values[name] && len(s.values) >= s.limit {
		name = other
	}
	s.values[name] = true
	return name
}

func (s *labelSet) all() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.values))
}

// A group has the series of all topics, or of all brokers: its members.
//
// A member's counts start again when the producer forgets it, so a counter here
// adds up their rises from scrape to scrape. A member that is gone keeps its
// counters, and has no gauges.
type group[T any] struct {
	families []family[T]
	labels   *labelSet
	previous map[string]readings // of the last scrape's members, by name
	series   map[string]readings // by label value
}

// readings has a number for each family of a group.
type readings []float64

func newGroup[T any](metrics []metric[T], producer prometheus.Labels, labels *labelSet) *group[T] {
	return &group[T]{families: newFamilies(metrics, producer, labels.label), labels: labels, series: make(map[string]readings)}
}

func (g *group[T]) collect(out chan<- prometheus.Metric, members iter.Seq2[string, *T]) {
	current, present := make(map[string]readings, len(g.previous)), make(map[string]bool)
	for name, member := range members {
		now, value := g.read(member), g.labels.valueFor(name)
		g.add(value, g.previous[name], now, !present[value])
		current[name], present[value] = now, true
	}
	g.previous = current

	for value, series := range g.series {
		for i, f := range g.families {
			if f.kind == prometheus.CounterValue || present[value] && (value != other || f.merge != nil) {
				out <- sample(f.desc, f.kind, series[i], value)
			}
		}
	}
}

func (g *group[T]) read(member *T) readings {
	r := make(readings, len(g.families))
	for i, f := range g.families {
		r[i] = f.read(member)
	}
	return r
}

// add takes one member into the series of a label value. The first to do so in a
// scrape replaces the gauges.
func (g *group[T]) add(value string, before, now readings, first bool) {
	if g.series[value] == nil {
		g.series[value] = make(readings, len(now))
	}
	series, fresh := g.series[value], before == nil || g.fell(before, now)
	for i, f := range g.families {
		switch {
		case f.kind == prometheus.CounterValue && fresh:
			series[i] += now[i]
		case f.kind == prometheus.CounterValue:
			series[i] += now[i] - before[i]
		case first:
			series[i] = now[i]
		case f.merge != nil:
			series[i] = f.merge(series[i], now[i])
		}
	}
}

// fell reports whether a member was forgotten, and came back, between two scrapes.
func (g *group[T]) fell(before, now readings) bool {
	for i, f := range g.families {
		if f.kind == prometheus.CounterValue && now[i] < before[i] {
			return true
		}
	}
	return false
}
