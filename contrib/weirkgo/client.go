// Package weirkgo gives a program that hides [kgo.Client] behind a small interface a
// [weir.Producer]. A [Client] has Produce, TryProduce, ProduceSync, Flush, Ping and Close,
// with franz-go's signatures:
//
//	client, err := weirkgo.New(weirkgo.DefaultConfig(brokers...), weirkgo.Options{DefaultTopic: "orders"})
//
// [errors.Is] finds the errors of kgo, kerr and the context that franz-go would give. For a
// record that was accepted, [errors.As] also finds the [*weir.DeliveryError] with the cause.
//
// docs/guide/migrating.md lists what differs from franz-go.
package weirkgo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
)

// DefaultConfig returns weir's settings with franz-go's defaults: snappy, a linger of 10 ms,
// no creation of topics, and no limit on the wait for memory or for delivery.
// The request timeout and the buffer's bytes are weir's, and the records of a missing topic fail after 2 s.
// Both put a key on the same partition.
func DefaultConfig(brokers ...string) weir.Config {
	cfg := weir.DefaultConfig(brokers...)
	cfg.ClientID, cfg.Compression, cfg.Linger = "kgo", weir.CodecSnappy, 10*time.Millisecond
	cfg.DeliveryTimeout, cfg.MaxBlock = math.MaxInt64, math.MaxInt64
	cfg.MaxRequestSize = 1_000_012 // which bounds one record too
	cfg.AutoCreateTopics, cfg.UnknownTopicWait = false, 2*time.Second
	return cfg
}

// Options stand for those of franz-go's that no [weir.Config] does. The zero value is valid.
type Options struct {
	// DefaultTopic is for the records that name none, as with [kgo.DefaultProduceTopic].
	DefaultTopic string
	// ManualPartitions sends each record to its Partition, as [kgo.ManualPartitioner] does.
	// One that the topic lacks is waited for until the record's deadline, where franz-go fails it at once.
	ManualPartitions bool
	// MaxBufferedRecords bounds the records that are buffered or await their promises, as [kgo.MaxBufferedRecords]
	// does, and is 50,000 if zero. At the limit Produce waits, for at most the Config's MaxBlock and
	// whatever its policy for a full buffer. The Config's BufferMemory bounds their bytes.
	MaxBufferedRecords int
	// Hooks are told of each record. Each must be a [kgo.HookProduceRecordBuffered] or a
	// [kgo.HookProduceRecordUnbuffered], as kotel's tracer is. No other method of theirs is called.
	Hooks []kgo.Hook
}

// A Client produces franz-go's records. It is safe for concurrent use.
type Client struct {
	producer *weir.Producer
	cfg      weir.Config
	options  Options
	hooks    hooks
	done     func(weir.Result)

	commonAttrs kgo.RecordAttrs
	attrs       sync.Map // of kgo.RecordAttrs by topic, if topics have settings of their own

	pending  pending
	_        [128]byte // keeps what callers read off the cache lines that each result writes
	outcomes outcomes
	spare    []outcome    // belongs to the goroutine that runs the promises
	fetched  int64        // see fetch
	blocked  atomic.Int32 // the callers that wait for room in pending
}

// New returns a client, and like [kgo.NewClient] needs no broker to be up. Start cfg from
// [DefaultConfig], or from [weir.DefaultConfig] for weir's own defaults.
func New(cfg weir.Config, options Options) (*Client, error) {
	if cfg.TransactionalID != "" {
		return nil, errors.New("weirkgo: transactional.id is set, but a Client has no transactions: use a weir.Producer")
	}
	if options.MaxBufferedRecords < 0 {
		return nil, fmt.Errorf("weirkgo: MaxBufferedRecords is %d; want 1 or more, or 0 for the default", options.MaxBufferedRecords)
	}
	c := &Client{cfg: cfg, options: options, commonAttrs: attrsFor(cfg.Compression)}
	err := c.hooks.init(options.Hooks)
	if err != nil {
		return nil, err
	}
	if c.producer, err = weir.New(cfg); err != nil {
		return nil, err
	}
	c.pending.init(cmp.Or(options.MaxBufferedRecords, 50_000), func() { c.producer.Purge() }, func(ctx context.Context) { _ = c.Flush(ctx) })
	c.outcomes.serve, c.outcomes.hasRoom.L = c.servePromises, &c.outcomes.mu
	c.done = func(r weir.Result) { c.outcomes.add(outcomeOf(&r)) }
	return c, nil
}

// Produce is [kgo.Client.Produce]. The promise, which may be nil, runs exactly once and never
// on the caller's goroutine. Promises run one at a time, and in order for a partition's records,
// except that of a record which is refused, withdrawn or past its own deadline. As in franz-go, a promise
// must not wait for the client: ProduceSync, Flush, and Produce with a full buffer would wait for it in turn.
//
// By then the record has its Partition, Offset, Timestamp and Attrs. Its LeaderEpoch, ProducerID
// and ProducerEpoch are -1.
//
// The record fails if ctx or r.Context has already ended, or if ctx ends during a wait for memory.
// The earlier of their deadlines is its [weir.Record.Deadline]. If one is canceled later, the
// record is withdrawn if it is unsent by the time that no record with a live context is outstanding.
// Otherwise it is still sent, and the promise tells its true outcome.
func (c *Client) Produce(ctx context.Context, r *kgo.Record, promise func(*kgo.Record, error)) {
	c.produce(ctx, r, promise, true)
}

// TryProduce is [Client.Produce], but fails the record with [kgo.ErrMaxBuffered] instead of waiting for memory.
func (c *Client) TryProduce(ctx context.Context, r *kgo.Record, promise func(*kgo.Record, error)) {
	c.produce(ctx, r, promise, false)
}

// produce returns the record's tag. That means nothing once the promise is on its way.
func (c *Client) produce(ctx context.Context, r *kgo.Record, promise func(*kgo.Record, error), mayWait bool) (tag uint64) {
	if ctx == nil {
		ctx = context.Background()
	}
	var record weir.Record
	ending := c.convert(ctx, r, &record)
	if len(r.Headers) > 0 {
		var space [8]weir.Header
		record.Headers = appendHeaders(space[:0], r)
	}
	var hasTag bool
	if ending.err() == nil {
		record.Tag, hasTag = c.pending.add(entry{r, promise}, ending)
	}
	if !hasTag {
		if record.Tag, hasTag = c.addOrRefuse(entry{r, promise}, ending, mayWait); !hasTag {
			return 0
		}
	}
	var err error
	if mayWait {
		err = c.producer.Produce(ctx, record, c.done)
	} else {
		err = c.producer.TryProduce(record, c.done)
	}
	if err != nil {
		c.outcomes.add(outcome{tag: record.Tag, partition: -1, isRefusal: true, err: refusalError(ctx, r.Topic, err)})
	} else if ending.err() != nil { // it may have ended, and been purged for, on the record's way into the buffer
		c.pending.purgeIfDue()
	}
	return record.Tag
}

// addOrRefuse is for a record that could not be added at once. If it returns false, the promise is on its way.
func (c *Client) addOrRefuse(e entry, ending contexts, mayWait bool) (tag uint64, ok bool) {
	if mayWait {
		c.blocked.Add(1)
		defer c.blocked.Add(-1)
		tag, ok = c.awaitRoom(e, ending)
	}
	if !ok {
		c.outcomes.add(outcome{untagged: new(e), partition: -1, isRefusal: true, err: cmp.Or(ending.err(), kgo.ErrMaxBuffered)})
	}
	return tag, ok
}

func (c *Client) awaitRoom(e entry, ending contexts) (tag uint64, ok bool) {
	timeout, ended := time.NewTimer(c.cfg.MaxBlock), ending.endings()
	defer timeout.Stop()
	for !ok && ending.err() == nil {
		if room := c.pending.whenRoom(); room != nil {
			select {
			case <-room:
			case <-ended[0]:
				return 0, false
			case <-ended[1]:
				return 0, false
			case <-timeout.C:
				return 0, false
			}
		}
		tag, ok = c.pending.add(e, ending)
	}
	return tag, ok
}

// Flush is [kgo.Client.Flush]. It waits until every promise has run and no caller waits for room,
// which includes the records that are produced meanwhile. It fails only with the error of ctx.
func (c *Client) Flush(ctx context.Context) error {
	for {
		if err := c.producer.Flush(ctx); err != nil {
			return err
		}
		if err := c.outcomes.await(ctx); err != nil {
			return err
		}
		if c.blocked.Load() == 0 && c.pending.isEmpty() {
			return c.outcomes.await(ctx) // for a caller that has just stopped waiting
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		runtime.Gosched() // what is left may be on its way into weir's buffer
	}
}

// Ping is [kgo.Client.Ping]: it returns nil once a broker has answered. It keeps trying until
// ctx ends, or at most for the ConnectTimeout, and its error names the cause.
func (c *Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.ConnectTimeout)
	defer cancel()
	err := c.producer.Ping(ctx)
	if errors.Is(err, weir.ErrClosed) {
		return kgo.ErrClientClosed
	}
	return err
}

// Close is [kgo.Client.Close]. It does not flush: records without an outcome fail with
// [kgo.ErrClientClosed]. Their promises may run after it returns; Flush waits for them.
func (c *Client) Close() {
	ended, end := context.WithCancel(context.Background())
	end()
	c.outcomes.liftBound()
	c.producer.Purge()          // or what lingers would race the end of its connection
	_ = c.producer.Close(ended) // each record that it gives up has a promise
	c.pending.close()
}

// Stats is [weir.Producer.Stats], so package weirprom can collect from a Client.
// Its BufferedBytes stands for [kgo.Client.BufferedProduceBytes].
func (c *Client) Stats() weir.Stats { return c.producer.Stats() }
