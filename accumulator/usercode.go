package accumulator

import (
	"time"

	"github.com/weir/weir/internal/usercode"
)

// userCode is what the accumulator calls under its lock, and where a failure of that goes.
type userCode struct {
	observer func(Event) // Config.Observe, or the driver's wrapper of it

	report     func(*usercode.Error) // or nil
	unreported *usercode.Error       // the first failure, for RunCallbacks to panic with
}

// guard calls the application's code f under the accumulator's lock, in the middle
// of a change that must be finished. So it recovers a panic, has it reported
// later, and returns it for the caller to work around. A Goexit cannot be
// recovered, and becomes a panic, or the change would be left half made unnoticed.
func (a *Accumulator) guard(name string, f func()) (err error) {
	usercode.Code{Name: name}.Catch(f, func(e *usercode.Error) {
		err = e
		if a.user.report != nil {
			a.user.report(e)
		} else if a.user.unreported == nil {
			a.user.unreported = e
			a.callbacksDue.Store(true)
			a.changed.Store(true)
		}
		if e.Exited {
			panic(e)
		}
	})
	return err
}

// Supervise lets a sender guard the application's code. It replaces each Strategy
// with what wrap returns for it, and Config.Observe with observe. A panic under
// the lock then goes to report, and not out of RunCallbacks.
func (a internals) Supervise(wrap func(s Strategy, linger time.Duration) Strategy, observe func(Event), report func(*usercode.Error)) {
	a.lock(anyTime)
	defer a.unlock()
	a.user.observer, a.user.report = observe, report
	for _, c := range a.classes.All() {
		if c.strategy != nil {
			c.strategy = wrap(c.strategy, c.linger)
		}
	}
}
