package weir

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/sender"
)

// A Producer sends records to one Kafka cluster. It is safe for concurrent use,
// and one is enough for a program.
type Producer struct {
	acc           *accumulator.Accumulator
	sender        *sender.Sender
	maxBlock      time.Duration
	transactional bool

	waiters, syncCalls sync.Pool
	refused            atomic.Int64
	blocked            stopwatch
}

// New validates the settings and returns a producer. It needs no broker to be
// up: it connects when the first record comes.
func New(cfg Config) (*Producer, error) {
	batching, sending, err := cfg.Parts()
	if err != nil {
		return nil, err
	}
	p := &Producer{maxBlock: cfg.MaxBlock, transactional: cfg.TransactionalID != ""}
	if p.acc, err = accumulator.New(batching, time.Now()); err != nil {
		return nil, err
	}
	if p.sender, err = sender.New(p.acc, sending); err != nil {
		return nil, err
	}
	return p, nil
}

// Produce copies a record into the buffer. Either it returns an error, and done
// never runs; or it returns nil, and done runs exactly once, by the record's
// deadline unless earlier callbacks are slow. If done is nil, a failure is
// returned by [Producer.Flush] or [Producer.Close].
//
// It waits only when the buffer is full, until ctx ends or Config.MaxBlock has
// passed, and then fails with [ErrBufferFull]. Ending ctx later does not touch
// an accepted record.
func (p *Producer) Produce(ctx context.Context, r Record, done func(Result)) error {
	err := p.sender.Append(&r, accumulator.AppendOptions{Done: done})
	if err != nil {
		return p.awaitRoom(ctx, err, &r, accumulator.AppendOptions{Done: done})
	}
	return nil
}

// TryProduce is [Producer.Produce], but fails with [ErrBufferFull] instead of waiting.
func (p *Producer) TryProduce(r Record, done func(Result)) error {
	return p.counted(p.sender.Append(&r, accumulator.AppendOptions{Done: done}))
}

// counted returns the error with which a call ends.
func (p *Producer) counted(err error) error {
	if err != nil && errors.Is(err, ErrBufferFull) {
		p.refused.Add(1)
	}
	return err
}

// A waiter is a caller that waits for memory.
type waiter struct {
	accumulator.Waiter
	woken   chan struct{}
	timeout *time.Timer
}

func (p *Producer) takeWaiter() *waiter {
	if w, ok := p.waiters.Get().(*waiter); ok {
		w.timeout.Reset(p.maxBlock)
		return w
	}
	w := &waiter{woken: make(chan struct{}, 1), timeout: time.NewTimer(p.maxBlock)}
	w.Wake = func() {
		select {
		case w.woken <- struct{}{}:
		default:
		}
	}
	return w
}

// awaitRoom appends a record that was refused with err, if waiting can help.
func (p *Producer) awaitRoom(ctx context.Context, err error, r *Record, opts accumulator.AppendOptions) error {
	// A callback would wait for the memory that its own return frees.
	if !errors.Is(err, ErrBufferFull) || p.maxBlock == 0 || p.sender.InCallback() {
		return p.counted(err)
	}
	w := p.takeWaiter()
	p.blocked.add(p.sender.Now(), 1)
	defer func() {
		p.blocked.add(p.sender.Now(), -1)
		w.timeout.Stop()
		p.acc.EndWait(&w.Waiter)
		p.waiters.Put(w)
		p.sender.Wake()
	}()
	opts.Waiter = &w.Waiter
	for {
		if err := p.sender.Append(r, opts); !errors.Is(err, ErrBufferFull) {
			return err
		}
		select {
		case <-w.woken:
		case <-ctx.Done():
			return p.counted(fmt.Errorf("%w: %w", ErrBufferFull, ctx.Err()))
		case <-w.timeout.C:
			return p.counted(fmt.Errorf("%w: no room came within max.block.ms, which is %v; buffer.memory is %d",
				ErrBufferFull, p.maxBlock, p.acc.Config().BufferMemory))
		}
	}
}

// Flush sends the records accepted so far without lingering, and waits for them
// and their callbacks, or until ctx ends. It does not report failures that went
// to a callback; for the others it returns an [*UnobservedError].
func (p *Producer) Flush(ctx context.Context) error { return p.sender.Flush(ctx) }

// Close refuses new records, flushes until ctx ends, and fails what is left with
// [ErrClosed], which it then returns too. It returns with every callback run and
// no goroutine left. It may be called twice, and beside any other call.
// An open transaction is aborted, which is an error unless it was empty.
func (p *Producer) Close(ctx context.Context) error { return p.sender.Close(ctx) }

// Stats returns a snapshot of the producer, each broker and each partition. It
// holds up no caller for long, and may be called from a callback.
func (p *Producer) Stats() Stats {
	s := p.sender.Stats()
	s.BlockedTime, s.Refused = p.blocked.add(p.sender.Now(), 0), p.refused.Load()
	return s
}

// A stopwatch sums the time that callers spend waiting, those that still are included.
type stopwatch struct {
	mu        sync.Mutex
	waiting   int
	total, at time.Duration
}

// add changes the number that wait, and returns the sum so far.
func (s *stopwatch) add(now time.Duration, waiting int) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total += time.Duration(int64(s.waiting) * int64(max(now-s.at, 0)))
	s.waiting, s.at = s.waiting+waiting, max(now, s.at)
	return s.total
}
