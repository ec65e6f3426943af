//go:build interop

package interop

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kotel"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir/weir/contrib/weirkgo"
	"github.com/weir/weir/fault"
)

func (k *kafka) testFranzPrograms(t *testing.T) {
	k.compareTwins(t, "franz-go", map[string]func(*twin){
		"keys": franzKeys, "shapes": franzShapes, "manual": franzManual, "hooks": franzHooks, "refusals": franzRefusals,
		"broker errors": franzBrokerErrors, "lost answer": franzLostAnswer, "outage": franzOutage,
		"cancellation": franzCancellation, "kotel": franzTraced,
	})
}

type franzClient interface {
	Produce(context.Context, *kgo.Record, func(*kgo.Record, error))
	TryProduce(context.Context, *kgo.Record, func(*kgo.Record, error))
	ProduceSync(context.Context, ...*kgo.Record) kgo.ProduceResults
	Flush(context.Context) error
	Ping(context.Context) error
	Close()
}

// franzSetup has the same settings for each of the two.
type franzSetup struct {
	opts     []kgo.Opt
	options  weirkgo.Options
	settings []string // pairs of a name and a value
}

func (w *twin) franz(setup franzSetup) (client franzClient) {
	w.Helper()
	var err error
	if w.isAdapter {
		cfg := weirkgo.DefaultConfig(w.addrs...)
		for i := 0; i < len(setup.settings); i += 2 {
			must(w.T, cfg.Set(setup.settings[i], setup.settings[i+1]))
		}
		setup.options.DefaultTopic = w.name
		client, err = weirkgo.New(cfg, setup.options)
	} else {
		quick := kgo.MetadataMinAge(50 * time.Millisecond)
		client, err = kgo.NewClient(append(setup.opts, kgo.SeedBrokers(w.addrs...), kgo.DefaultProduceTopic(w.name), quick)...)
	}
	must(w.T, err)
	w.Cleanup(client.Close)
	return client
}

// matches lists what errors.Is finds of the errors that programs look for. If that is nothing, the words must agree.
func matches(err error) (found []error) {
	if err == nil {
		return nil
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		found = append(found, errors.New(code.Message))
	}
	for _, known := range []error{kgo.ErrRecordTimeout, kgo.ErrRecordRetries, kgo.ErrMaxBuffered, kgo.ErrClientClosed, context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, known) {
			found = append(found, known)
		}
	}
	if len(found) == 0 {
		return []error{err}
	}
	return found
}

// promise notes the fields that franz-go fills in, apart from the producer's ID and epoch.
func (w *twin) promise(r *kgo.Record, err error) {
	w.note(fmt.Sprintf("%s %d %06d %.20q", r.Topic, r.Partition, r.Offset, r.Key), r.LeaderEpoch, when(r.Timestamp), r.Attrs, r.Context != nil, matches(err))
}

func (w *twin) produceSync(ctx context.Context, client franzClient, r *kgo.Record) {
	w.promise(client.ProduceSync(ctx, r).First())
}

// Its value shrinks under snappy, as franz-go compresses nothing else.
func keyedRecord(n int) *kgo.Record {
	return kgo.KeyStringRecord(fmt.Sprint("key-", n*n), strings.Repeat(fmt.Sprint("value-", n), 20))
}

func franzKeys(w *twin) {
	w.createTopic(7)
	client, next := w.franz(franzSetup{}), map[int32]int64{}
	must(w.T, client.Ping(bounded(w.T)))
	for n := range 2000 {
		produce := []func(context.Context, *kgo.Record, func(*kgo.Record, error)){client.Produce, client.TryProduce}[n%2]
		produce(context.Background(), keyedRecord(n), func(r *kgo.Record, err error) {
			if w.promise(r, err); r.Offset != next[r.Partition] {
				w.Errorf("the promise of %d came out of turn", r.Offset)
			}
			next[r.Partition]++
		})
	}
	must(w.T, client.Flush(bounded(w.T)))
	w.sortNotes()
	w.noteLog()
}

var uncompressed = franzSetup{opts: []kgo.Opt{kgo.ProducerBatchCompression(kgo.NoCompression())}, settings: []string{"compression.type", "none"}}

func franzShapes(w *twin) {
	w.createTopic(1)
	var records []*kgo.Record
	for _, r := range twinShapes() {
		record := &kgo.Record{Key: r.Key, Value: r.Value, Timestamp: r.Timestamp}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader(h))
		}
		records = append(records, record)
	}
	for _, result := range w.franz(uncompressed).ProduceSync(bounded(w.T), records...) {
		w.promise(result.Record, result.Err)
	}
	w.sortNotes() // franz-go puts the results of the records that it refuses first
	w.noteLog()
}

func franzManual(w *twin) {
	w.createTopic(3)
	client := w.franz(franzSetup{
		opts: []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner())}, options: weirkgo.Options{ManualPartitions: true},
		settings: []string{"delivery.timeout.ms", "4000"}, // weir waits that long for partition 3 to be added
	})
	for n, partition := range []int32{2, 0, 2, -1, 3} {
		r := keyedRecord(n)
		r.Partition = partition
		switch err := client.ProduceSync(bounded(w.T), r).FirstErr(); partition {
		case -1:
			w.wantError(err, "invalid record partitioning choice of -1", "partition -1 is negative")
		case 3:
			w.wantError(err, "invalid record partitioning choice of 3", "Expiring 1 record.* for "+w.name+"-3")
		default:
			must(w.T, err)
		}
		w.note(r.Partition, r.Offset)
	}
	w.noteLog()
}

type headerHook struct{ *twin }

func (h headerHook) OnProduceRecordBuffered(r *kgo.Record) {
	h.note("buffered", r.Topic, r.Timestamp.IsZero(), r.Context != nil)
	r.Headers = append(r.Headers, kgo.RecordHeader{Key: "hook", Value: r.Key})
}

func (h headerHook) OnProduceRecordUnbuffered(r *kgo.Record, err error) { h.promise(r, err) }

func franzHooks(w *twin) {
	w.createTopic(1)
	client := w.franz(franzSetup{opts: []kgo.Opt{kgo.WithHooks(headerHook{w})}, options: weirkgo.Options{Hooks: []kgo.Hook{headerHook{w}}}})
	w.produceSync(bounded(w.T), client, keyedRecord(0))
	client.Produce(bounded(w.T), keyedRecord(1), func(*kgo.Record, error) { w.note("promise") })
	must(w.T, client.Flush(bounded(w.T)))
	w.noteLog()
}

func franzRefusals(w *twin) {
	w.createTopic(1, "max.message.bytes", "5000", "cleanup.policy", "compact")
	client := w.franz(uncompressed)
	for n, r := range []*kgo.Record{
		{Key: []byte("over the client's limit"), Value: make([]byte, 2<<20)},
		{Key: []byte("over the topic's limit"), Value: make([]byte, 6000)},
		{Value: []byte("without a key")},
		{Topic: w.name + "-missing"},
		{Topic: "not valid"},
	} {
		w.produceSync(bounded(w.T), client, r)
		w.produceSync(bounded(w.T), client, keyedRecord(n))
	}
	ended, cancel := context.WithCancel(w.Context())
	cancel()
	w.produceSync(ended, client, keyedRecord(5))
	w.produceSync(w.Context(), client, &kgo.Record{Context: ended})
	client.Close()
	w.produceSync(w.Context(), client, keyedRecord(6))
	w.noteLog()
}

func franzBrokerErrors(w *twin) {
	w.createTopic(1)
	w.behindProxy()
	client := w.franz(franzSetup{opts: []kgo.Opt{kgo.RecordRetries(1)}, settings: []string{"retries", "1"}})
	for n, name := range []string{"TOPIC_AUTHORIZATION_FAILED", "NOT_ENOUGH_REPLICAS"} {
		w.produceSync(bounded(w.T), client, keyedRecord(2*n))
		w.inject(fault.Error(name))
		w.produceSync(bounded(w.T), client, keyedRecord(2*n+1))
		w.inject(fault.Heal())
	}
	w.produceSync(bounded(w.T), client, keyedRecord(4))
	w.noteLog()
}

func franzLostAnswer(w *twin) {
	w.createTopic(1)
	w.behindProxy()
	client, ctx := w.franz(franzSetup{}), bounded(w.T)
	w.produceSync(ctx, client, keyedRecord(0))
	w.loseAnswer(2, func() { w.produceSync(ctx, client, keyedRecord(1)) })
	w.produceSync(ctx, client, keyedRecord(2))
	w.noteLog()
}

func franzOutage(w *twin) {
	w.createTopic(1)
	w.behindProxy()
	w.inject(fault.Refuse())
	outcomes := make(chan error, 1)
	tell := func(_ *kgo.Record, err error) { outcomes <- err }
	client := w.franz(franzSetup{opts: []kgo.Opt{kgo.MaxBufferedBytes(64 << 10)}, settings: []string{"buffer.memory", "65536"}})

	short, cancel := context.WithTimeout(w.Context(), 200*time.Millisecond)
	defer cancel()
	w.produceSync(short, client, keyedRecord(0))
	canceled, cancel := context.WithCancel(w.Context())
	client.Produce(canceled, keyedRecord(1), tell)
	cancel()
	w.note(matches(<-outcomes))

	client.Produce(context.Background(), kgo.SliceRecord(make([]byte, 40<<10)), tell)
	client.TryProduce(context.Background(), kgo.SliceRecord(make([]byte, 40<<10)), tell)
	w.note(matches(<-outcomes), matches(client.Flush(short)), matches(client.Ping(short)))
	client.Close()
	w.note(matches(<-outcomes))

	impatient := w.franz(franzSetup{opts: []kgo.Opt{kgo.RecordDeliveryTimeout(time.Second)}, settings: []string{"delivery.timeout.ms", "1000"}})
	w.produceSync(w.Context(), impatient, keyedRecord(2))
	w.inject(fault.Heal())
	w.produceSync(bounded(w.T), w.franz(franzSetup{}), keyedRecord(3))
	w.noteLog()
}

// franzCancellation cancels a call in an outage, while a record for another topic is still wanted.
func franzCancellation(w *twin) {
	w.createTopic(1)
	other := w.name + "-other"
	w.kafka.createTopic(w.T, other, 1, w.kafka.Brokers)
	w.behindProxy()
	w.inject(fault.Refuse())
	client, wanted := w.franz(franzSetup{}), make(chan error, 1)
	client.Produce(bounded(w.T), &kgo.Record{Topic: other}, func(_ *kgo.Record, err error) { wanted <- err })
	ctx, cancel := context.WithCancel(w.Context())
	time.AfterFunc(200*time.Millisecond, cancel)
	err := client.ProduceSync(ctx, keyedRecord(0)).FirstErr()
	w.note(matches(err))
	w.wantError(err, "^context canceled$", "may still be sent")
	w.inject(fault.Heal())
	must(w.T, errors.Join(<-wanted, client.Flush(bounded(w.T))))
	if stored := w.kafka.countRecords(w.T, w.name); stored > 1 || stored == 1 && !w.isAdapter {
		w.Errorf("%d records are stored", stored)
	}
}

// franzTraced has a library that was written for franz-go trace the records, and go on from them in a consumer.
func franzTraced(w *twin) {
	w.createTopic(3)
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	tracer := kotel.NewTracer(kotel.TracerProvider(provider), kotel.TracerPropagator(propagation.TraceContext{}))
	client := w.franz(franzSetup{opts: []kgo.Opt{kgo.WithHooks(tracer)}, options: weirkgo.Options{Hooks: []kgo.Hook{tracer}}})
	ctx, request := provider.Tracer("program").Start(bounded(w.T), "request")
	defer request.End()
	w.produceSync(ctx, client, keyedRecord(0))
	for n := 1; n < 20; n++ {
		client.Produce(ctx, keyedRecord(n), nil)
	}
	client.TryProduce(ctx, &kgo.Record{Key: []byte("tombstone")}, nil)
	client.Produce(ctx, &kgo.Record{Key: []byte("too large"), Value: make([]byte, 2<<20)}, nil)
	must(w.T, client.Flush(bounded(w.T)))
	eventually(w.T, "every span has ended", func() bool { return len(spans.Ended()) == 22 }) // franz-go's Flush does not wait for a refusal
	produced := spans.Ended()

	placeOf := map[trace.SpanID]string{} // by the span that the consumer continues
	must(w.T, w.kafka.Read(bounded(w.T), func(r *kgo.Record) {
		tracer.OnFetchRecordBuffered(r)
		received := trace.SpanFromContext(r.Context).(sdktrace.ReadOnlySpan)
		placeOf[received.Parent().SpanID()] = fmt.Sprintf("stored %d %d %s", r.Partition, r.Offset, r.Key)
	}, w.name))
	for _, span := range produced {
		place, isStored := placeOf[span.SpanContext().SpanID()]
		if !span.Parent().Equal(request.SpanContext()) || isStored == (span.Status().Code == codes.Error) {
			w.Errorf("the span with %v has the parent %v and the status %v: %s", span.Attributes(), span.Parent(), span.Status(), place)
		}
		w.note(span.Name(), span.SpanKind(), span.Status().Code, place, attributesOf(span))
	}
	w.sortNotes()
}
