// Package monitor has the types in which a producer tells of itself.
//
// [Stats] is a snapshot, for dashboards: take one with Producer.Stats whenever
// they ask. [Hooks] are told of each batch and request as it ends, for histograms
// and traces, and of each batch that has used half of its time, which is the
// moment to raise an alarm. Set them in the producer's Config.
//
// Package weirprom serves both to Prometheus.
package monitor
