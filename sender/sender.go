// Package sender delivers the batches of an accumulator to Kafka.
//
// Most programs want package weir, which puts the two together and adds the
// wait for memory. To do it by hand, give [New] an accumulator of your own, and
// add records either with [Sender.Append], or to the accumulator itself at
// [Sender.Now], followed by [Sender.Wake]. From then on the sender routes,
// drains, expires and delivers; leave those calls to it.
package sender

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/core/config"
	"github.com/weir/weir/internal/core/dispatch"
	"github.com/weir/weir/internal/core/router"
	"github.com/weir/weir/internal/core/spi"
	"github.com/weir/weir/internal/core/spi/decl"
	"github.com/weir/weir/internal/settings/secure"
	"github.com/weir/weir/internal/usercode/isolate"
)

// A Sender drives an accumulator on the real clock, over real connections. Its
// methods are safe for concurrent use.
//
// It has no loop through which everything passes. Whichever goroutine has news,
// be it a caller, a connection or the timer, steps the dispatcher itself. The
// actions that result never block, and all I/O happens outside the lock.
type Sender struct {
	acc    *accumulator.Accumulator
	router *router.Router
	clock  clock

	internals     spi.Accumulator
	dispatcher    *dispatch.Dispatcher
	cfg           Config
	maxInlineRead time.Duration // the longest that a caller reads inline, during which it does not see its context end
	formatter     *kmsg.RequestFormatter
	dialer        dialer
	compressors   compressors
	responses     responsePool
	buffers       bufferPool
	log           *eventLog
	callbacks     *callbacks
	hooks         hookQueue
	isolated      isolate.Group
	lateWake      *lateWake // nil unless the partitioner is the application's
	closing       closing
	gathering     gathering

	mu        sync.Mutex // serialises the dispatcher and guards what follows; comes before every other lock
	conns     map[*dispatch.Conn]*conn
	timer     *time.Timer
	armedAt   time.Duration
	stopped   bool
	abandoned error // if stopping gave records up

	stepWanted chan struct{} // asks the timer's goroutine for a step
	quit       chan struct{}
	running    sync.WaitGroup // the goroutines of the timer, the connections and the renewal
}

// New starts a sender for acc, whose start must be a reading of [time.Now]. It
// connects when the first record comes. Call [Sender.Close] to end it.
func New(acc *accumulator.Accumulator, cfg Config) (*Sender, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	dispatcher, err := dispatch.New(acc, config.Sending(cfg.Protocol), rand.Uint64())
	if err != nil {
		return nil, err
	}
	s := &Sender{
		acc: acc, internals: spi.Of(acc), router: dispatcher.Router(), dispatcher: dispatcher, cfg: cfg, maxInlineRead: time.Millisecond,
		formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(cfg.ClientID)),
		conns:     make(map[*dispatch.Conn]*conn),
		timer:     time.NewTimer(time.Hour), armedAt: dispatch.Never,
		stepWanted: make(chan struct{}, 1), quit: make(chan struct{}),
	}
	s.timer.Stop()
	s.clock.init(acc.Start())
	s.compressors.init((*config.Sending)(&cfg.Protocol).Compressions(cfg.CompressionLevel), acc.Config().MaxRequestSize)
	s.closing.init()
	s.log = startEventLog(cfg.Logger)
	s.isolateUserCode()
	s.callbacks = newCallbacks(s.log)
	s.watch()
	go s.callbacks.serve(s)
	s.running.Go(s.keepTime)
	if renewer, ok := cfg.SASL.(secure.Renewer); ok {
		s.keepRenewed(renewer)
	}
	signal(s.stepWanted) // the accumulator may hold records already
	return s, nil
}

// Now returns the accumulator's time.
func (s *Sender) Now() time.Duration { return s.clock.now() }

// Append chooses a record's partition and appends it, without waiting. With
// opts.Sync it leaves [Sender.Await] to the caller, so that several records can
// share a request.
func (s *Sender) Append(r *accumulator.Record, opts accumulator.AppendOptions) error {
	recently, timestamp := s.clock.recent()
	if !s.router.TryAppend(recently, timestamp, r, &opts) {
		// This record may start a batch, and a deadline needs a true reading.
		err := s.router.Append(s.clock.now(), timestamp, r, opts)
		if err != nil && errors.Is(err, accumulator.ErrBufferFull) && s.internals.ReportsFailures() && s.InCallback() {
			err = s.router.Append(s.clock.now(), timestamp, r, spi.InCallback(opts))
		}
		if !opts.Sync || err != nil {
			s.Wake()
			return err
		}
	}
	if s.lateWake != nil && opts.Sync {
		s.lateWake.ensure()
	}
	return nil
}

// Wake has the sender look at the accumulator, if that has changed. It never waits.
func (s *Sender) Wake() { s.wake(false) }

// internals is what package weir may ask of a sender beyond its API.
type internals struct{ s *Sender }

// Internal serves weir's own packages only, and is outside the promise of compatibility.
func (s *Sender) Internal(decl.Pass) internals { return internals{s} } //nolint:revive // unexported, so that it is no part of the API

// ExplainSync is [dispatch.Dispatcher.ExplainSync].
func (i internals) ExplainSync(done func(accumulator.Result), records int, tell func(uint64, *accumulator.DeliveryError)) {
	now := i.s.lock()
	defer i.s.stepAndUnlock(now)
	i.s.dispatcher.ExplainSync(now, done, records, tell)
}

// maxInlineStep bounds the batches that a caller may be made to schedule, drain or expire.
const maxInlineStep = 256

func (s *Sender) wake(mayRead bool) {
	if !s.acc.Changed() {
		return
	}
	if s.internals.Outstanding() <= maxInlineStep && s.mu.TryLock() {
		if c, r := s.step(s.clock.now()); c != nil {
			c.writeInline(r, mayRead)
		}
	} else {
		signal(s.stepWanted)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *Sender) keepTime() {
	for {
		select {
		case <-s.quit:
			return
		case <-s.stepWanted:
			s.stepAndUnlock(s.lock())
		case <-s.timer.C:
			now := s.lock()
			s.armedAt = dispatch.Never
			s.stepAndUnlock(now)
		}
	}
}

// lock takes the lock and reads the clock, in that order, so that the dispatcher sees time advance.
func (s *Sender) lock() time.Duration {
	s.mu.Lock()
	return s.clock.now()
}

func (s *Sender) stepAndUnlock(now time.Duration) {
	if c, r := s.step(now); c != nil {
		c.writeInline(r, false)
	}
}

// step lets go of the lock. It may return a request that the caller must write inline.
func (s *Sender) step(now time.Duration) (inline *conn, request *dispatch.Request) {
	s.gathering.unstepped = false
	actions, wake := s.dispatcher.Step(now)
	for _, action := range actions {
		if c := s.conns[action.Conn]; action.Kind == dispatch.Send && inline == nil && c != nil && c.claimInlineWrite(action.Request) {
			inline, request = c, action.Request
		} else {
			s.perform(c, action)
		}
	}
	// A timer that is set too early is left alone. One idle step costs less
	// than moving it with every request.
	if wake < s.armedAt {
		s.armedAt = wake
		s.timer.Reset(wake - s.clock.now())
	}
	s.mu.Unlock()
	if s.internals.HasResults() {
		signal(s.callbacks.due)
	}
	return inline, request
}

func (s *Sender) perform(c *conn, action dispatch.Action) {
	// An action for a connection that is ending is dropped: its Closed is on the way.
	switch {
	case action.Kind == dispatch.Dial:
		c = newConn(s, action.Conn)
		s.conns[action.Conn] = c
		s.running.Go(c.run)
	case action.Kind == dispatch.Send && c != nil:
		c.enqueue(action.Request)
	case action.Kind == dispatch.Poll && c != nil:
		c.busy.Go(c.poll)
	case action.Kind == dispatch.HangUp && c != nil:
		c.cancel(nil)
	case action.Kind == dispatch.ReportTrouble && s.cfg.Logger != nil:
		s.log.addTrouble(action.Trouble)
	}
}
