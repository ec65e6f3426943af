package sender

import (
	"sync"
	"sync/atomic"

	"github.com/weir/weir/accumulator"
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

	mu      sync.Mutex // guards pending; no other lock is taken under it
	pending events
	taken   events // belongs to run
}

type events struct {
	warnings []monitor.Warning
	requests []monitor.Request
	batches  []accumulator.Event
}

// intake returns hooks that only add to the queue.
func (q *hookQueue) intake() monitor.Hooks {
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
		if q.count.Load() == maxPendingEvents {
			q.dropped.Add(1)
			return
		}
		*pending = append(*pending, event)
		if q.count.Add(1) == 1 {
			signal(q.due)
		}
	}
}

func (q *hookQueue) run() {
	if q.count.Load() == 0 {
		return
	}
	q.mu.Lock()
	q.taken, q.pending = q.pending, q.taken
	q.count.Store(0)
	q.mu.Unlock()
	tell(q.hooks.Warning, &q.taken.warnings)
	tell(q.hooks.Request, &q.taken.requests)
	tell(q.hooks.Batch, &q.taken.batches)
}

func tell[E any](hook func(E), events *[]E) {
	for _, event := range *events {
		hook(event)
	}
	clear(*events)
	*events = (*events)[:0]
}

// watch connects the hooks and the log to the dispatcher.
func (s *Sender) watch() {
	s.hooks.hooks, s.hooks.due = s.cfg.Hooks, s.callbacks.due
	intake := s.hooks.intake()
	if s.log != nil {
		intake.Warning = chain(s.log.addWarning, intake.Warning)
		intake.Batch = chain(s.log.addOutcome, intake.Batch)
	}
	s.dispatcher.SetHooks(intake)
}

func chain[E any](first, second func(E)) func(E) {
	if second == nil {
		return first
	}
	return func(event E) {
		first(event)
		second(event)
	}
}

// Stats returns a snapshot. BlockedTime and Refused are left to whoever waits for memory.
func (s *Sender) Stats() monitor.Stats {
	now := s.lock()
	stats := s.dispatcher.Stats(now)
	s.mu.Unlock()
	s.dispatcher.AddAccumulator(now, &stats)
	stats.DroppedEvents = s.hooks.dropped.Load()
	return stats
}
