package weirsarama

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/weir/weir"
)

// A producer is what the two kinds have in common: the way from a message to a record,
// and from its result back to the message.
type producer struct {
	*transactions
	conf    *sarama.Config
	watch   watch
	metrics *metricSet // nil if sarama's metrics are turned off

	client     sarama.Client // serves metadata only
	ownsClient bool
	topics     sync.Map // of *topic, by name
	stale      signal   // asks for the client's metadata to be renewed

	userCodeMu sync.Mutex // sarama runs interceptors and the constructors of partitioners one at a time
	closed     chan struct{}
}

func openFromClient(client sarama.Client, tune Tuned) (*producer, error) {
	if client.Closed() {
		return nil, sarama.ErrClosedClient
	}
	var addrs []string
	for _, broker := range client.Brokers() {
		addrs = append(addrs, broker.Addr())
	}
	if len(addrs) == 0 { // without Metadata.Full, a new client knows only its seeds
		seed := client.LeastLoadedBroker()
		if seed == nil {
			return nil, sarama.ErrOutOfBrokers
		}
		addrs = append(addrs, seed.Addr())
	}
	return open(addrs, client.Config(), client, tune)
}

// open makes a client of its own if it is given none.
func open(addrs []string, conf *sarama.Config, client sarama.Client, tune Tuned) (*producer, error) {
	cfg, err := translate(addrs, conf, tune)
	if err != nil {
		return nil, err
	}
	p := &producer{conf: conf, client: client, ownsClient: client == nil, stale: newSignal(), closed: make(chan struct{})}
	p.watchForStaleMetadata(&cfg)
	p.metrics = feedMetrics(conf.MetricRegistry, &cfg.Hooks)
	if err = p.watch.start(conf, cfg); err != nil {
		return nil, sarama.ConfigurationError(err.Error())
	}
	if p.ownsClient {
		p.client, err = sarama.NewClient(addrs, conf)
	}
	p.transactions = newTransactions(p.watch.current.Load().Producer, conf)
	go p.watch.run(p.transactions)
	if err == nil {
		err = p.fencePredecessor()
	}
	if err != nil {
		p.close()
		return nil, err
	}
	go p.renewMetadata()
	return p, nil
}

// close delivers what weir has accepted, and frees everything.
func (p *producer) close() {
	p.watch.stop()
	close(p.closed)
	if p.ownsClient && p.client != nil {
		if err := p.client.Close(); err != nil {
			sarama.Logger.Println(err)
		}
	}
	p.metrics.unregister()
}

// intercept runs the interceptors, and then checks the size of what they have left.
func (p *producer) intercept(msg *sarama.ProducerMessage) error {
	if interceptors := p.conf.Producer.Interceptors; len(interceptors) > 0 {
		p.userCodeMu.Lock()
		defer p.userCodeMu.Unlock()
		for _, interceptor := range interceptors {
			interceptSafely(interceptor, msg)
		}
	}
	const recordFormat = 2
	if size, limit := msg.ByteSize(recordFormat), p.conf.Producer.MaxMessageBytes; size > limit {
		// Programs match these words, since the error has no value of its own.
		return sarama.ConfigurationError(fmt.Sprintf("Attempt to produce message larger than configured Producer.MaxMessageBytes: %d > %d", size, limit))
	}
	return nil
}

func interceptSafely(interceptor sarama.ProducerInterceptor, msg *sarama.ProducerMessage) {
	defer func() {
		if value := recover(); value != nil {
			sarama.Logger.Printf("weirsarama: the interceptor %T panicked: %v", interceptor, value)
		}
	}()
	interceptor.OnSend(msg)
}

// encode partitions msg and returns it as a record. The headers are appended to space.
func (p *producer) encode(t *topic, msg *sarama.ProducerMessage, now time.Time, space []weir.Header) (r weir.Record, err error) {
	if handler := sarama.PanicHandler; handler != nil {
		defer func() {
			if value := recover(); value != nil {
				handler(value)
				err = fmt.Errorf("weirsarama: the partitioner or an encoder panicked: %v", value)
			}
		}()
	}
	if err := t.assign(p.client, msg); err != nil {
		return r, err
	}
	r = weir.Record{Topic: msg.Topic, Partition: weir.To(msg.Partition), Timestamp: msg.Timestamp}
	if r.Timestamp.IsZero() {
		r.Timestamp = now // weir could do this, but then the broker's time could not be told from it
	}
	if msg.Key != nil {
		if r.Key, err = msg.Key.Encode(); err != nil {
			return r, err
		}
	}
	if msg.Value != nil {
		if r.Value, err = msg.Value.Encode(); err != nil {
			return r, err
		}
	}
	for _, h := range msg.Headers {
		space = append(space, weir.Header{Key: string(h.Key), Value: h.Value})
	}
	r.Headers = space
	return r, nil
}

// conclude writes a result into its message, and returns the message's error.
// sentAt is the record's timestamp in milliseconds.
func (p *producer) conclude(t *topic, msg *sarama.ProducerMessage, sentAt int64, result *weir.Result) error {
	if result.Err != nil {
		t.hasFailed.Store(true)
		p.stale.raise()
		failure, ok := errors.AsType[*weir.DeliveryError](result.Err)
		if ok && (failure.Cause == weir.CauseClosed || failure.Cause == weir.CauseAborted && p.isGivenUp()) {
			return p.noteFailure(p.watch.explain(failure))
		}
		return p.noteFailure(result.Err)
	}
	if result.Offset >= 0 {
		msg.Offset = result.Offset
	}
	// sarama writes only a broker's time into a message, so one that is sent again gets a new time.
	if result.Timestamp.UnixMilli() != sentAt {
		t.usesAppendTime.Store(true)
	}
	if t.usesAppendTime.Load() {
		msg.Timestamp = result.Timestamp
	}
	return nil
}

// A signal wakes one goroutine. Those that are raised while it is busy count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
