package sim

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/dispatch"
	"github.com/weir/weir/sim/internal/model"
	"github.com/weir/weir/wire"
)

// A producer drives the dispatcher over modelled connections, as package sender
// does over real ones. Its own work takes no time.
type producer struct {
	run        *run
	acc        *accumulator.Accumulator
	dispatcher *dispatch.Dispatcher
	encoder    encoder
	conns      map[*dispatch.Conn]*conn
	timer      model.Timer

	pausedUntil time.Duration
	pausedFor   time.Duration // in all, up to pausedUntil
	backlog     []func()      // what came during the pause

	requests, wireBytes int64
}

func newProducer(r *run, seed uint64) (*producer, error) {
	batching, sending, err := r.report.Config.Parts()
	if err != nil {
		return nil, err
	}
	p := &producer{run: r, conns: make(map[*dispatch.Conn]*conn)}
	batching.Observe = func(e accumulator.Event) { r.check.observe(e) }
	if p.acc, err = accumulator.New(batching, epoch); err != nil {
		return nil, err
	}
	r.check = newChecker(r, p.acc.Config(), &sending.Protocol)
	if p.dispatcher, err = dispatch.New(p.acc, dispatch.Config(sending.Protocol), seed); err != nil {
		return nil, err
	}
	if sending.Compression != wire.None {
		if p.encoder.compressor, err = wire.NewCompressor(sending.Compression, sending.CompressionLevel); err != nil {
			return nil, err
		}
	}
	p.encoder.maxSize = p.acc.Config().MaxRequestSize
	p.timer.Run = func() { p.do(p.step) }
	return p, nil
}

func (p *producer) now() time.Duration { return p.run.clock.Now() }

// do runs something in the producer's process: now, or when that is unfrozen.
func (p *producer) do(task func()) {
	if p.now() < p.pausedUntil || len(p.backlog) > 0 {
		p.backlog = append(p.backlog, task)
	} else {
		task()
	}
}

// doAt is do at a later event. It is also how to get out from under a lock.
func (p *producer) doAt(at time.Duration, task func()) { p.run.clock.At(at, func() { p.do(task) }) }

func (p *producer) pause(duration time.Duration) {
	until := max(p.pausedUntil, p.now()+duration)
	p.pausedFor += until - max(p.pausedUntil, p.now())
	p.pausedUntil = until
	p.run.clock.At(until, func() {
		if p.now() < p.pausedUntil {
			return
		}
		backlog := p.backlog
		p.backlog = nil
		for _, task := range backlog {
			task()
		}
	})
}

// uptime is the time for which the process has been running.
func (p *producer) uptime() time.Duration { return max(p.now(), p.pausedUntil) - p.pausedFor }

// wake steps the dispatcher if the accumulator has news.
func (p *producer) wake() {
	if p.acc.Changed() {
		p.step()
	}
}

func (p *producer) step() {
	actions, wake := p.dispatcher.Step(p.now())
	p.run.clock.Set(&p.timer, wake)
	for _, action := range actions {
		switch c := p.conns[action.Conn]; action.Kind {
		case dispatch.Dial:
			c = &conn{producer: p, handle: action.Conn}
			c.link = p.run.cluster.Dial(action.Conn.Address, c)
			p.conns[action.Conn] = c
		case dispatch.Send:
			c.send(action.Request)
		case dispatch.HangUp:
			c.link.Close()
			p.doAt(p.now(), func() { c.end(nil) })
		case dispatch.ReportExpiry, dispatch.ReportTrouble:
		}
	}
	p.run.check.memory(p.acc.BufferedBytes())
	for p.acc.Deliver() {
		p.wake() // freeing memory can make batches ready
	}
}

func (p *producer) stop() {
	p.do(func() {
		p.dispatcher.Stop(p.now())
		p.step()
	})
}

func (p *producer) stats() weir.Stats {
	a := p.acc.Stats()
	return weir.Stats{
		Delivered: a.Delivered, Failed: a.Failed, Batches: a.Batches, BatchBytes: a.BatchBytes, Reasons: a.Reasons,
		Retries: a.Retries, Requests: p.requests, WireBytes: p.wireBytes, BufferedBytes: a.BufferedBytes,
	}
}
