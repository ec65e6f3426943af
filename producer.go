package weir

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/core/memwait"
	"github.com/weir/weir/sender"
)

// A Producer sends records to one Kafka cluster. It is safe for concurrent use,
// and one is enough for a program.
type Producer struct {
	acc           *accumulator.Accumulator
	sender        *sender.Sender
	waitPolicy    *memwait.Policy
	transactional bool

	waiters, syncCalls sync.Pool
	refused            atomic.Int64
	blocked            stopwatch
}

// New validates the settings and returns a producer. It needs no broker to be
// up: it connects when the first record comes, or for [Producer.Ping].
func New(cfg Config) (*Producer, error) {
	batching, sending, err := cfg.Parts()
	if err != nil {
		return nil, err
	}
	p := &Producer{transactional: cfg.TransactionalID != ""}
	if p.acc, err = accumulator.New(batching, time.Now()); err != nil {
		return nil, err
	}
	p.waitPolicy = memwait.NewPolicy(p.acc, cfg.MaxBlock, fmt.Sprintf("; buffer.memory is %d", p.acc.Config().BufferMemory))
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
// It waits only when the buffer is full, until ctx ends, Config.MaxBlock has passed or
// r.Deadline comes, and then fails with [ErrBufferFull]. Config.Overflow can have it
// fail at once, or drop older records. Ending ctx later does not touch an accepted record.
// One whose Deadline has passed is refused with [ErrExpired].
func (p *Producer) Produce(ctx context.Context, r Record, done func(Result)) error {
	opts := accumulator.AppendOptions{Done: done}
	p.tieToTransaction(&opts)
	fixDeadline(&r)
	if err := p.sender.Append(&r, opts); err != nil {
		return p.counted(p.awaitRoom(ctx, err, &r, opts))
	}
	return nil
}

// TryProduce is [Producer.Produce], but fails with [ErrBufferFull] instead of waiting.
func (p *Producer) TryProduce(r Record, done func(Result)) error {
	opts := accumulator.AppendOptions{Done: done}
	p.tieToTransaction(&opts)
	fixDeadline(&r)
	return p.counted(p.sender.Append(&r, opts))
}

// fixDeadline ties r's deadline to the monotonic clock, so that no jump of the wall clock moves it.
func fixDeadline(r *Record) {
	if !r.Deadline.IsZero() {
		makeMonotonic(&r.Deadline)
	}
}

// makeMonotonic stores nothing that came from *t, as that would move the caller's key and value to the heap.
func makeMonotonic(t *time.Time) {
	if *t != t.Round(0) { // Equal would not see whether Round has stripped a monotonic reading
		return
	}
	now := time.Now()
	*t = now.Add(t.Sub(now))
}

// counted notes the refusal of a record, if err is one.
func (p *Producer) counted(err error) error {
	if err != nil {
		p.refused.Add(1)
	}
	return err
}

// Flush sends the records accepted so far without lingering, and waits for them
// and their callbacks, or until ctx ends. It does not report failures that went
// to a callback; for the others it returns an [*UnobservedError].
func (p *Producer) Flush(ctx context.Context) error { return p.sender.Flush(ctx) }

// Ping returns nil once records for these topics could be sent: a broker has just answered, each
// topic exists, the leaders of all its partitions have been heard from since the call began, and the
// producer has its ID. So it serves as warm-up and as a readiness probe. With a TransactionalID it
// finds the coordinator in place of getting an ID, and fences nobody. It creates no topic.
//
// It fails at once for a topic that is missing or forbidden. Otherwise it keeps trying until ctx ends,
// or at most for Config.DeliveryTimeout. The error wraps a [*DeliveryError] with the cause, and that of ctx.
func (p *Producer) Ping(ctx context.Context, topics ...string) error {
	return p.sender.Ping(ctx, topics...)
}

// Partitions asks the cluster how many partitions a topic has. It creates no topic, and fails as [Producer.Ping] does.
func (p *Producer) Partitions(ctx context.Context, topic string) (int, error) {
	return p.sender.Partitions(ctx, topic)
}

// Purge withdraws the records of these topics, or of all if none is given, that have not been
// sent, and returns how many. They fail with [CauseCanceled], as not written, and their callbacks
// do not wait for those of earlier records. In a transaction that is a failure like any other.
func (p *Producer) Purge(topics ...string) int { return p.sender.Purge(topics...) }

// Close refuses new records, flushes until ctx ends, and fails what is left with
// [ErrClosed], which it then returns too. It returns with every callback run and
// no goroutine left. It may be called twice, and beside any other call.
// An open transaction is aborted, which is an error unless it was empty.
//
// It waits for callbacks however long they take. A logger, hook, Dial or SASL call
// that is still blocked shortly after ctx ends is abandoned with its goroutine. The
// error names it and wraps that of ctx, but is ErrClosed only if records were given up.
//
// Give it a context of its own, not one that a shutdown signal has already ended.
// It refuses the records of callbacks too: if those write to a dead-letter topic,
// call [Producer.Flush] first.
func (p *Producer) Close(ctx context.Context) error { return p.sender.Close(ctx) }

// Stats returns a snapshot of the producer, each broker and each partition. It
// holds up no caller for long, and may be called from a callback.
func (p *Producer) Stats() Stats {
	s := p.sender.Stats()
	s.BlockedTime, s.Refused = p.blocked.add(p.sender.Now(), 0), p.refused.Load()
	return s
}
