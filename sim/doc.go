// Package sim plays the producer's own accumulator and dispatcher against a
// modelled Kafka cluster, in virtual time. Two minutes of outage take about a
// millisecond, and one seed always gives the same events.
//
// Describe the cluster, the traffic and the faults in a [Scenario], and give it
// to [Run]. The [Report] has each record's outcome and each batch's life.
//
// [ReadScenario] reads a scenario from a YAML file, and [Builtin] has one for each common
// way in which records fail. The command "weir sim" plays both.
//
// Every run also checks the delivery contract against the brokers' logs, and
// fails with [ErrContract] if the producer broke it.
package sim
