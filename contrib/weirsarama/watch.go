package weirsarama

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
)

const lookInterval = 200 * time.Millisecond

// A watch owns the weir producer, whose messages never expire, and fails those that sarama would have given up.
//
// Purge cannot do that: it takes whole topics, and leaves a batch that has been sent once. So the watch closes
// the producer, lets it deliver what it can, and starts another. In a transaction it aborts instead, since
// any failure spoils that, and since another producer would fence a rival.
type watch struct {
	cfg     weir.Config
	limits  retryLimits
	current atomic.Pointer[generation]
	learned []string // the addresses in the last metadata that are not seeds; they belong to the watch's goroutine

	networkErr atomic.Pointer[error]  // the last since the last outage
	outage     atomic.Pointer[outage] // the last

	closing, closed chan struct{}
}

// A generation is one of the weir producers that follow one another.
type generation struct {
	*weir.Producer
	progress progress      // belongs to the watch's goroutine
	ended    chan struct{} // is closed after its last callback, once the watch has tried to start the next
}

// An outage is what was known when messages were given up.
type outage struct {
	hasMetadata bool
	networkErr  error
}

func (w *watch) start(conf *sarama.Config, cfg weir.Config) error {
	w.cfg, w.limits = cfg, newRetryLimits(conf, &cfg)
	w.closing, w.closed = make(chan struct{}), make(chan struct{})
	return w.startGeneration()
}

// startGeneration adds the brokers that are known to the seeds, which may be the very ones that have failed.
func (w *watch) startGeneration() error {
	cfg := w.cfg
	cfg.Brokers = slices.Concat(cfg.Brokers, w.learned)
	p, err := weir.New(cfg)
	if err == nil {
		fresh := progress{limits: w.limits, addresses: int64(len(cfg.Brokers)), lastLook: time.Now()}
		w.current.Store(&generation{Producer: p, progress: fresh, ended: make(chan struct{})})
	}
	return err
}

// learnBrokers keeps what it knew if g never had metadata.
func (w *watch) learnBrokers(g *generation) {
	brokers := g.Stats().Brokers
	if len(brokers) > 0 {
		w.learned = nil
	}
	for _, b := range brokers {
		// A broker may advertise an address that weir would refuse as a seed.
		if _, _, err := new(weir.DefaultConfig(b.Address)).Parts(); err == nil && !slices.Contains(w.cfg.Brokers, b.Address) {
			w.learned = append(w.learned, b.Address)
		}
	}
}

// successor waits for the producer that takes the messages which g has refused as closed.
func (w *watch) successor(ctx context.Context, g *generation) (*generation, error) {
	select {
	case <-g.ended:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if next := w.current.Load(); next != g {
		return next, nil
	}
	return nil, sarama.ErrNotConnected
}

// run returns after stop has been called, with the last producer closed.
func (w *watch) run(x *transactions) {
	defer close(w.closed)
	for g := w.current.Load(); w.pause(); g = w.current.Load() {
		switch stalled, _ := w.look(g); {
		case !stalled:
		case x.isTransactional:
			x.giveUpIf(func() bool {
				stalled, _ := w.look(g)
				w.noteOutage(g)
				return stalled
			})
		default:
			w.drain(g)
			w.learnBrokers(g)
			err := w.startGeneration()
			close(g.ended)
			for ; err != nil && w.pause(); err = w.startGeneration() { // a file that the settings name may be missing
				sarama.Logger.Printf("weirsarama: starting again after an outage: %v", err)
			}
		}
	}
	w.drain(w.current.Load())
}

// pause reports false once stop has been called.
func (w *watch) pause() bool {
	select {
	case <-time.After(lookInterval):
		return true
	case <-w.closing:
		return false
	}
}

func (w *watch) stop() {
	close(w.closing)
	<-w.closed
}

// look is [progress.look]. A delivery timeout from [Tuned] takes its place.
func (w *watch) look(g *generation) (stalled, moving bool) {
	if w.cfg.DeliveryTimeout != noTimeout {
		return false, false
	}
	return g.progress.look(new(g.Stats()), time.Now())
}

// drain closes g, and fails its messages once all that are left have stalled.
func (w *watch) drain(g *generation) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if w.cfg.TransactionalID != "" { // sarama does not abort at all, but leaves that to the coordinator
		defer time.AfterFunc(w.limits.retrying, cancel).Stop()
	}
	closed := make(chan error, 1)
	go func() { closed <- g.Close(ctx) }()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, lookInterval) {
		select {
		case err := <-closed:
			if err != nil { // every record has a callback, so the program has had its errors
				sarama.Logger.Println(err)
			}
			return
		case <-time.After(pause):
			if stalled, moving := w.look(g); stalled && !moving && ctx.Err() == nil {
				w.noteOutage(g)
				cancel()
			}
		}
	}
}

func (w *watch) noteOutage(g *generation) {
	o := &outage{hasMetadata: g.progress.hasMetadata}
	if err := w.networkErr.Swap(nil); err != nil {
		o.networkErr = *err
	}
	w.outage.Store(o)
}

// explain gives a failure that the watch has brought about the cause that made it do so.
func (w *watch) explain(failure *weir.DeliveryError) error {
	o, e := w.outage.Load(), *failure
	if o == nil {
		return failure
	}
	e.Diagnosis = "Nothing was acknowledged for as long as Producer.Retry allows."
	switch {
	case errors.Is(e.Err, kerr.UnknownTopicOrPartition), errors.Is(e.Err, kerr.UnknownTopicID):
		e.Cause = weir.CauseUnknownTopic
	case e.Broker == accumulator.NoDestination && o.hasMetadata:
		e.Cause = weir.CauseNoLeader
	default:
		if e.Cause = weir.CauseUnreachable; o.networkErr != nil {
			e.Err = o.networkErr
		}
	}
	return &e
}
