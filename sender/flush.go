package sender

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/dispatch"
)

// Flush sends every record accepted so far without lingering, and waits for
// their outcomes and callbacks; inside a callback, for their outcomes alone. It
// returns the context's error if that ends first, and an
// [*accumulator.UnobservedError] if records without a callback have failed.
func (s *Sender) Flush(ctx context.Context) error {
	flush, finished := s.awaitFlush(ctx, s.InCallback())
	unobserved := s.acc.EndFlush(flush)
	switch {
	case finished:
		return unobserved
	case unobserved == nil:
		return ctx.Err()
	default:
		return errors.Join(ctx.Err(), unobserved)
	}
}

func (s *Sender) awaitFlush(ctx context.Context, skipCallbacks bool) (flush *accumulator.Flush, finished bool) {
	done := make(chan struct{}, 1)
	flush = &accumulator.Flush{Done: func() { done <- struct{}{} }, SkipCallbacks: skipCallbacks}
	s.acc.BeginFlush(s.clock.now(), flush)
	s.Wake()
	select {
	case <-done:
		return flush, true
	case <-ctx.Done():
		return flush, len(done) > 0
	}
}

// Close closes the accumulator to new records, flushes it until the context
// ends, and fails what is left with [accumulator.ErrClosed]. It returns with
// every callback run and no goroutine left; inside a callback, the remaining
// callbacks follow that one. It may be called again, and beside any other call.
// An open transaction is aborted, not flushed.
func (s *Sender) Close(ctx context.Context) error {
	closedBefore := false
	select {
	case <-s.quit:
		closedBefore = true
	default:
	}
	s.acc.Close()
	aborted := s.call(ctx, &dispatch.Call{Kind: dispatch.CallWindUp})
	flush, _ := s.awaitFlush(ctx, true)
	abandoned := s.stop(ctx)
	err := s.acc.EndFlush(flush)
	s.running.Wait()
	if !s.InCallback() {
		<-s.callbacks.ended
	}
	if abandoned = cmp.Or(aborted, abandoned); abandoned != nil && !closedBefore {
		return errors.Join(abandoned, err)
	}
	return err
}

// stop returns an error if it, or an earlier call, gave records up.
func (s *Sender) stop(ctx context.Context) error {
	now := s.lock()
	defer s.stepAndUnlock(now)
	if s.stopped {
		return s.abandoned
	}
	s.stopped = true
	s.timer.Stop()
	if records := s.dispatcher.Stop(now); records > 0 {
		s.abandoned = fmt.Errorf("%w with %d record(s) undelivered: %w", accumulator.ErrClosed, records, ctx.Err())
	}
	close(s.quit) // only now that every record has its outcome
	return s.abandoned
}
