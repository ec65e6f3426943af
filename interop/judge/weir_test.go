//go:build interop

package judge

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/wire"
)

const topic = "t"

// A player does to weir's accumulator what Judge.java does to Kafka's.
type player struct {
	t           *testing.T
	acc         *accumulator.Accumulator
	now         time.Duration
	backoff     time.Duration
	oneInFlight bool
	inFlight    map[int32][]request // by broker, oldest first
	appended    int
	steps       []*step
	// failedIn says when each failure was fixed. Its callbacks may come later,
	// since weir, unlike Java, keeps those of a partition in order.
	failedIn map[error]*step
}

type step struct {
	heading string
	events  []string
}

type request []*accumulator.Batch

// playOnWeir returns the transcript of a schedule.
func playOnWeir(t *testing.T, policy accumulator.Policy, schedule string) string {
	t.Helper()
	p := &player{t: t, inFlight: map[int32][]request{}, failedIn: map[error]*step{}}
	for line := range strings.Lines(schedule) {
		words := strings.Fields(line)
		n := make([]int, len(words)-1)
		for i := range n {
			var err error
			if n[i], err = strconv.Atoi(words[i+1]); err != nil {
				t.Fatal(err)
			}
		}
		switch words[0] {
		case "begin":
			p.begin(policy, n)
		case "end":
		default:
			p.steps = append(p.steps, new(step))
			p.play(words[0], n)
			p.current().heading = fmt.Sprint(p.now.Milliseconds(), " ", line)
		}
	}

	var transcript strings.Builder
	for _, s := range p.steps {
		transcript.WriteString(s.heading)
		slices.Sort(s.events)
		for _, event := range s.events {
			fmt.Fprintln(&transcript, " ", event)
		}
	}
	return transcript.String()
}

func (p *player) current() *step { return p.steps[len(p.steps)-1] }

func (s *step) notef(format string, args ...any) {
	s.events = append(s.events, fmt.Sprintf(format, args...))
}

func (p *player) begin(policy accumulator.Policy, n []int) {
	cfg := accumulator.DefaultConfig()
	cfg.ExpiryPolicy = policy
	cfg.BatchSize, cfg.Linger, cfg.DeliveryTimeout, cfg.RetryBackoff = n[0], ms(n[1]), ms(n[2]), ms(n[3])
	if policy == accumulator.PolicyLegacy {
		cfg.RequestTimeout, cfg.DeliveryTimeout = ms(n[2]), backstop
	}
	cfg.Observe = func(e accumulator.Event) {
		if e.Kind == accumulator.EventFailed {
			p.failedIn[e.Err] = p.current()
		}
	}
	p.backoff, p.oneInFlight = cfg.RetryBackoff, n[4] == 1
	var err error
	if p.acc, err = accumulator.New(cfg, time.UnixMilli(0)); err != nil {
		p.t.Fatal(err)
	}
	brokers, partitions := int32(n[5]), int32(n[6])
	for partition := range partitions {
		p.acc.Queue(topic, partition).Route(0, partition%brokers)
	}
}

func (p *player) play(verb string, n []int) {
	switch verb {
	case "append":
		p.append(int32(n[0]), n[1], n[2], n[3], n[4])
	case "advance":
		p.now += ms(n[0])
	case "pass":
		p.pass(n[0])
	case "ack":
		p.answer(int32(n[0]), 1, func(b *accumulator.Batch) { p.acc.Ack(p.now, b, -1, -1) })
	case "retry":
		broker := int32(n[0])
		p.answer(broker, len(p.inFlight[broker]), func(b *accumulator.Batch) {
			p.acc.Retry(p.now, b, accumulator.Attempt{Unwritten: true}, p.backoff)
		})
	default:
		p.t.Fatalf("unknown step %q", verb)
	}
	for p.acc.RunCallbacks() {
	}
}

// append tries the fast path first, as the producer does.
func (p *player) append(partition int32, timestamp, keySize, valueSize, headers int) {
	id := p.appended
	p.appended++
	filled := func(size int) []byte {
		if size < 0 {
			return nil
		}
		return bytes.Repeat([]byte{byte(id)}, size)
	}
	r := accumulator.Record{
		Topic: topic, Partition: accumulator.To(partition), Timestamp: time.UnixMilli(int64(timestamp)),
		Key: filled(keySize), Value: filled(valueSize),
	}
	for i := range headers {
		r.Headers = append(r.Headers, accumulator.Header{Key: "h", Value: filled(i - 1)})
	}
	done := func(result accumulator.Result) {
		if result.Err == nil {
			p.current().notef("record %d delivered", id)
			return
		}
		message, _, _ := strings.Cut(result.Err.Error(), ". Cause: ")
		p.failedIn[result.Err].notef("record %d failed: %s", id, message)
	}
	if !p.acc.Queue(topic, partition).TryAppend(p.now, 0, &r, done) {
		if err := p.acc.Append(p.now, r, done); err != nil {
			p.t.Fatal(err)
		}
	}
}

func (p *player) pass(reachable int) {
	for _, broker := range p.acc.Ready(p.now, nil) {
		if reachable>>broker&1 == 0 {
			continue
		}
		batches := p.acc.Drain(p.now, broker, nil)
		p.inFlight[broker] = append(p.inFlight[broker], batches)
		for _, b := range batches {
			encoded := b.Wire().AppendTo(nil, wire.NoSequence())
			p.current().notef("partition %d sent to %d: %d records, %d bytes, checksum %x",
				b.Partition(), broker, b.Len(), len(encoded), crc32.ChecksumIEEE(encoded))
			if p.oneInFlight {
				p.acc.Queue(topic, b.Partition()).SetGate(p.now, accumulator.GateMuted)
			}
		}
	}
	p.acc.Expire(p.now, nil)
}

// answer hands back the batches of up to so many of a broker's oldest requests.
func (p *player) answer(broker int32, requests int, handBack func(*accumulator.Batch)) {
	pending := p.inFlight[broker]
	requests = min(requests, len(pending))
	p.inFlight[broker] = pending[requests:]
	for _, b := range slices.Concat(pending[:requests]...) {
		queue := p.acc.Queue(topic, b.Partition())
		handBack(b)
		queue.SetGate(p.now, accumulator.GateOpen)
	}
}

// backstop is the delivery timeout under the legacy policy: longer than any
// random schedule, since Java 2.0 had none.
const backstop = 24 * time.Hour

func ms(n int) time.Duration { return time.Duration(n) * time.Millisecond }
