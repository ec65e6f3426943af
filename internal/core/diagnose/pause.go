package diagnose

import (
	"time"

	"github.com/weir/weir/internal/core/timerqueue"
)

// pauseThreshold is lateness that ordinary scheduling does not explain.
const pauseThreshold = 100 * time.Millisecond

// Expect notes the time by which the process is to run again.
func (r *Recorder) Expect(wake time.Duration) { r.expected = wake }

// Running notes that the process runs, and records a pause if that is later than expected.
func (r *Recorder) Running(now time.Duration) {
	if now-pauseThreshold >= r.expected {
		r.Paused(r.expected, now)
		r.probeAt = now + pauseThreshold/10 // a starved process soon stops again
		r.expected = timerqueue.Never
	}
}

// NextProbe returns a time at which the driver should wake even if nothing is due.
// A pause of the process shows only as a late timer, so one must be running.
func (r *Recorder) NextProbe(now time.Duration) time.Duration {
	if r.probeAt <= now {
		wait := max(r.Resolution(), pauseThreshold)
		if len(r.pauses) > 0 {
			wait = min(wait, now-r.pauses[len(r.pauses)-1].to)
		}
		r.probeAt = now + wait
	}
	return r.probeAt
}
