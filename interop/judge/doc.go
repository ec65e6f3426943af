// Package judge lets the Java client judge weir's accumulator.
//
// A schedule is a list of steps on a manual clock. The programs in java/judge
// play it on Kafka's RecordAccumulator and Sender, a test here plays it on
// package accumulator, and the two transcripts must be the same text.
//
// A schedule is a line "begin", lines of steps, and a line "end". Times are in
// milliseconds, and broker b leads the partitions that equal b modulo BROKERS.
//
//	begin BATCH_SIZE LINGER TIMEOUT BACKOFF ONE_IN_FLIGHT BROKERS PARTITIONS
//	append PARTITION TIMESTAMP KEY_SIZE VALUE_SIZE HEADERS   a size of -1 is null
//	advance DURATION
//	pass REACHABLE   drain for the brokers whose bits are set, then expire
//	ack BROKER       acknowledge its oldest request
//	retry BROKER     refuse all its requests with a retriable error
//
// A transcript repeats each step after its time, and lists what happened in
// sorted order: batches sent, with a checksum of their bytes, and records
// delivered or failed, with the message.
package judge
