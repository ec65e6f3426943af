package sender

import (
	"sync"
	"sync/atomic"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/core/meter"
	"github.com/weir/weir/internal/usercode"
	"github.com/weir/weir/monitor"
)

// maxPendingEvents bounds the memory that slow hooks can take, at a few megabytes.
const maxPendingEvents = 16 << 10

// A hookQueue carries events from under the locks to the callbacks' goroutine.
type hookQueue struct {
	hooks   monitor.Hooks
	due     chan<- struct{}
	count   atomic.Int32 // of pending
	dropped atomic.Int64

	mu        sync.Mutex // guards pending and abandoned; no other lock is taken under it
	pending   events
	abandoned bool

	taken  events       // belongs to the callbacks' goroutine
	untold atomic.Int32 // the events at the end of taken whose hooks have yet to be called; negative means none
}

type events struct {
	warnings []monitor.Warning
	requests []monitor.Request
	batches  []accumulator.Event
}

func (e *events) len() int { return len(e.warnings) + len(e.requests) + len(e.batches) }

func (e *events) reset() {
	clear(e.warnings)
	clear(e.requests)
	clear(e.batches)
	e.warnings, e.requests, e.batches = e.warnings[:0], e.requests[:0], e.batches[:0]
}

// enqueuers returns hooks that only add to the queue.
func (q *hookQueue) enqueuers() monitor.Hooks {
	return monitor.Hooks{
		Warning: queueFor(q, q.hooks.Warning, &q.pending.warnings),
		Request: queueFor(q, q.hooks.Request, &q.pending.requests),
		Batch:   queueFor(q, q.hooks.Batch, &q.pending.batches),
	}
}

func queueFor[E any](q *hookQueue, hook func(E), pending *[]E) func(E) {
	if hook == nil {
		return nil
	}
	return func(event E) {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.count.Load() == maxPendingEvents || q.abandoned {
			q.dropped.Add(1)
			return
		}
		*pending = append(*pending, event)
		if q.count.Add(1) == 1 {
			signal(q.due)
		}
	}
}

// take moves the pending events to taken, and reports whether there are any for
// tell. If a hook that panicked or exited has left some in taken, those come first.
func (q *hookQueue) take() bool {
	if q.untold.Load() > 0 {
		return true
	}
	if q.count.Load() == 0 {
		return false
	}
	q.taken.reset()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.taken, q.pending = q.pending, q.taken
	q.untold.Store(q.count.Swap(0))
	return true
}

// tell calls the hooks for the events in taken. It counts each off before its
// call, so that none is repeated after a panic.
func (q *hookQueue) tell() {
	e := &q.taken
	for left := q.untold.Add(-1); left >= 0; left = q.untold.Add(-1) {
		switch i := e.len() - 1 - int(left); {
		case i < len(e.warnings):
			q.hooks.Warning(e.warnings[i])
		case i < len(e.warnings)+len(e.requests):
			q.hooks.Request(e.requests[i-len(e.warnings)])
		default:
			q.hooks.Batch(e.batches[i-len(e.warnings)-len(e.requests)])
		}
	}
	e.reset()
}

// abandon drops every event that has not been told, and all later ones.
func (q *hookQueue) abandon() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.abandoned = true
	q.dropped.Add(int64(q.count.Swap(0) + max(q.untold.Swap(0), 0)))
}

// watch connects the hooks and the log to the dispatcher.
func (s *Sender) watch() {
	s.hooks.hooks, s.hooks.due = s.cfg.Hooks, s.callbacks.due
	hooks := s.hooks.enqueuers()
	if s.cfg.Logger != nil {
		hooks.Warning = usercode.Chain(s.log.addWarning, hooks.Warning)
		hooks.Batch = usercode.Chain(s.log.addOutcome, hooks.Batch)
	}
	s.dispatcher.SetHooks(hooks)
}

// Stats returns a snapshot. BlockedTime and Refused are left to whoever waits for memory.
func (s *Sender) Stats() monitor.Stats {
	now := s.lock()
	stats := s.dispatcher.Stats(now)
	s.mu.Unlock()
	meter.AddAccumulator(&stats, s.acc, now)
	stats.DroppedEvents = s.hooks.dropped.Load()
	return stats
}
