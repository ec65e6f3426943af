//go:build interop

package interop

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir"
	"github.com/weir/weir/interop/internal/cluster"
)

// A refusal is a rule of a topic, and a way to break it.
type refusal struct {
	name     string
	settings []string // of the topic
	spoil    func(*weir.Record)
	want     error
}

var refusals = []refusal{
	{
		"too-large", []string{"max.message.bytes", "10000"},
		func(r *weir.Record) { r.Value = noise(12_000) }, weir.ErrRecordTooLarge,
	},
	{
		"no-key", []string{"cleanup.policy", "compact"},
		func(r *weir.Record) { r.Key = nil }, kerr.InvalidRecord,
	},
	{
		"too-old", []string{"message.timestamp.before.max.ms", "3600000"},
		func(r *weir.Record) { r.Timestamp = time.Now().Add(-2 * time.Hour) }, kerr.InvalidTimestamp,
	},
}

// TestRefusals hides bad records among good ones. The broker refuses whole
// batches, and only the bad records may fail.
func TestRefusals(t *testing.T) {
	k := startKafka(t, cluster.Config{})
	producers := []struct {
		name     string
		settings []string
	}{
		{"one-batch", []string{"linger.ms", "60000"}},
		{"compressed", []string{"linger.ms", "60000", "compression.type", "zstd"}},
		{"pipelined", []string{"linger.ms", "0", "batch.size", "20000"}},
	}
	for _, rule := range refusals {
		for _, producer := range producers {
			topic := rule.name + "-" + producer.name
			t.Run(topic, func(t *testing.T) {
				k.createTopic(t, topic, 1, k.Brokers, rule.settings...)
				newStream(t, k, topic, producer.settings...).wantOnlyRefused(rule)
			})
		}
	}
}

func TestBatchOverTheSegmentSizeIsSplit(t *testing.T) {
	const topic = "small-segments"
	k := startKafka(t, cluster.Config{})
	k.createTopic(t, topic, 1, k.Brokers, "segment.bytes", "1048576", "max.message.bytes", "4000000")
	s := newStream(t, k, topic, "linger.ms", "60000", "batch.size", "3000000", "max.request.size", "4000000")
	s.send(20, 100_000)
	for _, o := range s.flush() {
		must(t, o.Err)
	}
	s.verifyLog()
}

func (s *stream) wantOnlyRefused(rule refusal) {
	const records = 2000
	// The ends of a batch, neighbours, and records alone; and long stretches without any.
	bad := map[int]bool{1: true, 500: true, 501: true, 503: true, 1200: true, records - 1: true}
	for i := range records {
		r := weir.Record{Key: []byte(strconv.Itoa(i)), Value: noise(100 + i)[:100]}
		if bad[i] {
			rule.spoil(&r)
		}
		s.produce(r)
		if i == 0 {
			s.flush() // only a leader that has acknowledged a batch gets several at once
		}
	}
	s.flush()
	s.produce(weir.Record{Key: []byte("after"), Value: make([]byte, 8)})

	for i, o := range s.flush() {
		if !bad[i] {
			must(s.t, o.Err)
			continue
		}
		failure := s.failure(o)
		if !errors.Is(failure, rule.want) || failure.Cause != weir.CauseRejected || failure.MaybeWritten {
			s.t.Errorf("record %d: got %v; want it rejected with %v, and not written", i, failure, rule.want)
		}
	}
	s.t.Log(s.outcomes[1].Err)
	s.verifyLog()
}
