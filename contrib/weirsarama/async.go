package weirsarama

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

// An asyncProducer has one goroutine that reads the input and hands it to weir.
//
// Results are sent from weir's callbacks. While nobody reads them weir frees no memory,
// and so in the end the input blocks.
type asyncProducer struct {
	*producer
	input, successes chan *sarama.ProducerMessage
	errors           chan *sarama.ProducerError
	thresholds       *flushThresholds // nil without any
	// untimely holds the messages that came outside a transaction until the program reads their
	// errors. BeginTxn waits for the reader of the input, but must not wait for that.
	untimely chan *sarama.ProducerMessage

	closeOnce   sync.Once
	dispatching sync.WaitGroup

	// These belong to the reader of the input.
	lanes     map[string]*lane
	lookingUp sync.WaitGroup // the goroutines of the lanes
	isClosing bool
	fetched   int64 // see fetch
}

// A barrier travels as the Metadata of an empty message, behind all that was sent before.
type barrier struct {
	onArrival func()
	passed    chan struct{}
}

func asAsync(base *producer, err error) (sarama.AsyncProducer, error) {
	if err != nil {
		return nil, err
	}
	p := &asyncProducer{
		producer:   base,
		input:      make(chan *sarama.ProducerMessage, base.conf.ChannelBufferSize),
		successes:  make(chan *sarama.ProducerMessage, base.conf.ChannelBufferSize),
		errors:     make(chan *sarama.ProducerError),
		thresholds: startFlushThresholds(base),
		untimely:   make(chan *sarama.ProducerMessage, base.conf.ChannelBufferSize),
		lanes:      make(map[string]*lane),
	}
	p.settle = p.settleAfter
	p.dispatching.Go(p.dispatch)
	p.dispatching.Go(func() {
		for msg := range p.untimely {
			p.report(msg, sarama.ErrTransactionNotReady)
		}
	})
	return p, nil
}

func (p *asyncProducer) Input() chan<- *sarama.ProducerMessage     { return p.input }
func (p *asyncProducer) Successes() <-chan *sarama.ProducerMessage { return p.successes }
func (p *asyncProducer) Errors() <-chan *sarama.ProducerError      { return p.errors }

// dispatch takes the input in bursts, which spares it and the program from contending for the channel.
func (p *asyncProducer) dispatch() {
	defer close(p.untimely)
	var burst []*sarama.ProducerMessage
	for msg := range p.input {
		burst = append(burst[:0], msg)
		for range len(p.input) {
			burst = append(burst, <-p.input)
		}
		for group := range slices.Chunk(burst, 64) {
			p.fetched = fetch(group)
			now := time.Now()
			for _, msg := range group {
				if !p.route(msg, now) {
					now = time.Now()
				}
			}
		}
		clear(burst)
	}
}

// route reports whether msg went straight into weir's buffer. If not, it may have waited for long.
func (p *asyncProducer) route(msg *sarama.ProducerMessage, now time.Time) bool {
	if msg == nil {
		sarama.Logger.Println("weirsarama: a nil message was ignored")
		return false
	}
	switch b, isBarrier := msg.Metadata.(*barrier); {
	case isBarrier:
		b.onArrival()
		p.lookingUp.Wait()
		close(b.passed)
		return false
	case p.isClosing:
		p.report(msg, sarama.ErrShuttingDown)
		return false
	case !p.takesMessages():
		p.untimely <- msg
		return false
	}
	if err := p.intercept(msg); err != nil {
		p.report(msg, p.noteRefusal(err))
		return false
	}
	l := p.lanes[msg.Topic]
	if l == nil {
		l = &lane{p: p, topic: p.topic(msg.Topic), waiting: make(chan *sarama.ProducerMessage, max(p.conf.ChannelBufferSize, 1))}
		p.lanes[msg.Topic] = l
	}
	return l.take(msg, now)
}

// report gives msg back to the program, after which it must not be touched.
func (p *asyncProducer) report(msg *sarama.ProducerMessage, err error) {
	switch wanted := &p.conf.Producer.Return; {
	case err == nil && wanted.Successes:
		p.successes <- msg
	case err != nil && wanted.Errors:
		p.errors <- &sarama.ProducerError{Msg: msg, Err: err}
	case err != nil:
		sarama.Logger.Println(&sarama.ProducerError{Msg: msg, Err: err})
	}
}

// settleAfter calls change once every message that was sent before has been admitted or
// refused, and before any later one is. It returns when the program has read their results.
func (p *asyncProducer) settleAfter(change func()) {
	p.pass(change)
	_ = p.watch.current.Load().Flush(context.Background()) // every record has a callback
	// sarama's channel has no buffer. A program that stops reading when Errors is closed,
	// or lets Close discard the rest after a commit, must not miss what is in this one.
	for pause := 100 * time.Microsecond; len(p.successes) > 0; pause = min(2*pause, time.Second) {
		time.Sleep(pause)
	}
}

// pass sends a barrier, and returns once weir has every earlier message that was not refused.
func (p *asyncProducer) pass(onArrival func()) {
	b := &barrier{onArrival: onArrival, passed: make(chan struct{})}
	p.input <- &sarama.ProducerMessage{Metadata: b}
	<-b.passed
}

func (p *asyncProducer) AsyncClose() { p.closeOnce.Do(func() { go p.shutDown() }) }

func (p *asyncProducer) shutDown() {
	p.retire(func() { p.isClosing = true })
	p.pass(func() { close(p.input) }) // on the reader's goroutine, where it follows every send that was read
	p.dispatching.Wait()
	p.close()
	close(p.errors)
	close(p.successes)
}

func (p *asyncProducer) Close() error {
	p.AsyncClose()
	var failures sarama.ProducerErrors
	for successes := p.successes; ; {
		select {
		case _, open := <-successes:
			if !open {
				successes = nil
			}
		case failure, open := <-p.errors:
			switch {
			case open:
				failures = append(failures, failure)
			case len(failures) > 0:
				return failures
			default:
				return nil
			}
		}
	}
}
