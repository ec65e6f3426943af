// Package alarm sleeps more exactly than [time.Sleep] does.
//
// An idle Go process on Linux waits in whole milliseconds, which is more than the
// latencies that a benchmark must imitate and measure. Spinning would take a core
// from the producer. A timerfd wakes a goroutine through the network poller, as a
// request wakes a server's handler. Other systems get time.Sleep.
package alarm

import (
	"os"
	"time"
)

// A Clock serves one goroutine at a time.
type Clock struct {
	timer *os.File // nil if the system has none to give
	fd    int      // asking timer for it would make it blocking
}

// SleepUntil returns at t, or soon after.
func (c *Clock) SleepUntil(t time.Time) {
	if wait := time.Until(t); wait > 0 && c.timer != nil {
		c.sleep(wait)
	}
	time.Sleep(time.Until(t))
}

// Close releases the clock.
func (c *Clock) Close() {
	if c.timer != nil {
		_ = c.timer.Close()
	}
}
