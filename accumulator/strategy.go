package accumulator

import "time"

// A Strategy decides how long a batch waits for more records.
//
// It is asked per batch, never per record: when the batch is created, when the
// wait that it last gave is over, when its queue is rerouted or its gate opens,
// and, for a destination's longest-waiting batch, whenever that destination's
// [Path] changes. A wait that follows another lasts at least 1/1024 of the batch's
// age. A batch leaves regardless when it is full, on a flush, under memory
// pressure, and once both the linger and half of its timeout have passed.
//
// Wait runs under the accumulator's lock: it must be quick and must not call back.
// If it panics, the batch waits for Config.Linger. A producer or a sender does the same
// if it ends its goroutine, logs both, and stops asking one that has blocked for a second.
//
// One that keeps no state, like those of this package, may serve many producers.
type Strategy interface {
	// Wait returns how much longer the batch should wait. Zero or less makes it ready.
	Wait(batch BatchInfo, path Path) time.Duration
}

// BatchInfo is what a [Strategy] sees of a batch.
type BatchInfo struct {
	Topic     string
	Partition int32
	Records   int
	Size      int           // in bytes, before compression
	Age       time.Duration // since its first record
	Quiet     time.Duration // since its last record
	TimeLeft  time.Duration // until its deadline
}

// A Path describes the way to one destination, as last given to [Accumulator.SetPath].
// Its estimates are zero until there is something to base them on.
type Path struct {
	// Down says that the last attempt to connect failed.
	Down bool
	// InFlight counts the requests that await a response, and MaxInFlight is how many may.
	InFlight, MaxInFlight int
	// OldestAge and NewestAge are the times since the first and the last of those
	// were sent. The accumulator keeps them up to date.
	OldestAge, NewestAge time.Duration

	// ResponseTime is how long recent requests waited for their responses. Under
	// [PolicyRecord], a batch with clearly less time left gives way to a later one that has it.
	ResponseTime time.Duration
	// RoundTrip is the shortest of those waits, in which nothing queued, and
	// SlowResponse is the longest, less any time in a queue behind other requests.
	RoundTrip, SlowResponse time.Duration
	// ServiceTime is the part of a round trip in which the broker attends to no
	// other request of the connection. Requests that come closer together queue.
	ServiceTime time.Duration

	// The accumulator fills in the rest. ArrivalRate is the records per second in
	// recent drains, and RecordsPerRequest their mean number in one.
	ArrivalRate, RecordsPerRequest float64
	// LargestBatch is the size, before compression, of the largest batch in the recent drains that are no longer in flight.
	LargestBatch int
	// Lateness is how much longer than asked for recent waits have lasted.
	Lateness time.Duration
}
