// Package decl declares the part of package spi that package accumulator must name
// too. It is a package of its own because spi imports accumulator.
package decl

import (
	"errors"
	"math"
	"time"
)

// A Pass is the argument of the calls named Internal. No other module can name it, so
// none will come to depend on them by accident.
type Pass struct{ _ struct{} }

// GateNeedsAddPartitionsToTxn is the accumulator.Gate of a partition that is not yet part of
// the transaction. It is shut, and NeedsAddPartitionsToTxn lists the queue while it holds a batch.
const GateNeedsAddPartitionsToTxn = 128

// ErrNeedsBatch refuses a record that may only join the open batch, and does not fit there.
var ErrNeedsBatch = errors.New("weir: the record needs a new batch")

// ErrMayNotWait is part of a refusal for memory whose caller must not wait.
var ErrMayNotWait = errors.New("the topic's buffer.overflow does not let a caller wait")

// Limits are the settings of a topic that a sender needs to know, as they act.
type Limits struct {
	Linger, Timeout time.Duration
	Lifetime        time.Duration // of a batch that cannot be sent; under the legacy policy it can be shorter
	BatchSize       int
	Drops           bool // its buffer.overflow is drop-oldest
}

// BatchesPerRequest is the most batches that one drain takes when memory is short. The
// producer handles a batch in about 8 µs, so it can replace only so many in a round trip;
// the requests in flight share that number.
func BatchesPerRequest(roundTrip time.Duration, maxInFlight int) int {
	const least, perBatch = 128, 8 * time.Microsecond
	inFlight := int(min(roundTrip/perBatch, math.MaxInt32))
	return max(inFlight/max(maxInFlight, 1), least)
}

// Written is where and when a broker has put a batch. Either may be -1.
type Written struct{ Offset, AppendTime int64 }

// Load is what a partitioner needs to know of a queue.
type Load struct {
	Available bool // it has a destination, and that is not down
	OverShare bool // it or its destination holds all the memory that one may
	Broker    int32
	Appended  int64         // bytes ever appended, batch headers included
	Held      int           // bytes of the memory budget
	Lag       time.Duration // the age of the oldest batch that awaits its outcome
	Contended int           // appends, ever, that had to wait for another
}
