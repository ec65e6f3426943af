package sim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/agenda"
	"github.com/weir/weir/sim/internal/model"
)

// A stream plays the part of a goroutine that calls the producer. Where that
// would wait, it returns, and an event resumes it.
type stream struct {
	Stream
	run    *run
	index  int32
	random *rand.Rand
	opts   accumulator.AppendOptions

	offered int
	due     time.Duration // of the current burst
	record  accumulator.Record

	waiter    accumulator.Waiter
	blocked   bool
	blockedAt time.Duration
	timeout   model.Timer
}

func startStream(r *run, spec Stream, index int32, seed uint64) {
	const firstStream = 2 // of the generator; the dispatcher and the cluster have 0 and 1
	s := &stream{Stream: spec, run: r, index: index, due: spec.Start, random: rand.New(rand.NewPCG(seed, firstStream+uint64(index)))}
	p := r.producer
	s.opts = accumulator.AppendOptions{Done: r.check.result, Sync: spec.Call == CallSync}
	if s.opts.Sync {
		s.opts.Done = func(result accumulator.Result) {
			r.check.result(result)
			p.doAt(p.now(), s.resume)
		}
	}
	s.waiter.Wake = func() { p.doAt(p.now(), s.retry) }
	s.timeout.Run = func() { p.do(s.retry) }
	p.doAt(s.due, s.resume)
}

// resume offers records until the stream must wait.
func (s *stream) resume() {
	p := s.run.producer
	for s.offered < s.Count {
		if s.due > p.now() {
			p.doAt(s.due, s.resume)
			return
		}
		s.draw()
		if !s.produce() {
			return
		}
	}
	s.run.streams--
}

func (s *stream) retry() {
	if !s.blocked {
		return
	}
	s.run.check.stillWaiting()
	if s.produce() {
		s.resume()
	}
}

func (s *stream) draw() {
	number := s.run.check.offer(s.index, s.due)
	r := &s.record
	r.Topic, r.Partition, r.Tag = s.Topic, s.Partition, number
	if s.Keys > 0 {
		r.Key = strconv.AppendInt(append(r.Key[:0], "key-"...), int64(s.random.IntN(s.Keys)), 10)
	}
	size := s.Size + s.random.IntN(s.MaxSize-s.Size+1)
	r.Value = binary.BigEndian.AppendUint64(r.Value[:0], number)
	for len(r.Value) < size {
		r.Value = s.appendFiller(r.Value)
	}
	r.Value = r.Value[:size]
}

// appendFiller adds one of 256 words, so that values compress about as text does.
func (s *stream) appendFiller(value []byte) []byte {
	const spread, letters, lowBits = 0x9e3779b97f4a7c15, 0x6060606060606060, 0x0f0f0f0f0f0f0f0f
	return binary.BigEndian.AppendUint64(value, s.random.Uint64()>>56*spread&lowBits|letters)
}

// produce makes or repeats the call for the current record, and reports whether
// the stream may go on at once.
func (s *stream) produce() bool {
	p, check, maxBlock := s.run.producer, s.run.check, s.run.report.Config.MaxBlock
	err := s.append()
	if errors.Is(err, accumulator.ErrBufferFull) && !s.blocked && s.Call != CallTry && maxBlock > 0 {
		s.blocked, s.blockedAt = true, p.now()
		s.run.clock.Set(&s.timeout, p.now()+min(maxBlock, 4*maxTime))
		err = s.append()
	}
	if errors.Is(err, accumulator.ErrBufferFull) && s.blocked {
		if p.now()-s.blockedAt < maxBlock {
			p.wake()
			return false
		}
		err = fmt.Errorf("%w: no room came within max.block.ms, which is %v", err, maxBlock)
	}
	if s.blocked {
		s.blocked = false
		s.run.clock.Set(&s.timeout, agenda.Never)
		p.acc.EndWait(&s.waiter)
	}
	check.admitted(s.record.Tag, err)
	goOn := err != nil || !s.opts.Sync
	if s.offered++; s.offered%s.Burst == 0 || s.offered == s.Count {
		s.due += s.gap()
		if s.Call == CallFlush {
			s.flush()
			goOn = false
		}
	}
	p.wake()
	return goOn
}

func (s *stream) append() error {
	p, opts := s.run.producer, s.opts
	now := p.now()
	timestamp := epoch.Add(now).UnixMilli()
	if !opts.Sync && p.dispatcher.TryAppend(now, timestamp, &s.record, opts.Done) {
		return nil
	}
	if s.blocked {
		opts.Waiter = &s.waiter
	}
	before := p.acc.BufferedBytes()
	err := p.dispatcher.Append(now, timestamp, &s.record, opts)
	s.run.check.admission(before, p.acc.BufferedBytes())
	return err
}

func (s *stream) gap() time.Duration {
	if s.Poisson {
		return time.Duration(s.random.ExpFloat64() * float64(s.Every))
	}
	return s.Every
}

func (s *stream) flush() {
	p, check := s.run.producer, s.run.check
	flush, awaited := new(accumulator.Flush), check.beginFlush()
	flush.Done = func() {
		check.flushed(awaited)
		p.doAt(p.now(), func() {
			_ = p.acc.EndFlush(flush) // every record has a callback
			s.resume()
		})
	}
	p.acc.BeginFlush(p.now(), flush)
}
