package weir

import (
	"context"
	"errors"
	"sync"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/core/spi"
	"github.com/weir/weir/internal/core/spi/decl"
	"github.com/weir/weir/sender"
)

// ProduceSync sends records without lingering and waits for their results: one
// for each, in order. The error is the first of theirs.
//
// If ctx ends first, a record that was accepted is still sent. Its result has the context's
// error, MaybeWritten and a diagnosis of its delay so far.
//
// A record that is too large, invalid or past its Deadline fails alone. After one that finds no
// room, or finds that the transaction in which the call began is not open, the rest are not
// sent, to keep the order.
func (p *Producer) ProduceSync(ctx context.Context, rs ...Record) ([]Result, error) {
	results := make([]Result, len(rs))
	call := p.takeSyncCall(results)
	p.appendSync(ctx, call, rs)
	if p.awaitResults(ctx, call) {
		call.results, call.dones = nil, nil
		p.syncCalls.Put(call)
	} else {
		p.cancelMissing(ctx, call, rs, results)
	}
	var first error
	for i := range results {
		results[i].Tag = rs[i].Tag
		if first == nil {
			first = results[i].Err
		}
	}
	return results, first
}

func (p *Producer) appendSync(ctx context.Context, call *syncCall, rs []Record) {
	opts := accumulator.AppendOptions{Done: call.done, Sync: true}
	p.tieToTransaction(&opts)
	stop := ctx.Err()
	for i, r := range rs {
		if p.transactional { // a failed commit quotes the record's own tag
			opts.Done = call.doneAt(i)
			call.dones = append(call.dones, opts.Done)
		} else {
			r.Tag = uint64(i)
		}
		fixDeadline(&r)
		err := stop
		if err == nil {
			if err = p.sender.Append(&r, opts); err != nil {
				err = p.awaitRoom(ctx, err, &r, opts)
			}
		}
		if p.counted(err) == nil {
			continue
		}
		cause, isLate := CauseRejected, false
		switch {
		case errors.Is(err, ErrClosed):
			cause, stop = CauseClosed, err
		case ctx.Err() != nil && errors.Is(err, ctx.Err()):
			cause, stop = CauseCanceled, err
		case errors.Is(err, ErrTransactionState), errors.As(err, new(*TransactionError)):
			stop = err
		case errors.Is(err, ErrExpired):
			isLate = true
		case errors.Is(err, ErrBufferFull):
			stop = err
		}
		refused := spi.Failure(&rs[i], cause, err, false)
		if failure, ok := errors.AsType[*DeliveryError](refused.Err); ok {
			failure.OwnDeadline = isLate
		}
		refused.Tag = uint64(i)
		call.done(refused)
	}
}

// cancelMissing gives results to the records that had none when the caller stopped waiting.
func (p *Producer) cancelMissing(ctx context.Context, call *syncCall, rs []Record, results []Result) {
	missing := make(map[uint64]*DeliveryError)
	first := -1
	for i := len(results) - 1; i >= 0; i-- {
		if results[i].Topic == "" && results[i].Err == nil {
			results[i], first = spi.Failure(&rs[i], CauseCanceled, ctx.Err(), true), i
			missing[uint64(i)], _ = errors.AsType[*DeliveryError](results[i].Err)
		}
	}
	done, records := call.done, len(missing)
	if p.transactional { // each record would take a search of its own
		done, records = call.dones[first], 1
	}
	p.sender.Internal(decl.Pass{}).ExplainSync(done, records, func(index uint64, delay *DeliveryError) {
		if p.transactional {
			index = uint64(first)
		}
		e := missing[index]
		e.Diagnosis, e.Broker, e.Address, e.Attempts, e.Stages = delay.Diagnosis, delay.Broker, delay.Address, delay.Attempts, delay.Stages
	})
}

// A syncCall collects the results of one ProduceSync. They are tagged by index.
type syncCall struct {
	done     func(Result)
	dones    []func(Result) // in a transaction, that of each record
	finished chan struct{}
	sender   *sender.Sender

	mu        sync.Mutex // guards what follows; collect takes it under the accumulator's lock
	results   []Result   // nil once the caller has stopped waiting
	remaining int        // the results that have yet to come
	waiting   bool       // the caller has appended all, and needs finished
}

func (p *Producer) takeSyncCall(results []Result) *syncCall {
	call, ok := p.syncCalls.Get().(*syncCall)
	if !ok {
		call = &syncCall{finished: make(chan struct{}, 1), sender: p.sender}
		call.done = call.collect
	}
	call.mu.Lock()
	defer call.mu.Unlock()
	call.results, call.remaining, call.waiting = results, len(results), false
	return call
}

func (c *syncCall) collect(result Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.results == nil {
		return
	}
	c.results[result.Tag] = result
	if c.remaining--; c.remaining == 0 && c.waiting {
		c.sender.Internal(decl.Pass{}).Woken()
		c.finished <- struct{}{}
	}
}

// doneAt returns done for a record that is not tagged with its index.
func (c *syncCall) doneAt(index int) func(Result) {
	return func(result Result) {
		result.Tag = uint64(index)
		c.collect(result)
	}
}

// awaitResults reports whether every result came. Either way, no more are written.
func (p *Producer) awaitResults(ctx context.Context, call *syncCall) bool {
	call.mu.Lock()
	waiting := call.remaining > 0
	call.waiting = waiting
	call.mu.Unlock()
	if !waiting {
		p.sender.Wake() // the sender may not have seen all that the appends changed
		return true
	}
	p.sender.Internal(decl.Pass{}).AwaitTogether()
	if !call.wait(ctx) {
		return false
	}
	p.sender.Internal(decl.Pass{}).Resumed()
	return true
}

func (c *syncCall) wait(ctx context.Context) bool {
	ended := ctx.Done()
	if ended == nil { // a plain receive costs half as much as a select
		<-c.finished
		return true
	}
	select {
	case <-c.finished:
		return true
	case <-ended:
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.remaining == 0 {
			<-c.finished
			return true
		}
		c.results = nil
		return false
	}
}
