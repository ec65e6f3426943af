package stress

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir"
)

// A caller makes random calls, one at a time.
type caller struct {
	*round
	random *rand.Rand
	buffer []byte // is overwritten after every call
}

func (c *caller) call() {
	c.calls.Add(1)
	ctx, cancel := c.context()
	defer cancel()
	ended := func(err error) bool { return ctx.Err() != nil && errors.Is(err, ctx.Err()) }
	switch n := c.random.IntN(100); {
	case n < 55:
		c.produce(func(r weir.Record, done func(weir.Result)) error { return c.producer.Produce(ctx, r, done) })
	case n < 85:
		c.produce(c.producer.TryProduce)
	case n < 90:
		c.produceSync(ctx)
	case n < 93:
		c.expect("Flush", c.producer.Flush(ctx), ended, unobserved)
	case n < 95 && c.mayClose():
		c.close()
	case n == 95 && c.takesRisk():
		c.producer.Purge(topics[c.random.IntN(3):]...)
	case n == 96:
		soon, stop := context.WithTimeout(ctx, 20*time.Millisecond)
		defer stop()
		timedOut := func(err error) bool { return c.impatient && errors.As(err, new(*weir.DeliveryError)) } // at the delivery timeout
		c.expect("Ping", c.producer.Ping(soon, topics...), is(context.DeadlineExceeded), is(weir.ErrClosed), timedOut, c.mischief.explains, c.ofTransaction)
	case n == 97 && c.history != nil:
		c.interfere(ctx)
	default:
		if stats := c.producer.Stats(); stats.BufferedBytes < 0 {
			c.t.Errorf("Stats returned %+v", stats)
		}
	}
	clear(c.buffer)
	c.buffer = c.buffer[:0]
}

// rest lets a virtual clock move. Rests are whole milliseconds, as the settings are, so that calls meet timers.
func (c *caller) rest() {
	if c.clock == inVirtualTime || c.history != nil {
		time.Sleep(time.Duration(pick(c.random, 0, 0, 0, 1, 1, 2, 10)) * time.Millisecond)
	}
}

// takesRisk reports whether to do what may fail a record. If that were common, no transaction would commit.
func (c *caller) takesRisk() bool { return c.history == nil || c.random.IntN(8) == 0 }

// context returns one that has ended, ends soon, or does not end.
func (c *caller) context() (context.Context, context.CancelFunc) {
	if c.random.IntN(10) == 0 {
		return context.WithCancel(context.Background())
	}
	return context.WithTimeout(context.Background(), time.Duration(c.random.IntN(8)-1)*time.Millisecond)
}

// value returns bytes that no other record has.
func (c *caller) value(size int) []byte {
	start, number := len(c.buffer), c.numbers.Add(1)
	c.buffer = fmt.Appendf(c.buffer, "%d.", number)
	c.buffer = append(c.buffer, slices.Repeat([]byte{byte(number)}, size)...)
	return c.buffer[start:]
}

func (c *caller) record() weir.Record {
	r := weir.Record{
		Topic: pick(c.random, topics...), Tag: c.random.Uint64N(3),
		Value: c.value(c.random.IntN(pick(c.random, 10, 10, 300, 300, 3000, 10_000))),
	}
	switch n := c.random.IntN(100); {
	case n < 30:
		r.Key = c.value(0)
	case n < 60:
		r.Partition = weir.To(c.random.Int32N(partitions))
	case n < 70:
		r.Headers, r.Timestamp = []weir.Header{{Key: "trace", Value: c.value(8)}}, time.UnixMilli(c.random.Int64N(1<<40))
	case n == 70 && c.impatient && c.takesRisk():
		r.Topic = pick(c.random, "missing", "not a name")
	case n == 71 && c.impatient && c.takesRisk():
		r.Partition = weir.To(partitions)
	}
	if c.random.IntN(4) == 0 && c.takesRisk() {
		r.Deadline = time.Now().Add(time.Duration(c.random.IntN(30_000)) * time.Microsecond).Truncate(pick(c.random, 0, time.Millisecond))
	}
	return r
}

func (c *caller) produce(send func(weir.Record, func(weir.Result)) error) {
	r := c.record()
	var done func(weir.Result)
	if c.random.IntN(10) > 0 {
		value := string(r.Value)
		done = func(result weir.Result) {
			if result.Err != nil {
				c.history.noteFailure([]byte(value))
			}
			c.callBack(result, value)
		}
	}
	call := c.history.beginCall()
	err := send(r, done)
	c.history.note(call, r.Value, err == nil)
	if err == nil && done != nil {
		c.owed.Add(1)
	}
	c.expect("Produce", err, is(weir.ErrBufferFull), is(weir.ErrInvalidRecord), is(weir.ErrExpired), c.closed, c.ofTransaction)
}

func (r *round) callBack(result weir.Result, value string) {
	defer r.owed.Add(-1)
	if failed, ok := result.Record(); ok != (result.Err != nil) || ok && string(failed.Value) != value {
		r.t.Errorf("the result %v gives the value %.20q back for %.20q", result.Err, failed.Value, value)
	}
	if r.inCallback.random.IntN(20) == 0 {
		r.nested++
		r.inCallback.call()
	}
	if r.finished.Load() {
		r.t.Error("a callback was running after Close had returned")
	}
	r.mischief.maybe(runtime.Goexit)
}

func (c *caller) produceSync(ctx context.Context) {
	records := make([]weir.Record, c.random.IntN(5))
	for i := range records {
		records[i] = c.record()
	}
	call := c.history.beginCall()
	results, err := c.producer.ProduceSync(ctx, records...)
	for i, result := range results {
		c.history.note(call, records[i].Value, result.Err == nil)
	}
	failed := slices.ContainsFunc(results, func(r weir.Result) bool { return r.Err != nil })
	if len(results) != len(records) || failed != (err != nil) {
		c.t.Errorf("ProduceSync of %d records returned %v and %v", len(records), results, err)
	}
}

// deliver sends one record, in a transaction of its own if it needs one.
func (c *caller) deliver(r weir.Record) error {
	send := func(ctx context.Context) error {
		call := c.history.beginCall()
		_, err := c.producer.ProduceSync(ctx, r)
		c.history.note(call, r.Value, err == nil)
		return err
	}
	if c.history == nil {
		return send(c.t.Context())
	}
	return c.conclude(c.producer.Transact(c.t.Context(), send))
}

func (c *caller) close() {
	ctx, cancel := c.context()
	defer cancel()
	c.expect("Close", c.producer.Close(ctx), is(weir.ErrClosed), unobserved, c.mischief.explains, c.ofTransaction)
	if c != &c.inCallback {
		c.finished.Store(true)
	}
	if err := c.producer.TryProduce(weir.Record{Topic: topics[0], Value: c.value(0)}, nil); !errors.Is(err, weir.ErrClosed) {
		c.t.Errorf("after Close, TryProduce returned %v", err)
	}
}

// expect fails the test for an error of none of the allowed kinds.
func (r *round) expect(call string, err error, allowed ...func(error) bool) {
	if err != nil && !slices.ContainsFunc(allowed, func(allows func(error) bool) bool { return allows(err) }) {
		r.t.Errorf("%s returned %v", call, err)
	}
}

func is(target error) func(error) bool { return func(err error) bool { return errors.Is(err, target) } }

func (r *round) closed(err error) bool { return r.mayClose() && errors.Is(err, weir.ErrClosed) }

func unobserved(err error) bool {
	_, ok := errors.AsType[*weir.UnobservedError](err)
	return ok
}
