package accumulator

import (
	"fmt"
	"time"
)

// A Strategy decides how long a batch waits for more records.
//
// It is asked per batch, never per record: when the batch is created, when the
// wait that it last gave is over, and, for a destination's longest-waiting
// batch, whenever that destination's [Path] changes. A batch leaves regardless
// when it is full, on a flush, under memory pressure, and once both the linger
// and half of its timeout have passed.
//
// Wait runs under the accumulator's lock: it must be quick and must not call back.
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
	TimeLeft  time.Duration // until its deadline
}

// A Path describes the way to one destination, as last given to [Accumulator.SetPath].
type Path struct {
	// Down says that the last attempt to connect failed.
	Down bool
	// InFlight counts the requests that await a response.
	InFlight int
	// ResponseTime is how long recent requests waited for their responses. Under
	// [PolicyRecord], a backlogged batch with clearly less time left is not sent.
	ResponseTime time.Duration
}

// Fixed is the [Strategy] that lets every batch wait this long after its first
// record. With Config.Linger, it is the default.
type Fixed time.Duration

// Wait implements [Strategy].
func (f Fixed) Wait(batch BatchInfo, _ Path) time.Duration { return time.Duration(f) - batch.Age }

// A Reason says why a batch left.
type Reason uint8

// The reasons. The zero Reason belongs to a batch that is still lingering.
const (
	ReasonSize      Reason = iota + 1 // it was full
	ReasonLinger                      // its wait, by linger.ms or the Strategy, was over
	ReasonFlush                       // Flush, Close or a synchronous send asked for it
	ReasonMemory                      // a record was waiting for its memory
	ReasonRodeAlong                   // a ready batch was leaving for the same destination
)

var reasonNames = [...]string{"lingering", "size", "linger", "flush", "memory", "rode-along"}

// String returns the reason's name, such as "rode-along".
func (r Reason) String() string { return nameOf(reasonNames[:], r, "Reason") }

// ParseStrategy returns the strategy that batching.strategy calls name. That of
// "fixed" is nil, which stands for Config.Linger.
func ParseStrategy(name string) (Strategy, error) {
	if name != "fixed" {
		return nil, fmt.Errorf("unknown strategy %q: use fixed", name)
	}
	return nil, nil
}
