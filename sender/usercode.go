package sender

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/core/router"
	"github.com/weir/weir/internal/usercode"
	"github.com/weir/weir/internal/usercode/isolate"
)

// isolateUserCode wraps the application's code that runs under the locks or opens
// connections, so that it runs on goroutines of its own. The built-in strategies and
// partitioners need no wrapper.
func (s *Sender) isolateUserCode() {
	g := &s.isolated
	g.Report, g.Closing = s.log.addMisbehaviour, s.closing.ctx.Done()
	wrap := func(strategy accumulator.Strategy, linger time.Duration) accumulator.Strategy {
		return isolateStrategy(g, strategy, linger)
	}
	s.internals.Supervise(wrap, isolateObserver(g, s.acc.Config().Observe), func(e *usercode.Error) {
		if g.Report(e); e.Exited {
			go panic(e) // where no caller can recover it, as the sender's lock may never be released
		}
	})
	if s.router.WrapPartitioner(func(choose router.PartitionFunc) router.PartitionFunc {
		return isolate.Func(g, usercode.Code{Name: "the Partitioner"}, true, choose)
	}) {
		s.lateWake = newLateWake(s.stepWanted)
	}
	if s.cfg.Dial != nil {
		s.cfg.Dial = isolateDial(g, s.cfg.Dial)
	}
	if s.cfg.SASL != nil {
		s.cfg.SASL = isolatedMechanism{s.cfg.SASL, s.cfg.SASL.Name(), g}
	}
}

// An isolatedStrategy falls back on linger.ms when the application's strategy
// fails. One that has blocked is not asked again: if the cause is that it calls
// the producer, every batch would hold the lock for as long.
type isolatedStrategy struct {
	wait   func(strategyCall) (time.Duration, error)
	linger time.Duration
}

type strategyCall struct {
	batch accumulator.BatchInfo
	path  accumulator.Path
}

func isolateStrategy(g *isolate.Group, strategy accumulator.Strategy, linger time.Duration) accumulator.Strategy {
	switch strategy.(type) {
	case accumulator.Fixed, accumulator.Eager, accumulator.Adaptive, accumulator.Budget:
		return strategy
	}
	wait := func(c strategyCall) (time.Duration, error) { return strategy.Wait(c.batch, c.path), nil }
	return isolatedStrategy{isolate.Func(g, usercode.Code{Name: "the Strategy"}, false, wait), linger}
}

func (s isolatedStrategy) Wait(batch accumulator.BatchInfo, path accumulator.Path) time.Duration {
	wait, err := s.wait(strategyCall{batch, path})
	if err != nil {
		return s.linger - batch.Age
	}
	return wait
}

func isolateObserver(g *isolate.Group, observe func(accumulator.Event)) func(accumulator.Event) {
	if observe == nil {
		return nil
	}
	isolated := isolate.Func(g, usercode.Code{Name: "Config.Observe"}, false, func(e accumulator.Event) (struct{}, error) {
		observe(e)
		return struct{}{}, nil
	})
	return func(e accumulator.Event) { _, _ = isolated(e) } // the group has reported it
}

// A lateWake steps the dispatcher soon after a Sync record is appended. Its caller
// should call Await, but does not get that far if the partitioner fails on its next record.
type lateWake struct {
	set   atomic.Bool
	timer *time.Timer
}

func newLateWake(stepWanted chan<- struct{}) *lateWake {
	w := new(lateWake)
	w.timer = time.AfterFunc(time.Hour, func() {
		w.set.Store(false)
		signal(stepWanted)
	})
	w.timer.Stop()
	return w
}

func (w *lateWake) ensure() {
	if !w.set.Swap(true) {
		w.timer.Reset(isolate.Grace)
	}
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func isolateDial(g *isolate.Group, dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		return isolate.Do(ctx, g, usercode.Code{Name: "Dial for " + address}, func() (net.Conn, error) {
			socket, err := dial(ctx, network, address)
			if err == nil && socket != nil && ctx.Err() != nil {
				_ = socket.Close() // nobody may be waiting for it
				return nil, context.Cause(ctx)
			}
			return socket, err
		})
	}
}

type isolatedMechanism struct {
	sasl.Mechanism
	name  string
	group *isolate.Group
}

func (m isolatedMechanism) Name() string { return m.name }

func (m isolatedMechanism) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	type opening struct {
		session sasl.Session
		message []byte
	}
	code := usercode.Code{Name: "the SASL mechanism for " + address, HasSecrets: true}
	o, err := isolate.Do(ctx, m.group, code, func() (o opening, err error) {
		o.session, o.message, err = m.Mechanism.Authenticate(ctx, address)
		return o, err
	})
	return isolatedSession{o.session, ctx, m.group, code}, o.message, err
}

type isolatedSession struct {
	session sasl.Session
	ctx     context.Context // of the connection
	group   *isolate.Group
	code    usercode.Code
}

func (s isolatedSession) Challenge(challenge []byte) (bool, []byte, error) {
	type answer struct {
		done    bool
		message []byte
	}
	a, err := isolate.Do(s.ctx, s.group, s.code, func() (a answer, err error) {
		a.done, a.message, err = s.session.Challenge(challenge)
		return a, err
	})
	return a.done, a.message, err
}
