//go:build interop

package interop

import (
	"encoding/binary"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
)

const (
	deliveryTimeout = 1500 * time.Millisecond
	// lateness allows for a busy machine. Tests in virtual time pin the exact moment.
	lateness = time.Second
)

// A stream sends numbered records to one topic under a short delivery timeout,
// and remembers what became of each.
type stream struct {
	t        *testing.T
	kafka    *kafka
	topic    string
	producer *weir.Producer

	mu       sync.Mutex // guards outcomes while records are open
	outcomes []outcome  // by the record's number
}

type outcome struct {
	weir.Result
	took time.Duration
}

// newColdStream has not talked to a broker yet. Settings are as for newProducer.
func newColdStream(t *testing.T, k *kafka, topic string, settings ...string) *stream {
	settings = append(settings, "delivery.timeout.ms", strconv.FormatInt(deliveryTimeout.Milliseconds(), 10))
	return &stream{t: t, kafka: k, topic: topic, producer: k.newProducer(t, settings...)}
}

// newStream has delivered a record, so that what follows is the fault's doing.
func newStream(t *testing.T, k *kafka, topic string, settings ...string) *stream {
	s := newColdStream(t, k, topic, settings...)
	eventually(t, "a first record is delivered", func() bool { return s.sendOne(10).Err == nil })
	return s
}

// send sends records whose values have the given size and begin with their number.
func (s *stream) send(records, size int) {
	s.mu.Lock()
	first := len(s.outcomes)
	s.outcomes = append(s.outcomes, make([]outcome, records)...)
	s.mu.Unlock()

	ctx, value, start := bounded(s.t), make([]byte, size), time.Now()
	done := func(r weir.Result) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.outcomes[r.Tag] = outcome{r, time.Since(start)}
	}
	for number := range uint64(records) {
		number += uint64(first)
		binary.BigEndian.PutUint64(value, number)
		must(s.t, s.producer.Produce(ctx, weir.Record{Topic: s.topic, Value: value, Tag: number}, done))
	}
}

func (s *stream) flush() []outcome {
	must(s.t, s.producer.Flush(bounded(s.t)))
	return s.outcomes
}

func (s *stream) sendOne(size int) outcome {
	s.send(1, size)
	return s.flush()[len(s.outcomes)-1]
}

func (s *stream) failure(o outcome) *weir.DeliveryError {
	s.t.Helper()
	failure, ok := errors.AsType[*weir.DeliveryError](o.Err)
	if !ok {
		s.t.Fatalf("record %d ended with %v, want a DeliveryError", o.Tag, o.Err)
	}
	return failure
}

// wantExpiry checks that a record expired on time, in Java's words, for the
// given cause, and that the message holds the evidence.
func (s *stream) wantExpiry(o outcome, cause weir.Cause, maybeWritten bool, evidence ...string) {
	t := s.t
	t.Helper()
	failure := s.failure(o)
	t.Log(failure)
	if !errors.Is(failure, weir.ErrExpired) || failure.Cause != cause || failure.MaybeWritten != maybeWritten {
		t.Errorf("got the cause %v and MaybeWritten %t, want an expiry with %v and %t",
			failure.Cause, failure.MaybeWritten, cause, maybeWritten)
	}
	// A record may join a batch that is up to a 32nd of the timeout old.
	if o.took < deliveryTimeout*31/32 || o.took > deliveryTimeout+lateness {
		t.Errorf("it failed after %v, with a timeout of %v", o.took, deliveryTimeout)
	}
	javas := regexp.MustCompile(`^Expiring \d+ record\(s\) for ` + s.topic + `\S*:\d+ ms has passed since batch creation`)
	if !javas.MatchString(failure.Error()) {
		t.Error("the message does not start as Java's does")
	}
	for _, text := range append(evidence, cause.String()) {
		if !strings.Contains(failure.Error(), text) {
			t.Errorf("the message lacks %q", text)
		}
	}
}

// verifyLog checks every outcome against the log: a delivered record is at its
// offset, one that is not written is absent, and none is there twice.
func (s *stream) verifyLog() {
	s.t.Helper()
	offsets := map[uint64][]int64{}
	s.kafka.readWithKgo(s.t, func(r *kgo.Record) {
		number := binary.BigEndian.Uint64(r.Value)
		offsets[number] = append(offsets[number], r.Offset)
	}, s.topic)
	for _, o := range s.outcomes {
		var holds bool
		switch found := offsets[o.Tag]; {
		case o.Err == nil:
			holds = slices.Equal(found, []int64{o.Offset})
		case s.failure(o).MaybeWritten:
			holds = len(found) <= 1
		default:
			holds = len(found) == 0
		}
		if !holds {
			s.t.Fatalf("record %d is at the offsets %v, but its result is offset %d, %v", o.Tag, offsets[o.Tag], o.Offset, o.Err)
		}
	}
}
