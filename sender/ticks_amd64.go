//go:build !purego

package sender

func (*clock) ticks() uint64 { return cycles() }

// cycles reads the processor's time-stamp counter, in half the time of time.Since.
func cycles() uint64
