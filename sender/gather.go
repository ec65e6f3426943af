package sender

import (
	"sync/atomic"
	"time"
)

// A gathering makes the requests of many callers of ProduceSync fewer and fuller. One
// response wakes many of them, and most come straight back with new records. If the first
// to come back called [dispatch.Dispatcher.Step], its few records would take the place in
// max.in.flight that the response has freed. So while some woken callers have yet to run,
// other callers and the readers skip that step, and the last of the woken asks for it.
//
// Nobody waits for a timer, and a lone caller never waits. The delay is short, because a
// woken caller is runnable, or is in an inline read, which lasts a millisecond at most.
type gathering struct {
	_       [64]byte     // every call writes what follows, and every record reads the sender's other fields
	woken   atomic.Int32 // callers that have all their results, and have not run since
	pending atomic.Bool  // somebody has left a step to the last of them
	_       [64]byte

	// The sender's lock guards these.
	unstepped      bool // a response has come since the last step
	unsteppedSince time.Duration
}

// maxGathering is how long readers go on leaving their steps to others. With many brokers
// and callers there may be no moment at which every woken caller has run.
const maxGathering = 500 * time.Microsecond

// leaveStep reports whether a woken caller will ask for the next step.
func (g *gathering) leaveStep() bool {
	if g.woken.Load() <= 0 {
		return false
	}
	if !g.pending.Load() {
		g.pending.Store(true)
	}
	return g.woken.Load() > 0 // otherwise the last may have missed the store
}

// leaveStepAfterResponse is leaveStep for a reader, which holds the sender's lock.
func (g *gathering) leaveStepAfterResponse(now time.Duration) bool {
	if !g.unstepped {
		g.unstepped, g.unsteppedSince = true, now
	}
	return g.woken.Load() > 1 && now-g.unsteppedSince < maxGathering && g.leaveStep()
}

// AwaitTogether is [Sender.Await] for a caller that reports when it is Woken and has Resumed.
func (i internals) AwaitTogether() {
	if !i.s.gathering.leaveStep() {
		i.s.Await()
	}
}

// Woken notes that a caller has all its results, and is about to be made runnable.
func (i internals) Woken() { i.s.gathering.woken.Add(1) }

// Resumed notes that a woken caller is running again. The last one asks the timer's
// goroutine for the step, and does not take it itself. That goroutine mostly runs
// only once this caller waits again, so the caller's next records share the request.
func (i internals) Resumed() {
	if g := &i.s.gathering; g.woken.Add(-1) == 0 && g.pending.Load() && g.pending.Swap(false) {
		signal(i.s.stepWanted)
	}
}
