package weirsarama

import (
	"context"
	"sync/atomic"

	"github.com/weir/weir"
)

// flushThresholds end the linger each time that Producer.Flush.Messages or Producer.Flush.Bytes
// have been produced. sarama counts for each broker, so it may wait longer.
type flushThresholds struct {
	maxMessages, maxBytes int64 // 0 for no limit
	messages, bytes       atomic.Int64
	reached               signal
}

// startFlushThresholds returns nil if there is no threshold, or no linger to end.
func startFlushThresholds(p *producer) *flushThresholds {
	flush := p.conf.Producer.Flush
	if flush.Frequency == 0 || flush.Messages == 0 && flush.Bytes == 0 {
		return nil
	}
	f := &flushThresholds{maxMessages: int64(flush.Messages), maxBytes: int64(flush.Bytes), reached: newSignal()}
	go f.serve(p)
	return f
}

func (f *flushThresholds) count(r *weir.Record) {
	if f == nil {
		return
	}
	const recordOverhead = 36 // as sarama counts it
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	if f.maxMessages > 0 && f.messages.Add(1) >= f.maxMessages || f.maxBytes > 0 && f.bytes.Add(int64(size)) >= f.maxBytes {
		f.messages.Store(0)
		f.bytes.Store(0)
		f.reached.raise()
	}
}

// serve lets each flush replace the last, so that one which waits for a stuck partition delays no other.
func (f *flushThresholds) serve(p *producer) {
	endLast := func() {}
	for {
		select {
		case <-f.reached:
			endLast()
			ctx, cancel := context.WithCancel(context.Background())
			endLast = cancel
			go func() { _ = p.watch.current.Load().Flush(ctx) }() // failures go to the callbacks
		case <-p.closed:
			endLast()
			return
		}
	}
}
