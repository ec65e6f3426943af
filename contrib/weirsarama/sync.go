package weirsarama

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/weir/weir"
)

// A syncProducer works on its callers' goroutines, through [weir.Producer.ProduceSync].
type syncProducer struct {
	*producer
	closeOnce sync.Once

	mu        sync.Mutex // guards isClosing, and keeps calls from growing during a change of state
	isClosing bool
	calls     sync.WaitGroup
}

var _ sarama.SyncProducerContext = (*syncProducer)(nil)

func asSync(base *producer, err error) (sarama.SyncProducer, error) {
	if err != nil {
		return nil, err
	}
	p := &syncProducer{producer: base}
	p.settle = p.settleAfter
	return p, nil
}

func (p *syncProducer) SendMessage(msg *sarama.ProducerMessage) (partition int32, offset int64, err error) {
	return p.SendMessageContext(context.Background(), msg)
}

func (p *syncProducer) SendMessageContext(ctx context.Context, msg *sarama.ProducerMessage) (partition int32, offset int64, err error) {
	if err := p.send(ctx, []*sarama.ProducerMessage{msg})[0]; err != nil {
		return -1, -1, err
	}
	return msg.Partition, msg.Offset, nil
}

func (p *syncProducer) SendMessages(msgs []*sarama.ProducerMessage) error {
	return p.SendMessagesContext(context.Background(), msgs)
}

func (p *syncProducer) SendMessagesContext(ctx context.Context, msgs []*sarama.ProducerMessage) error {
	var failures sarama.ProducerErrors
	isCutShort := false
	for i, err := range p.send(ctx, msgs) {
		if err != nil {
			failures = append(failures, &sarama.ProducerError{Msg: msgs[i], Err: err})
			isCutShort = isCutShort || errors.Is(err, ctx.Err())
		}
	}
	switch {
	case isCutShort:
		return errors.Join(ctx.Err(), failures)
	case len(failures) > 0:
		return failures
	}
	return nil
}

// send returns the error of each message.
func (p *syncProducer) send(ctx context.Context, msgs []*sarama.ProducerMessage) []error {
	if err := p.enter(ctx); err != nil {
		return repeat(err, len(msgs))
	}
	defer p.calls.Done()
	b, err := p.prepareWithin(ctx, msgs)
	if err != nil {
		return repeat(p.noteRefusal(err), len(msgs))
	}
	for _, err := range b.errs {
		if err != nil {
			_ = p.noteRefusal(err)
		}
	}
	results := p.produce(ctx, b.records)
	for i := range results {
		result, index := &results[i], results[i].Tag
		if result.Err != nil && errors.Is(result.Err, ctx.Err()) {
			b.errs[index] = ctx.Err()
			if failure, _ := errors.AsType[*weir.DeliveryError](result.Err); !failure.MaybeWritten {
				b.errs[index] = notSubmitted(ctx)
			}
			continue
		}
		b.errs[index] = p.conclude(b.topics[i], msgs[index], b.records[i].Timestamp.UnixMilli(), result)
	}
	return b.errs
}

// produce is ProduceSync, but takes the records that a closing producer has refused to its successor.
func (p *syncProducer) produce(ctx context.Context, records []weir.Record) []weir.Result {
	g := p.watch.current.Load()
	results, err := g.ProduceSync(ctx, records...)
	for err != nil {
		first := slices.IndexFunc(results, wasRefusedAsClosed) // all after it were too
		if first < 0 {
			break
		}
		if g, err = p.watch.successor(ctx, g); err != nil {
			for i := first; i < len(results); i++ {
				results[i].Err = &weir.DeliveryError{Cause: weir.CauseCanceled, Topic: records[i].Topic, Partition: results[i].Partition, Records: 1, Err: err}
			}
			break
		}
		var rest []weir.Result
		rest, err = g.ProduceSync(ctx, records[first:]...)
		copy(results[first:], rest)
	}
	return results
}

// wasRefusedAsClosed is false for a record that was accepted and then given up, whose Err is at most the network's.
func wasRefusedAsClosed(result weir.Result) bool {
	failure, ok := errors.AsType[*weir.DeliveryError](result.Err)
	return ok && errors.Is(failure.Err, weir.ErrClosed)
}

func (p *syncProducer) enter(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return notSubmitted(ctx)
	case p.isClosing:
		return sarama.ErrShuttingDown
	case !p.takesMessages():
		return sarama.ErrTransactionNotReady
	}
	p.calls.Add(1)
	return nil
}

// prepared holds the records of one call. The Tag of each is the index of its message.
type prepared struct {
	records []weir.Record
	topics  []*topic // of each record
	errs    []error  // of each message; one that has an error has no record
}

// prepareWithin returns when ctx ends, although sarama's lookup of a topic cannot be cut short.
// The messages are then never sent, but are still in use: so they do not count as not submitted.
func (p *syncProducer) prepareWithin(ctx context.Context, msgs []*sarama.ProducerMessage) (prepared, error) {
	if ctx.Done() == nil {
		return p.prepare(msgs), nil
	}
	ready, own := make(chan prepared, 1), slices.Clone(msgs)
	go func() { ready <- p.prepare(own) }()
	select {
	case b := <-ready:
		return b, nil
	case <-ctx.Done():
		return prepared{}, ctx.Err()
	}
}

func (p *syncProducer) prepare(msgs []*sarama.ProducerMessage) prepared {
	b := prepared{make([]weir.Record, 0, len(msgs)), make([]*topic, 0, len(msgs)), make([]error, len(msgs))}
	now := time.Now()
	for i, msg := range msgs {
		if b.errs[i] = p.intercept(msg); b.errs[i] != nil {
			continue
		}
		t := p.topic(msg.Topic)
		r, err := p.encode(t, msg, now, nil)
		if b.errs[i] = err; err == nil {
			r.Tag = uint64(i)
			b.records, b.topics = append(b.records, r), append(b.topics, t)
		}
	}
	return b
}

func notSubmitted(ctx context.Context) error {
	return fmt.Errorf("%w: %w", sarama.ErrMessageNotSubmitted, ctx.Err())
}

func repeat(err error, n int) []error { return slices.Repeat([]error{err}, n) }

// settleAfter calls change, after which no call may be admitted, and waits for the calls that were.
func (p *syncProducer) settleAfter(change func()) {
	p.mu.Lock()
	change()
	p.mu.Unlock()
	p.calls.Wait()
}

func (p *syncProducer) Close() error {
	p.closeOnce.Do(func() {
		p.retire(func() { p.isClosing = true })
		p.close()
	})
	return nil
}
