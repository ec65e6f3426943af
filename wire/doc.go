// Package wire turns records and requests into the bytes that a Kafka broker
// reads. It does no I/O and reads no clock.
//
// A [Batch] encodes each record once, as it is appended, into chunks of memory
// that its owner lends it. A [ProduceRequest] copies finished batches straight
// into a connection's buffer, and a [Compressor] shrinks them on the way.
// [ResponseSize] and [DecodeResponse] check and parse what comes back.
package wire
