//go:build !linux

package alarm

import "time"

// New returns a clock, which must be closed.
func New() *Clock { return new(Clock) }

func (*Clock) sleep(time.Duration) {}
