package accumulator_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/accumulator"
)

const (
	ms = time.Millisecond
	// never is what wantWake expects of an accumulator with nothing to wake for.
	never time.Duration = -1
	// unpinned is the partition of a record that leaves the choice open.
	unpinned = accumulator.Unassigned
)

var (
	start    = time.UnixMilli(1_700_000_000_000)
	errLost  = errors.New("connection lost")
	policies = []accumulator.Policy{accumulator.PolicyRecord, accumulator.PolicyBatch, accumulator.PolicyLegacy}

	refused    = accumulator.Attempt{Err: errors.New("not enough replicas"), Unwritten: true}
	unanswered = accumulator.Attempt{Err: errLost}
)

// A rig drives an accumulator by hand, so that a test reads as a transcript.
// Its records are tagged 1, 2, 3 and so on. It writes
//
//	a batch as    "p0 [1 2] linger"   its partition, its tags, why it left
//	a result as   "1 p0@100"          its tag, partition and offset
//	a failure as  "1 p0 no-response?" with the cause, and "?" if maybe written
//
// After the test it fails what is left, and checks that every record had one
// result and that all memory came back, each chunk once.
type rig struct {
	*accumulator.Accumulator
	t     *testing.T
	now   time.Duration
	topic string

	done     func(accumulator.Result) // collect, as one closure that all records share
	lastTag  uint64
	awaited  map[uint64]bool      // tags whose callback is still to run
	results  []accumulator.Result // since the last call of deliver
	borrowed []*accumulator.Batch // drained or kept, and not handed back
}

// newRig starts from the default settings, with partitions 0 to 3 of topic "t"
// routed to destination 0.
func newRig(t *testing.T, edit func(*accumulator.Config)) *rig {
	t.Helper()
	r := &rig{Accumulator: newAccumulator(t, edit), t: t, topic: "t", awaited: make(map[uint64]bool)}
	r.done = r.collect
	r.route(0, 0, 1, 2, 3)
	t.Cleanup(r.audit)
	return r
}

func newAccumulator(tb testing.TB, edit func(*accumulator.Config)) *accumulator.Accumulator {
	tb.Helper()
	cfg := accumulator.DefaultConfig()
	if edit != nil {
		edit(&cfg)
	}
	acc, err := accumulator.New(cfg, start)
	if err != nil {
		tb.Fatal(err)
	}
	return acc
}

// onePerBatch makes every record a full batch, ready at once.
func onePerBatch(c *accumulator.Config) { c.BatchSize = 0 }

func (r *rig) audit() {
	r.FailAll(r.now, accumulator.DeliveryError{Cause: accumulator.CauseClosed})
	for _, b := range r.borrowed {
		r.Fail(r.now, b, accumulator.DeliveryError{})
	}
	r.deliver()
	if len(r.awaited) > 0 {
		r.t.Errorf("%d record(s) never had a result", len(r.awaited))
	}
	wantNothingHeld(r.t, r.Accumulator)
}

func wantNothingHeld(t *testing.T, acc *accumulator.Accumulator) {
	t.Helper()
	if held := acc.Stats().BufferedBytes; held != 0 {
		t.Errorf("%d bytes are still held", held)
	}
	if at, ok := acc.NextWake(); ok {
		t.Errorf("an empty accumulator wants to wake at %v", at)
	}
	if err := acc.AuditPools(); err != nil {
		t.Error(err)
	}
}

func (r *rig) at(now time.Duration) *rig {
	r.now = now
	return r
}

func (r *rig) queue(partition int32) *accumulator.Queue { return r.Queue(r.topic, partition) }

func (r *rig) route(destination int32, partitions ...int32) {
	for _, p := range partitions {
		r.queue(p).Route(r.now, destination)
	}
}

// value returns bytes that tell a record from its neighbours.
func value(tag uint64, size int) []byte { return bytes.Repeat([]byte{byte(tag)}, size) }

// offer appends a record with the next tag, and opts.Done set to the rig's.
func (r *rig) offer(record accumulator.Record, opts accumulator.AppendOptions) error {
	record.Tag, opts.Done = r.lastTag+1, r.done
	r.awaited[record.Tag] = true
	if err := r.AppendWith(r.now, start.Add(r.now).UnixMilli(), &record, opts); err != nil {
		delete(r.awaited, record.Tag)
		return err
	}
	r.lastTag++
	return nil
}

func (r *rig) collect(result accumulator.Result) {
	if !r.awaited[result.Tag] {
		r.t.Errorf("a result that was not due: %s", describeResult(result))
	}
	delete(r.awaited, result.Tag)
	r.results = append(r.results, result)
}

func (r *rig) record(partition int32, size int) accumulator.Record {
	record := accumulator.Record{Topic: r.topic, Value: value(r.lastTag+1, size)}
	if partition != unpinned {
		record.Partition = accumulator.To(partition)
	}
	return record
}

// add appends one record per size, and expects each to be accepted.
func (r *rig) add(partition int32, sizes ...int) {
	r.t.Helper()
	for _, size := range sizes {
		r.must(r.offer(r.record(partition, size), accumulator.AppendOptions{}))
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("at %v: %v", r.now, err)
	}
}

func (r *rig) drain(destination int32) []*accumulator.Batch {
	batches := r.Drain(r.now, destination, nil)
	r.borrowed = append(r.borrowed, batches...)
	return batches
}

func (r *rig) handBack(b *accumulator.Batch) {
	r.borrowed = slices.DeleteFunc(r.borrowed, func(other *accumulator.Batch) bool { return other == b })
}

func (r *rig) ack(b *accumulator.Batch, offset int64) {
	r.handBack(b)
	r.Ack(r.now, b, offset, -1)
}

func (r *rig) retry(b *accumulator.Batch, attempt accumulator.Attempt, backoff time.Duration) {
	r.handBack(b)
	r.Retry(r.now, b, attempt, backoff)
}

func (r *rig) fail(b *accumulator.Batch, failure accumulator.DeliveryError) {
	r.handBack(b)
	r.Fail(r.now, b, failure)
}

func (r *rig) deliver() []accumulator.Result {
	for r.RunCallbacks() {
	}
	results := r.results
	r.results = nil
	return results
}

func describeBatch(b *accumulator.Batch) string {
	var tags []uint64
	for record := range b.Records() {
		if !bytes.Equal(record.Value, value(record.Tag, len(record.Value))) {
			return fmt.Sprintf("record %d is corrupt", record.Tag)
		}
		tags = append(tags, record.Tag)
	}
	return fmt.Sprintf("p%d %v %v", b.Partition(), tags, b.Reason())
}

func describeResult(r accumulator.Result) string {
	switch failure := failureOf(r); {
	case failure == nil:
		return fmt.Sprintf("%d p%d@%d", r.Tag, r.Partition, r.Offset)
	case failure.MaybeWritten:
		return fmt.Sprintf("%d p%d %v?", r.Tag, r.Partition, failure.Cause)
	default:
		return fmt.Sprintf("%d p%d %v", r.Tag, r.Partition, failure.Cause)
	}
}

func failureOf(r accumulator.Result) *accumulator.DeliveryError {
	failure, _ := errors.AsType[*accumulator.DeliveryError](r.Err)
	return failure
}

func wantEach[T any](r *rig, what string, items []T, describe func(T) string, want []string) []T {
	r.t.Helper()
	var got []string
	for _, item := range items {
		got = append(got, describe(item))
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("at %v, %s:\n got %q\nwant %q", r.now, what, got, want)
	}
	return items
}

// wantDrain drains destination 0.
func (r *rig) wantDrain(want ...string) []*accumulator.Batch {
	r.t.Helper()
	return r.wantDrainOf(0, want...)
}

// wantDrainOf also checks that Ready foretold the drain.
func (r *rig) wantDrainOf(destination int32, want ...string) []*accumulator.Batch {
	r.t.Helper()
	ready := r.Ready(r.now, nil)
	batches := wantEach(r, "drained", r.drain(destination), describeBatch, want)
	if slices.Contains(ready, destination) != (len(want) > 0) {
		r.t.Fatalf("at %v: Ready gave %v, and then destination %d had %d batch(es)", r.now, ready, destination, len(want))
	}
	return batches
}

// wantResults expires what is due, and runs the callbacks.
func (r *rig) wantResults(want ...string) []accumulator.Result {
	r.t.Helper()
	r.Expire(r.now, nil)
	return wantEach(r, "results", r.deliver(), describeResult, want)
}

func (r *rig) wantWake(want time.Duration) {
	r.t.Helper()
	got, ok := r.NextWake()
	if !ok {
		got = never
	}
	if got != want {
		r.t.Fatalf("at %v: the next wake is at %v, want %v", r.now, got, want)
	}
}

func (r *rig) held() int { return r.BufferedBytes() }

// A flush counts how often its Done ran.
type flush struct {
	accumulator.Flush
	done int
}

func (r *rig) beginFlush(skipCallbacks bool) *flush {
	f := new(flush)
	f.Done, f.SkipCallbacks = func() { f.done++ }, skipCallbacks
	r.BeginFlush(r.now, &f.Flush)
	return f
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantErrorIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got the error %v, want %v", err, target)
	}
}
