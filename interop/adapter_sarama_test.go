//go:build interop

package interop

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/dnwe/otelsarama"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/weir/weir/contrib/weirsarama"
	"github.com/weir/weir/fault"
)

func (k *kafka) testSaramaPrograms(t *testing.T) {
	programs := map[string]func(*twin){
		"shapes":         saramaShapes,
		"channels":       saramaChannels,
		"refusals":       saramaRefusals,
		"append time":    saramaAppendTime,
		"transactions":   saramaTransactions,
		"fencing":        saramaFencing,
		"broker errors":  saramaBrokerErrors,
		"lost answer":    func(w *twin) { saramaLostAnswer(w, idempotent) },
		"doubled answer": func(w *twin) { saramaLostAnswer(w, func(*sarama.Config) {}) },
		"no leader":      saramaNoLeader,
		"outage":         saramaOutage,
		"close":          saramaCloseInOutage,
		"otelsarama":     saramaTraced,
	}
	for name, partitioner := range map[string]sarama.PartitionerConstructor{
		"hash": sarama.NewHashPartitioner, "reference": sarama.NewReferenceHashPartitioner, "crc": sarama.NewConsistentCRCHashPartitioner,
		"murmur2": sarama.NewMurmur2Partitioner, "round robin": sarama.NewRoundRobinPartitioner, "manual": sarama.NewManualPartitioner,
		"custom": func(string) sarama.Partitioner { return byMetadata{} },
	} {
		programs["partitioner "+name] = func(w *twin) {
			w.createTopic(7)
			p := w.saramaSync(func(c *sarama.Config) { c.Producer.Partitioner = partitioner })
			w.sendAll(p, w.messages(0, 300))
			w.noteLog()
		}
	}
	k.compareTwins(t, "sarama", programs)
}

func saramaConfig(changes ...func(*sarama.Config)) *sarama.Config {
	conf := sarama.NewConfig()
	conf.Producer.Return.Successes = true
	for _, change := range changes {
		change(conf)
	}
	return conf
}

func idempotent(c *sarama.Config) {
	c.Producer.Idempotent, c.Producer.RequiredAcks, c.Net.MaxOpenRequests = true, sarama.WaitForAll, 1
}

func (w *twin) transactional(c *sarama.Config) {
	idempotent(c)
	c.Producer.Transaction.ID, c.Producer.Transaction.Retry.Max = w.name, 600 // the coordinators may have yet to start
	c.Metadata.Retry.Max = 100
}

func (w *twin) newSaramaSync(conf *sarama.Config) (sarama.SyncProducer, error) {
	if w.isAdapter {
		return weirsarama.NewSyncProducer(w.addrs, conf)
	}
	return sarama.NewSyncProducer(w.addrs, conf)
}

func (w *twin) saramaSync(changes ...func(*sarama.Config)) sarama.SyncProducer {
	w.Helper()
	p, err := w.newSaramaSync(saramaConfig(changes...))
	must(w.T, err)
	w.Cleanup(func() { must(w.T, p.Close()) })
	return p
}

func (w *twin) saramaAsync(conf *sarama.Config) sarama.AsyncProducer {
	w.Helper()
	open := sarama.NewAsyncProducer
	if w.isAdapter {
		open = weirsarama.NewAsyncProducer
	}
	p, err := open(w.addrs, conf)
	must(w.T, err)
	return p
}

func (w *twin) message(n int) *sarama.ProducerMessage {
	key, value := fmt.Sprint("key-", n*n), fmt.Sprint("value-", n)
	return &sarama.ProducerMessage{Topic: w.name, Key: sarama.StringEncoder(key), Value: sarama.StringEncoder(value), Partition: int32(n % 5), Metadata: n}
}

func (w *twin) messages(first, end int) (msgs []*sarama.ProducerMessage) {
	for n := first; n < end; n++ {
		msgs = append(msgs, w.message(n))
	}
	return msgs
}

// typed shows an error with its type, since programs compare sarama's with == and by their text.
func typed(err error) string { return fmt.Sprintf("%T: %[1]v", err) }

func (w *twin) send(p sarama.SyncProducer, msg *sarama.ProducerMessage) {
	partition, offset, err := p.SendMessage(msg)
	w.note("sent", msg.Metadata, partition, offset, typed(err))
}

func (w *twin) sendAll(p sarama.SyncProducer, msgs []*sarama.ProducerMessage) {
	err := p.SendMessages(msgs)
	w.note(typed(err))
	failures, _ := errors.AsType[sarama.ProducerErrors](err)
	for _, failure := range failures {
		w.note("failed", failure.Msg.Metadata, typed(failure.Err))
	}
	for _, msg := range msgs {
		w.note("sent", msg.Metadata, msg.Partition, msg.Offset, msg.Timestamp)
	}
}

// byMetadata is a partitioner that needs the whole message.
type byMetadata struct{}

func (byMetadata) RequiresConsistency() bool { return true }
func (byMetadata) Partition(msg *sarama.ProducerMessage, count int32) (int32, error) {
	n, ok := msg.Metadata.(int)
	if !ok {
		return 0, errors.New("no number")
	}
	return int32(n) / 3 % count, nil
}

func saramaShapes(w *twin) {
	w.createTopic(1)
	for codec := range sarama.CompressionZSTD + 1 {
		var msgs []*sarama.ProducerMessage
		for _, r := range twinShapes() {
			msg := &sarama.ProducerMessage{Topic: w.name, Timestamp: r.Timestamp}
			if r.Key != nil {
				msg.Key = sarama.ByteEncoder(r.Key)
			}
			if r.Value != nil {
				msg.Value = sarama.ByteEncoder(r.Value)
			}
			for _, h := range r.Headers {
				msg.Headers = append(msg.Headers, sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value})
			}
			msgs = append(msgs, msg)
		}
		w.sendAll(w.saramaSync(func(c *sarama.Config) { c.Producer.Compression = codec }), msgs)
	}
	w.noteLog()
}

type numberer struct{ next int }

func (n *numberer) OnSend(msg *sarama.ProducerMessage) {
	n.next++
	msg.Headers = append(msg.Headers, sarama.RecordHeader{Key: []byte("number"), Value: fmt.Append(nil, n.next)})
}

// drain notes every result until the channels are closed.
func (w *twin) drain(p sarama.AsyncProducer) (wait func()) {
	var readers sync.WaitGroup
	readers.Go(func() {
		for msg := range p.Successes() {
			w.note("success", msg.Metadata, msg.Partition, msg.Offset, msg.Timestamp)
		}
	})
	readers.Go(func() {
		for failure := range p.Errors() {
			w.note("error", failure.Msg.Metadata, typed(failure.Err))
		}
	})
	return readers.Wait
}

func saramaChannels(w *twin) {
	w.createTopic(7)
	for _, acks := range []sarama.RequiredAcks{sarama.WaitForAll, sarama.WaitForLocal, sarama.NoResponse} {
		p := w.saramaAsync(saramaConfig(func(c *sarama.Config) {
			c.Producer.RequiredAcks, c.Producer.Interceptors = acks, []sarama.ProducerInterceptor{new(numberer)}
			c.Producer.Flush.Frequency, c.Producer.Flush.Messages = time.Hour, 300
		}))
		wait := w.drain(p)
		for _, msg := range w.messages(0, 1000) {
			p.Input() <- msg
		}
		p.Input() <- &sarama.ProducerMessage{Topic: w.name, Value: make(sarama.ByteEncoder, 2<<20)}
		p.AsyncClose()
		wait()
	}
	w.sortNotes()
	eventually(w.T, "what had no acknowledgement is stored", func() bool { return w.kafka.countRecords(w.T, w.name) == 3000 })
	w.noteLog()

	p := w.saramaAsync(sarama.NewConfig())
	p.Input() <- &sarama.ProducerMessage{Topic: "not valid"}
	w.note(typed(p.Close()))
}

type brokenEncoder struct{ sarama.StringEncoder }

func (brokenEncoder) Encode() ([]byte, error) { return nil, errors.New("cannot encode") }

func saramaRefusals(w *twin) {
	w.createTopic(1, "max.message.bytes", "5000", "cleanup.policy", "compact")
	p := w.saramaSync(func(c *sarama.Config) {
		c.Metadata.AllowAutoTopicCreation, c.Metadata.Retry.Backoff = false, 10*time.Millisecond
		c.Producer.Partitioner = func(string) sarama.Partitioner { return byMetadata{} }
	})
	missing := func(m *sarama.ProducerMessage) { m.Topic += "-missing" }
	for _, spoil := range []func(*sarama.ProducerMessage){
		func(m *sarama.ProducerMessage) { m.Value = make(sarama.ByteEncoder, 2<<20) },
		func(m *sarama.ProducerMessage) { m.Value = make(sarama.ByteEncoder, 6000) },
		func(m *sarama.ProducerMessage) { m.Value = brokenEncoder{} },
		func(m *sarama.ProducerMessage) { m.Key = nil },
		func(m *sarama.ProducerMessage) { m.Metadata = "no number" },
		func(m *sarama.ProducerMessage) { m.Topic = "not valid" },
		missing, missing, missing, missing,
	} {
		msg := w.message(0)
		spoil(msg)
		w.send(p, msg)
		w.send(p, w.message(1))
	}
	w.sendAll(w.saramaSync(func(c *sarama.Config) { c.Producer.Partitioner = sarama.NewManualPartitioner }), w.messages(4, 7))
	w.note(typed(p.BeginTxn()), p.IsTransactional(), p.TxnStatus())
	_, err := w.newSaramaSync(sarama.NewConfig())
	w.note(typed(err))
	w.noteLog()
}

func saramaAppendTime(w *twin) {
	w.createTopic(1, "message.timestamp.type", "LogAppendTime")
	msg := w.message(0)
	msg.Timestamp = time.Unix(1e9, 0)
	w.send(w.saramaSync(), msg)
	must(w.T, w.kafka.Read(bounded(w.T), func(r *kgo.Record) { w.note(when(msg.Timestamp), r.Timestamp.Sub(msg.Timestamp)) }, w.name))
}

// noteCommitted notes what a read_committed consumer gets, up to the value last.
func (w *twin) noteCommitted(last string) {
	w.Helper()
	consumer, err := w.kafka.Connect(kgo.ConsumeTopics(w.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	must(w.T, err)
	defer consumer.Close()
	for ctx, value := bounded(w.T), ""; value != last; must(w.T, ctx.Err()) {
		for _, r := range consumer.PollFetches(ctx).Records() {
			value = string(r.Value)
			w.note("committed", value)
		}
	}
}

func saramaTransactions(w *twin) {
	w.createTopic(1)
	p := w.saramaSync(w.transactional)
	step := func(what string, err error) { w.note(what, typed(err), p.TxnStatus()) }
	send := func(msg *sarama.ProducerMessage) {
		_, _, err := p.SendMessage(msg)
		step("send", err)
	}
	consumed := func(offset int64) *sarama.ConsumerMessage {
		return &sarama.ConsumerMessage{Topic: w.name, Offset: offset}
	}
	// A commit returns before its marker has reached the group, which until then lists no offset at all.
	noteGroup := func() {
		for ctx := bounded(w.T); ; time.Sleep(20 * time.Millisecond) {
			offsets, err := w.kafka.admin.FetchOffsets(kadm.RequireStable(ctx), w.name)
			must(w.T, err)
			if offset, ok := offsets.Lookup(w.name, 0); ok {
				w.note("the group is at", offset.At, offset.LeaderEpoch, offset.Metadata, offset.Err)
				return
			}
		}
	}

	send(w.message(0))
	step("offsets", p.AddMessageToTxn(consumed(1), w.name, nil))
	step("commit", p.CommitTxn())
	step("abort", p.AbortTxn())

	step("begin", p.BeginTxn())
	step("begin", p.BeginTxn())
	send(w.message(1))
	step("offsets", p.AddOffsetsToTxn(map[string][]*sarama.PartitionOffsetMetadata{w.name: {{Offset: 5}}}, w.name))
	step("offsets", p.AddMessageToTxn(consumed(9), w.name, new("note")))
	step("commit", p.CommitTxn())
	noteGroup()

	step("begin", p.BeginTxn())
	send(w.message(2))
	step("offsets", p.AddMessageToTxn(consumed(19), w.name, nil))
	step("abort", p.AbortTxn())

	step("begin", p.BeginTxn())
	send(w.message(3))
	send(&sarama.ProducerMessage{Topic: w.name, Value: make(sarama.ByteEncoder, 2<<20)})
	step("commit", p.CommitTxn())
	step("begin", p.BeginTxn())
	send(w.message(4))
	step("abort", p.AbortTxn())

	step("begin", p.BeginTxn())
	send(w.message(5))
	stranger := &sarama.ConsumerGroupMetadata{GroupID: w.name, MemberID: "stranger", GenerationID: 7}
	step("offsets", p.AddMessageToTxnWithGroupMetadata(consumed(29), stranger, nil))
	step("commit", p.CommitTxn())
	step("abort", p.AbortTxn())

	step("begin", p.BeginTxn())
	send(w.message(6))
	step("commit", p.CommitTxn())
	noteGroup()
	w.noteCommitted("value-6")
}

func saramaFencing(w *twin) {
	w.createTopic(1)
	old := w.saramaSync(w.transactional)
	must(w.T, old.BeginTxn())
	w.send(old, w.message(0))
	successor := w.saramaSync(w.transactional)
	w.note(typed(old.CommitTxn()), old.TxnStatus())
	w.note(typed(old.AbortTxn()), typed(old.BeginTxn()), old.TxnStatus())
	must(w.T, successor.BeginTxn())
	w.send(successor, w.message(1))
	must(w.T, successor.CommitTxn())
	w.noteCommitted("value-1")
}

func saramaBrokerErrors(w *twin) {
	w.createTopic(1)
	w.behindProxy()
	p := w.saramaSync(func(c *sarama.Config) { c.Producer.Retry.Backoff = 10 * time.Millisecond })
	// Under the last, each of the four attempts is stored.
	for n, name := range []string{"NOT_ENOUGH_REPLICAS", "TOPIC_AUTHORIZATION_FAILED", "NOT_LEADER_FOR_PARTITION", "CORRUPT_MESSAGE", "REQUEST_TIMED_OUT"} {
		w.inject(fault.Error(name))
		w.send(p, w.message(2*n))
		w.inject(fault.Heal())
		w.send(p, w.message(2*n+1))
	}
	w.noteLog()
}

// saramaLostAnswer has a message stored, and then its connection cut. Only idempotence keeps the retry from doubling it.
func saramaLostAnswer(w *twin, change func(*sarama.Config)) {
	w.createTopic(1)
	w.behindProxy()
	p := w.saramaSync(change)
	w.send(p, w.message(0))
	w.loseAnswer(2, func() { w.send(p, w.message(1)) })
	w.send(p, w.message(2))
	w.noteLog()
}

// loseAnswer cuts the connections once send has brought the topic to so many records.
func (w *twin) loseAnswer(records int, send func()) {
	w.inject(fault.StoreSilently())
	var sending sync.WaitGroup
	sending.Go(send)
	eventually(w.T, "the record is stored", func() bool { return w.kafka.countRecords(w.T, w.name) == records })
	w.inject(fault.Heal(), fault.Cut())
	sending.Wait()
}

func saramaNoLeader(w *twin) {
	w.createTopic(3)
	w.behindProxy()
	w.inject(fault.LoseLeader().In(w.name, 1))
	quick := func(c *sarama.Config) {
		c.Metadata.Retry.Backoff, c.Net.ReadTimeout = 10*time.Millisecond, 2*time.Second
	}
	w.sendAll(w.saramaSync(quick, func(c *sarama.Config) { c.Producer.Partitioner = sarama.NewRoundRobinPartitioner }), w.messages(0, 6))
	manual := w.saramaSync(quick, func(c *sarama.Config) { c.Producer.Partitioner, c.Producer.Retry.Max = sarama.NewManualPartitioner, 0 })
	for _, msg := range w.messages(0, 3) {
		partition, offset, err := manual.SendMessage(msg)
		code, _ := errors.AsType[sarama.KError](err) // here sarama wraps it
		w.note(partition, offset, err == nil, code)
	}
	w.noteLog()
}

// In an outage sarama's error is the network's, and depends on the moment.
func saramaOutage(w *twin) {
	w.createTopic(1)
	w.behindProxy()
	quick := func(c *sarama.Config) {
		c.Metadata.Retry.Max, c.Producer.Retry.Max, c.Net.ReadTimeout = 0, 0, 3*time.Second
	}
	p := w.saramaSync(quick)
	w.send(p, w.message(0))
	w.inject(fault.Refuse())
	partition, offset, err := p.SendMessage(w.message(1))
	w.note(partition, offset)
	w.wantError(err, "EOF|refused|reset|broken pipe|closed|not connected|out of available brokers", "EOF|refused|reset|broken pipe")
	if _, err = w.newSaramaSync(saramaConfig(quick)); !errors.Is(err, sarama.ErrOutOfBrokers) {
		w.Errorf("the constructor gave %v", err)
	}
	w.noteLog()
}

// saramaCloseInOutage has sarama's default retries, which take some seconds.
func saramaCloseInOutage(w *twin) {
	w.createTopic(1)
	w.behindProxy()
	p := w.saramaAsync(saramaConfig())
	p.Input() <- w.message(0)
	<-p.Successes()
	w.inject(fault.Refuse())
	began := time.Now()
	for _, msg := range w.messages(1, 6) {
		p.Input() <- msg
	}
	failures, _ := errors.AsType[sarama.ProducerErrors](p.Close())
	if took := time.Since(began); len(failures) != 5 || took > 20*time.Second {
		w.Errorf("Close took %v, and %d messages failed", took, len(failures))
	}
	w.noteLog()
}

// saramaTraced wraps both kinds of producer in a library that was written for sarama's.
func saramaTraced(w *twin) {
	w.createTopic(1)
	spans := tracetest.NewSpanRecorder()
	options := []otelsarama.Option{
		otelsarama.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))),
		otelsarama.WithPropagators(propagation.TraceContext{}),
	}
	conf := saramaConfig()
	w.send(otelsarama.WrapSyncProducer(conf, w.saramaSync(), options...), w.message(0))
	p := otelsarama.WrapAsyncProducer(conf, w.saramaAsync(conf), options...)
	wait := w.drain(p)
	for _, msg := range append(w.messages(1, 20), &sarama.ProducerMessage{Topic: "not valid", Metadata: "invalid"}) {
		p.Input() <- msg
	}
	p.AsyncClose()
	wait()

	offsetOf := map[string]int64{} // by span
	must(w.T, w.kafka.Read(bounded(w.T), func(r *kgo.Record) { offsetOf[strings.Split(string(r.Headers[0].Value), "-")[2]] = r.Offset }, w.name))
	for _, span := range spans.Ended() {
		offset, isStored := offsetOf[span.SpanContext().SpanID().String()]
		w.note(span.Name(), span.Status(), offset, isStored, attributesOf(span))
	}
	if w.sortNotes(); len(spans.Ended()) != 21 || len(offsetOf) != 20 {
		w.Errorf("%d spans, and %d of them in headers", len(spans.Ended()), len(offsetOf))
	}
}

func (k securedKafka) testSaramaLogins(t *testing.T) {
	t.Helper()
	programs := map[string]func(*twin){
		"mutual tls": func(w *twin) {
			w.createTopic(1)
			w.addrs = []string{k.Brokers[0].Listeners["MUTUAL"]}
			w.send(w.saramaSync(func(c *sarama.Config) {
				c.Net.TLS.Enable, c.Net.TLS.Config = true, k.authority.Trusting(k.authority.Issue(time.Hour, "alice"))
			}), w.message(0))
			w.noteLog()
		},
	}
	for _, mechanism := range allMechanisms {
		as := func(user, pass string) func(*sarama.Config) {
			return func(c *sarama.Config) {
				c.Net.TLS.Enable, c.Net.TLS.Config, c.Metadata.Retry.Max = true, k.authority.Trusting(), 0
				s := &c.Net.SASL
				s.Enable, s.Mechanism, s.User, s.Password = true, sarama.SASLMechanism(mechanism), user, pass
				s.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &saramaLogin{name: mechanism} }
				s.TokenProvider = &saramaLogin{mechanism: login(mechanism, user, pass)}
			}
		}
		programs[mechanism] = func(w *twin) {
			w.createTopic(1)
			w.addrs = []string{k.Brokers[0].Listeners["LOGIN"]}
			w.send(w.saramaSync(as("alice", password)), w.message(0))
			_, err := w.newSaramaSync(saramaConfig(as("alice", "wrong")))
			if w.note(typed(err)); !errors.Is(err, sarama.ErrSASLAuthenticationFailed) {
				w.Errorf("a wrong password gave %v", err)
			}
			w.noteLog()
		}
	}
	k.compareTwins(t, "sarama", programs)
}

// saramaLogin makes one of franz-go's mechanisms the SCRAM client or the provider of tokens that sarama lacks.
type saramaLogin struct {
	name      string
	mechanism sasl.Mechanism
	session   sasl.Session
	isDone    bool
}

func (l *saramaLogin) Begin(user, pass, _ string) error {
	l.mechanism = login(l.name, user, pass)
	return nil
}

func (l *saramaLogin) Step(challenge string) (_ string, err error) {
	var next []byte
	if l.session == nil {
		l.session, next, err = l.mechanism.Authenticate(context.Background(), "")
	} else {
		l.isDone, next, err = l.session.Challenge([]byte(challenge))
	}
	return string(next), err
}

func (l *saramaLogin) Done() bool { return l.isDone }

func (l *saramaLogin) Token() (*sarama.AccessToken, error) {
	_, first, err := l.mechanism.Authenticate(context.Background(), "")
	_, token, _ := strings.Cut(string(first), "Bearer ")
	return &sarama.AccessToken{Token: strings.TrimRight(token, "\x01")}, err
}
