package weirsarama

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/weir/weir"
)

// A lane hands one topic's messages to weir. That is the work of the reader of the input, except
// while the topic has to be looked up. Then the lane has a goroutine, so that other topics flow.
type lane struct {
	p *asyncProducer
	*topic
	waiting chan *sarama.ProducerMessage
	backlog atomic.Int32 // those that wait, and the one that the goroutine has taken
	runs    []*run       // the last of each partition; it belongs to whichever goroutine produces
}

// take, like produce, reports whether msg went straight into weir's buffer.
func (l *lane) take(msg *sarama.ProducerMessage, now time.Time) bool {
	if l.backlog.Load() == 0 && l.isKnown.Load() {
		return l.produce(msg, now)
	}
	l.waiting <- msg
	if l.backlog.Add(1) == 1 {
		l.p.lookingUp.Go(func() {
			for more := true; more; more = l.backlog.Add(-1) > 0 {
				l.produce(<-l.waiting, time.Now())
			}
		})
	}
	return false
}

func (l *lane) produce(msg *sarama.ProducerMessage, now time.Time) bool {
	var space [8]weir.Header
	record, err := l.p.encode(l.topic, msg, now, space[:0])
	if err != nil {
		l.p.report(msg, l.p.noteRefusal(err))
		return false
	}
	r := l.runWithRoom(int(msg.Partition))
	next := r.accepted.Load()
	record.Tag, r.msgs[next], r.sentAt[next] = uint64(next), msg, record.Timestamp.UnixMilli()
	g := l.p.watch.current.Load()
	err = g.TryProduce(record, r.done)
	hasWaited := err != nil
	if errors.Is(err, weir.ErrBufferFull) {
		err = g.Produce(context.Background(), record, r.done)
	}
	for err != nil && errors.Is(err, weir.ErrClosed) {
		if g, err = l.p.watch.successor(context.Background(), g); err == nil {
			err = g.Produce(context.Background(), record, r.done)
		}
	}
	if err != nil {
		l.p.report(msg, l.p.noteFailure(err))
		return false
	}
	r.accepted.Store(next + 1)
	l.p.thresholds.count(&record)
	return !hasWaited
}

const runLength = 32

// A run is consecutive messages of one partition, which share a callback and are told apart by their tags.
// Their results come together, so the first can fetch them all from memory at once.
type run struct {
	done     func(weir.Result)
	accepted atomic.Int32 // so many of msgs belong to the callbacks
	fetched  int64        // see fetch
	msgs     [runLength]*sarama.ProducerMessage
	sentAt   [runLength]int64
}

func (l *lane) runWithRoom(partition int) *run {
	if missing := partition + 1 - len(l.runs); missing > 0 {
		l.runs = append(l.runs, make([]*run, missing)...)
	}
	if r := l.runs[partition]; r != nil && r.accepted.Load() < runLength {
		return r
	}
	r := new(run)
	r.done = func(result weir.Result) {
		if result.Tag == 0 {
			r.fetched = fetch(r.msgs[:r.accepted.Load()])
		}
		msg := r.msgs[result.Tag]
		r.msgs[result.Tag] = nil
		l.p.report(msg, l.p.conclude(l.topic, msg, r.sentAt[result.Tag], &result))
	}
	l.runs[partition] = r
	return r
}

// fetch reads a field on each cache line of the messages, which another processor may have written.
// In this loop the misses overlap. Its result only keeps the reads from being optimized away.
func fetch(msgs []*sarama.ProducerMessage) (sum int64) {
	for _, msg := range msgs {
		if msg != nil {
			sum += int64(len(msg.Topic)) + int64(len(msg.Headers)) + msg.Offset + int64(msg.Timestamp.Nanosecond())
		}
	}
	return sum
}
