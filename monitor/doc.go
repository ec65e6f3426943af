// Package monitor has the types in which a producer tells of itself. Package weir
// has aliases for the two main ones.
//
// [Stats] is a snapshot, for dashboards. Take one whenever they ask:
//
//	s := producer.Stats()
//	fmt.Println(s.Delivered, s.Failed, s.TimeLeft)
//
// [Hooks] are told of each batch and request as it ends, for histograms and traces,
// and of each batch that has used half of its time, which is the moment to raise an
// alarm. Set them before the producer is made:
//
//	cfg.Hooks.Warning = func(w monitor.Warning) { log.Print(w.Topic, ": ", w.Diagnosis) }
//
// Package weirprom serves both to Prometheus. The structs here will gain fields, so
// name the fields in a literal.
package monitor
