package accumulator

import "time"

// These are the last release's names for two internal methods.

func (a internals) Branch(destination int32) int32 { return a.AddConn(destination) }

func (a internals) Sift(now time.Duration, b *Batch, bad func(int) bool, failure DeliveryError) *Batch {
	return a.DropInvalidRecords(now, b, bad, failure)
}
