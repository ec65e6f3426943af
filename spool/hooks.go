package spool

import (
	"sync"

	"github.com/weir/weir/monitor"
)

// oneAtATime wraps the hooks in one lock. A producer never runs its hooks concurrently,
// and the spool keeps that promise although it has a producer for each topic.
func oneAtATime(h monitor.Hooks) monitor.Hooks {
	mu := new(sync.Mutex)
	return monitor.Hooks{Batch: locked(mu, h.Batch), Request: locked(mu, h.Request), Warning: locked(mu, h.Warning)}
}

func locked[Event any](mu *sync.Mutex, hook func(Event)) func(Event) {
	if hook == nil {
		return nil
	}
	return func(e Event) {
		mu.Lock()
		defer mu.Unlock()
		hook(e)
	}
}
