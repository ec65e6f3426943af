package accumulator

import (
	"errors"
	"time"

	"github.com/weir/weir/internal/core/planted"
	"github.com/weir/weir/internal/core/spi/decl"
	"github.com/weir/weir/internal/core/timerqueue"
	"github.com/weir/weir/wire"
)

// ErrForgotten means that [Accumulator.Forget] dropped the queue: ask for it again.
var ErrForgotten = errors.New("weir: the queue's topic was forgotten")

// AppendOptions says how a record is accepted and how its result comes back.
type AppendOptions struct {
	// Done receives the record's result, exactly once. If it is nil, a failure
	// is reported by a flush.
	Done func(Result)
	// Waiter, if not nil, joins the line for memory when the record is refused
	// with [ErrBufferFull].
	Waiter *Waiter
	// Sync is for a caller that is waiting for the result. The record's batch
	// does not linger, and Done runs the moment the outcome is known, under the
	// accumulator's lock: it must be quick and must not call back.
	Sync bool

	// With more fields than these, a call could not pass the options in registers.
	flags       appendFlags
	dropped     int    // the bytes that this append has freed by dropping batches
	transaction uint64 // see InTransaction
}

type appendFlags uint8

const (
	anyPartition appendFlags = 1 << iota // see AnyPartition
	inOpenBatch                          // see InOpenBatch
	inCallback                           // see InCallback
)

func (opts *AppendOptions) has(f appendFlags) bool { return opts.flags&f != 0 }

// Append copies a record into a batch. Either it returns an error and done
// never runs, or it returns nil and done runs once, in [Accumulator.RunCallbacks].
//
// A record that is not pinned waits for [Accumulator.SetPartitions] or
// [Accumulator.Assign]. While any does, so do the topic's pinned records, to keep their order.
func (a *Accumulator) Append(now time.Duration, r Record, done func(Result)) error {
	return a.AppendWith(now, a.start.Add(now).UnixMilli(), &r, AppendOptions{Done: done})
}

// AppendWith is [Accumulator.Append] with options, and with the timestamp for a
// record that has none, in milliseconds since 1970.
func (a *Accumulator) AppendWith(now time.Duration, timestamp int64, r *Record, opts AppendOptions) error {
	if err := a.Check(r); err != nil {
		return err
	}
	c, err := a.describeRecord(now, timestamp, r, &opts)
	if err != nil {
		return err
	}
	a.lock(now)
	t, partition := a.topic(r.Topic), r.Partition.orUnassigned()
	if t.unassigned != nil && t.unassigned.head != nil {
		partition = Unassigned
	} else if partition == Unassigned && t.partitions > 0 {
		size := 0 // a caller that waits has been counted at its first try
		if w := opts.Waiter; w == nil || w.ticket == 0 && !w.hasTried {
			size = wire.SizeAlone(r.Key, r.Value, r.Headers) - wire.BatchOverhead
		}
		partition = t.choose(r.Key, size)
	}
	return a.queue(t, partition).appendAndUnlock(r, &c, &opts)
}

// TryAppend is the fast path of [Queue.Append]. It takes the record only if the
// open batch has room in memory that it already holds, which changes no
// schedule and needs only this queue's lock. So now may be a little stale.
func (q *Queue) TryAppend(now time.Duration, timestamp int64, r *Record, done func(Result)) bool {
	return internals{}.TryAppend(q, now, timestamp, r, &AppendOptions{Done: done})
}

// TryAppend is [Queue.TryAppend] with options. A Sync record joins only a batch that has
// another, and so is ready already.
func (internals) TryAppend(q *Queue, now time.Duration, timestamp int64, r *Record, opts *AppendOptions) bool {
	a, done, isSync := q.topic.acc, opts.Done, opts.Sync
	timestamp, ok := r.timestamp(timestamp)
	if !ok || r.Partition.partition < 0 {
		return false
	}
	kind, expires := opts.kind(r), timerqueue.Never
	if !r.Deadline.IsZero() {
		if expires = a.expiresAt(now, r.Deadline); expires <= now {
			return false
		} else if expires != timerqueue.Never {
			kind |= timedRun
		}
	}
	if !q.mu.TryLock() {
		q.mu.Lock()
		q.contended++
	}
	b := q.filling
	if b == nil {
		q.mu.Unlock()
		return false
	}
	q.prefetch(b, kind)
	ended := a.hasEnded(opts.transaction) && !planted.Is(planted.WaiterTakesFastPath)
	if now-b.opened > q.topic.openFor || a.refusing.Load() || ended || isSync && !b.hasSync {
		q.mu.Unlock()
		return false
	}
	n, choice := len(b.runs), r.Partition.orUnassigned()
	last := &b.runs[n-1]
	joins := last.takes(done, r.Tag, timestamp, choice, kind)
	from, extendsSpan := b.Size(), false
	if kind&timedRun != 0 {
		extendsSpan = b.extendsSpan(expires)
		joins, ok = joins && extendsSpan, extendsSpan || b.own.Load().fitsFastPath(expires)
	}
	ok = ok && (joins || n < cap(b.runs)) && b.records.TryAppend(r.Key, r.Value, r.Headers, timestamp, int(b.limit))
	switch {
	case !ok:
	case joins:
		last.extend(r.Tag)
	default:
		last = b.newRun()
		last.done, last.tag, last.timestamp, last.choice, last.count, last.kind = done, r.Tag, timestamp, choice, 1, kind
		b.hasCallbacks = b.hasCallbacks || done != nil && !isSync
		b.kinds |= kind
	}
	if ok {
		b.lastAppend = now
		if kind&timedRun != 0 {
			b.own.Load().note(b, extendsSpan, expires, from-wire.BatchOverhead, b.Size()-wire.BatchOverhead)
		}
		q.hint(b, last, b.Size()-from)
	}
	q.mu.Unlock()
	return ok
}

// Append is [Accumulator.AppendWith] for a caller that has chosen the queue. It
// does not look at the record's topic.
func (q *Queue) Append(now time.Duration, timestamp int64, r *Record, opts AppendOptions) error {
	if err := q.topic.acc.checkContent(r); err != nil {
		return err
	}
	c, err := q.topic.acc.describeRecord(now, timestamp, r, &opts)
	if err != nil {
		return err
	}
	if q.appendUnderQueueLock(now, r, &c, &opts) {
		return nil
	}
	q.topic.acc.lock(now)
	return q.appendAndUnlock(r, &c, &opts)
}

// appendUnderQueueLock starts or grows a batch under the queue's lock alone. It reports false if
// the record must be refused or wait, or would end the linger of an older batch.
func (q *Queue) appendUnderQueueLock(now time.Duration, r *Record, c *recordInfo, opts *AppendOptions) bool {
	a := q.topic.acc
	now = max(now, time.Duration(a.latest.Load()))
	q.mu.Lock()
	defer q.mu.Unlock()
	b, d := q.filling, q.dest
	if opts.Waiter != nil || d == &a.unrouted || a.refusing.Load() || a.hasEnded(opts.transaction) {
		return false
	}
	var size int
	if b == nil {
		size = wire.SizeAlone(r.Key, r.Value, r.Headers) - wire.BatchOverhead
		if !q.mayStart || opts.has(inOpenBatch) || wire.BatchOverhead+size >= int(q.limit) {
			return false
		}
	} else {
		size = b.records.SizeOf(r.Key, r.Value, r.Headers, c.timestamp)
		if b.Size()+size >= int(b.limit) || now-b.opened > q.topic.openFor || c.isSync() && !b.hasSync {
			return false
		}
	}
	need := q.plan(b, size, c, 2*int(min(d.credit.Load(), q.topic.allowance.Load()))) // about half of what is free is lent
	if !q.spend(b, need.bytes) {
		return false
	}
	isNew := b == nil
	if isNew {
		b = q.open(now, need.class)
	}
	a.pools.provide(b, &need)
	b.addToRuns(c, size)
	b.lastAppend = now
	q.write(b, r, c)
	if isNew {
		a.announce(b)
	}
	a.announceDeadline(b, now, c)
	return true
}

func (q *Queue) write(b *Batch, r *Record, c *recordInfo) {
	from := b.Size()
	b.records.Append(r.Key, r.Value, r.Headers, c.timestamp)
	q.hint(b, &b.runs[len(b.runs)-1], b.Size()-from)
}

// appendAndUnlock is entered with the accumulator's lock, and lets it go before
// the copy, so that a large record holds up only its own partition.
func (q *Queue) appendAndUnlock(r *Record, c *recordInfo, opts *AppendOptions) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	b, err := q.prepareAndUnlock(r, c, opts)
	if err == nil {
		q.write(b, r, c)
	}
	return err
}

func (q *Queue) prepareAndUnlock(r *Record, c *recordInfo, opts *AppendOptions) (*Batch, error) {
	a := q.topic.acc
	defer a.unlock()
	var (
		b   *Batch
		err error
	)
	for b == nil && err == nil {
		a.collect() // another caller may have started the batch that is filling
		b, err = q.prepare(r, c, opts)
	}
	if t := q.topic; err != nil && !t.used {
		delete(a.topics, t.name) // Unrouted never lists a topic without a batch, so the driver would never Forget it
	}
	a.noteWake()
	return b, err
}

// prepare does all of an append but the copy: it finds or starts a batch, takes
// memory and updates the schedule. Its caller holds both locks. If it has dropped a batch to
// make room, it returns neither a batch nor an error.
func (q *Queue) prepare(r *Record, c *recordInfo, opts *AppendOptions) (*Batch, error) {
	a := q.topic.acc
	switch {
	case a.refusal != nil:
		return nil, a.refusal
	case a.hasEnded(opts.transaction) || a.isStale(opts.Waiter) && !planted.Is(planted.WaiterCrossesOver):
		return nil, a.ended
	case q.topic.queues == nil:
		return nil, ErrForgotten
	}
	b, size := q.fit(a.now, r.Key, r.Value, r.Headers, c.timestamp)
	if b == nil && opts.has(inOpenBatch) {
		a.scheduleWithoutStrategy(q)
		return nil, decl.ErrNeedsBatch
	}
	need := a.plan(q, b, size, c)
	by := a.admit(q, need.bytes, opts)
	if q.isOverShare = by&byQueueShare != 0; by != 0 {
		a.scheduleWithoutStrategy(q)
		return nil, a.overflow(q, need.bytes, by, opts)
	}
	isNew := b == nil
	if isNew {
		b = q.open(a.now, need.class)
		a.enqueue(b, nil)
		a.allowStarts(q)
	}
	a.provide(b, &need)
	a.noteDominant(q)
	a.lend(q.dest)
	a.lendToTopic(q.topic)
	b.addToRuns(c, size)
	b.lastAppend = a.now
	switch {
	case b.Size()+size >= int(b.limit):
		a.markReady(b, ReasonSize)
	case opts.Sync:
		a.markReady(b, ReasonFlush)
	case isNew:
		a.decideLinger(b, 1, b.Size()+size)
	}
	a.scheduleWithoutStrategy(q)
	a.announceDeadline(b, a.now, c)
	a.collect()
	return b, nil
}

// fit returns the batch that is filling if the record belongs in it, and the record's
// size there. Otherwise it seals that batch, and returns the size in a new one.
func (q *Queue) fit(arrived time.Duration, key, value []byte, headers []Header, timestamp int64) (*Batch, int) {
	if b := q.filling; b != nil {
		size := b.records.SizeOf(key, value, headers, timestamp)
		switch {
		case b.Size()+size > int(b.limit):
			q.sealLocked()
			q.topic.acc.markReady(b, ReasonSize)
		case arrived-b.opened > q.topic.openFor:
			q.sealLocked()
			q.topic.acc.markReady(b, ReasonLinger)
		default:
			return b, size
		}
	}
	return nil, wire.SizeAlone(key, value, headers) - wire.BatchOverhead
}
