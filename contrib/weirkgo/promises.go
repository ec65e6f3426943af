package weirkgo

import (
	"context"
	"slices"
	"sync"

	"github.com/weir/weir"
)

// An outcome is what became of the record with this tag.
type outcome struct {
	tag       uint64
	offset    int64
	timestamp int64 // in milliseconds
	partition int32
	isRefusal bool // weir did not accept the record, and err is already franz-go's
	err       error
	untagged  *entry // the record, if it was refused before it had a tag
}

func outcomeOf(r *weir.Result) outcome {
	return outcome{tag: r.Tag, offset: r.Offset, timestamp: r.Timestamp.UnixMilli(), partition: r.Partition, err: r.Err}
}

// maxRefusals bounds the refused records that await their promises, as in franz-go: beyond it their
// callers wait. The limit of [pending] bounds the rest, so weir's callbacks never wait.
const maxRefusals = 50_000

// outcomes is the queue of the goroutine that runs the promises, which exists while there are any.
// weir's callbacks cannot run them: it has none for a record that it refuses, and promises must
// neither overlap nor run on their caller's goroutine, which may hold a lock that they take.
type outcomes struct {
	serve func() // runs promises until take returns nothing

	mu        sync.Mutex
	hasRoom   sync.Cond
	queue     []outcome
	refusals  int      // in queue
	tasks     []func() // run after the promises of queue
	isServed  bool
	isClosing bool // lifts the bound, since a promise may be what calls Close
}

func (q *outcomes) add(o outcome) {
	q.mu.Lock()
	if o.isRefusal {
		for q.refusals >= maxRefusals && !q.isClosing {
			q.hasRoom.Wait()
		}
		q.refusals++
	}
	q.queue = append(q.queue, o)
	q.serveLocked()
	q.mu.Unlock()
}

// addTask has task run like a promise, after those of the outcomes so far.
func (q *outcomes) addTask(task func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tasks = append(q.tasks, task)
	q.serveLocked()
}

func (q *outcomes) serveLocked() {
	if !q.isServed {
		q.isServed = true
		go q.serve()
	}
}

// take exchanges the queue for spare. If it returns nothing, its caller must end.
func (q *outcomes) take(spare []outcome) ([]outcome, []func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	queue, tasks := q.queue, q.tasks
	if q.isServed = len(queue)+len(tasks) > 0; !q.isServed {
		return nil, nil
	}
	q.queue, q.refusals, q.tasks = spare[:0], 0, nil
	q.hasRoom.Broadcast()
	return queue, tasks
}

// await returns once the promises of the outcomes so far have run.
func (q *outcomes) await(ctx context.Context) error {
	q.mu.Lock()
	if !q.isServed {
		q.mu.Unlock()
		return nil
	}
	reached := make(chan struct{})
	q.tasks = append(q.tasks, func() { close(reached) })
	q.mu.Unlock()
	select {
	case <-reached:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *outcomes) liftBound() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.isClosing = true
	q.hasRoom.Broadcast()
}

func (c *Client) servePromises() {
	for spare := c.spare; ; {
		queue, tasks := c.outcomes.take(spare)
		if len(queue)+len(tasks) == 0 {
			return
		}
		pages := c.pending.snapshot()
		left := len(queue)
		for group := range slices.Chunk(queue, groupSize) {
			c.keepPromises(pages, group)
			left -= len(group)
			c.pending.settle(group, left == 0)
		}
		c.pending.purgeIfDue()
		clear(queue)
		spare, c.spare = queue, queue
		for _, task := range tasks {
			task()
		}
	}
}

const groupSize = 64

// keepPromises goes over the group once for each step. A loop that takes no lock and calls
// no promise lets the processor fetch many pages, or many records, at once.
// An entry is empty if ProduceSync has stopped waiting for its record.
func (c *Client) keepPromises(pages []*page, group []outcome) {
	var entries [groupSize]entry
	for i := range group {
		at := group[i].untagged
		if at == nil {
			at = &pages[group[i].tag/pageSize].entries[group[i].tag%pageSize]
		}
		entries[i], *at = *at, entry{}
	}
	c.fetched = fetch(entries[:len(group)])
	for i := range group {
		o := &group[i]
		if entries[i].record == nil {
			continue
		}
		if c.fillIn(entries[i].record, o); o.err != nil && !o.isRefusal {
			o.err = deliveryError(o.err, pages[o.tag/pageSize].contexts.err(), c.cfg.Retries)
		}
	}
	for i, e := range entries[:len(group)] {
		if e.record != nil {
			c.tell(e, group[i].err)
		}
	}
}

// tell gives a record back to the program, after which it must not be touched.
func (c *Client) tell(e entry, err error) {
	for _, hook := range c.hooks.unbuffered {
		hook.OnProduceRecordUnbuffered(e.record, err)
	}
	if e.promise != nil {
		e.promise(e.record, err)
	}
}

// fetch reads a field on each cache line of the records. Its result only keeps the reads from being optimized away.
func fetch(entries []entry) (sum int64) {
	for _, e := range entries {
		if r := e.record; r != nil {
			sum += int64(len(r.Key)) + int64(len(r.Headers)) + int64(len(r.Topic)) + r.Offset
		}
	}
	return sum
}
