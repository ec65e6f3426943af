// Package wire turns records and requests into the bytes that a Kafka broker
// reads. It does no I/O and reads no clock.
//
// A [Batch] encodes each record once, as it is appended, into chunks of memory
// that its owner lends it. A [ProduceRequest] copies finished batches straight
// into a connection's buffer, and a [Compressor] shrinks them on the way.
//
// A producer needs none of this but the names of a [Codec] and of [Acks]. The rest is
// for those who drain an accumulator into connections of their own.
package wire
