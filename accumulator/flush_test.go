package accumulator_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/core/spi"
)

func TestAFlushOfNothingIsDoneAtOnce(t *testing.T) {
	r := newRig(t, nil)
	f := r.beginFlush(false)
	wantEqual(t, "done", f.done, 1)
	r.must(r.EndFlush(&f.Flush))
}

func TestAFlushWaitsForCallbacksUnlessToldNotTo(t *testing.T) {
	r := newRig(t, nil)
	r.add(0, 10)
	r.add(1, 10)
	whole, outcomes := r.beginFlush(false), r.beginFlush(true)
	sent := r.drain(0)
	r.ack(sent[1], 0)
	wantEqual(t, "done with one batch out", [2]int{whole.done, outcomes.done}, [2]int{0, 0})
	r.fail(sent[0], accumulator.DeliveryError{})
	wantEqual(t, "done before the callbacks", [2]int{whole.done, outcomes.done}, [2]int{0, 1})
	r.deliver()
	wantEqual(t, "done after them", [2]int{whole.done, outcomes.done}, [2]int{1, 1})
	r.must(r.EndFlush(&whole.Flush)) // the failure went to a callback
}

func TestAFlushDoesNotWaitForLaterRecordsOrTheirCallbacks(t *testing.T) {
	r := newRig(t, onePerBatch)
	r.add(0, 10)
	f := r.beginFlush(false)
	doneBefore := 0
	r.must(r.Append(r.now, r.record(1, 10), func(accumulator.Result) { doneBefore = f.done }))
	r.add(1, 10)
	r.complete()
	wantEqual(t, "done before the later callback", doneBefore, 1)
}

func TestAFlushDoesNotWaitForLaterRecordsWithoutAPartition(t *testing.T) {
	r := newRig(t, nil)
	r.add(unpinned, 10)
	f := r.beginFlush(false)
	r.add(unpinned, 10)
	r.assign(0, 7)
	r.complete()
	wantEqual(t, "done", f.done, 1)
}

func TestAFlushThatHasEndedHearsNothingMore(t *testing.T) {
	r := newRig(t, nil)
	r.add(0, 10)
	f := r.beginFlush(false)
	r.must(r.EndFlush(&f.Flush))
	r.complete()
	wantEqual(t, "done", f.done, 0)
}

// wantUnobserved ends f, and checks its report of failures without a callback.
func (r *rig) wantUnobserved(f *flush, records int, first accumulator.Cause) {
	r.t.Helper()
	err := r.EndFlush(&f.Flush)
	report, ok := errors.AsType[*accumulator.UnobservedError](err)
	if !ok || report.Records != records || report.First.Cause != first ||
		!errors.Is(err, report.First) || !strings.Contains(err.Error(), report.First.Error()) {
		r.t.Fatalf("got %v, want %d record(s), the first failing as %v", err, records, first)
	}
}

func TestEveryFlushThatWaitedHearsOfAFailureWithoutACallback(t *testing.T) {
	r := newRig(t, nil)
	r.must(r.Append(r.now, r.record(0, 10), nil))
	r.must(r.Append(r.now, r.record(0, 10), nil))
	r.add(0, 10)
	first := r.beginFlush(false)
	r.must(r.Append(r.now, r.record(1, 10), nil))
	second := r.beginFlush(false)
	r.fail(r.drain(0)[0], accumulator.DeliveryError{})
	r.at(time.Hour).wantResults("1 p0 rejected")

	r.wantUnobserved(first, 2, accumulator.CauseRejected)
	r.wantUnobserved(second, 3, accumulator.CauseRejected)
	r.must(r.EndFlush(&r.beginFlush(false).Flush))
}

func TestTheNextFlushHearsOfAFailureThatNoneWaitedFor(t *testing.T) {
	r := newRig(t, nil)
	early := r.beginFlush(false)
	r.must(r.Append(r.now, r.record(7, 10), nil))
	r.at(time.Hour).wantResults()
	r.must(r.EndFlush(&early.Flush))
	r.wantUnobserved(r.beginFlush(false), 1, accumulator.CauseNoLeader)
	r.must(r.EndFlush(&r.beginFlush(false).Flush))
}

func (r *rig) addDueAtOneSecond() {
	r.t.Helper()
	record := r.record(0, 10)
	record.Deadline = start.Add(time.Second)
	r.must(r.offer(record, accumulator.AppendOptions{}))
}

func TestAFlushDoesNotWaitForABatchThatStaysOnlyForLaterRecords(t *testing.T) {
	r := newRig(t, onePerBatch)
	r.addDueAtOneSecond()
	f := r.beginFlush(false)
	r.drain(0)
	r.add(0, 10)
	r.drain(0)
	r.at(time.Second).wantResults("1 p0 no-response?")
	wantEqual(t, "flushes done", f.done, 1)
}

func TestAFlushEndsWhenTheLastPieceHasNothingLeftToSend(t *testing.T) {
	r := newRig(t, nil)
	r.add(0, 10)
	r.addDueAtOneSecond()
	f := r.beginFlush(false)
	b := r.drain(0)[0]
	r.at(time.Second).wantResults("2 p0 no-response?")
	r.handBack(b)
	for _, piece := range r.Split(r.now, b, func(int, int) bool { return true }) {
		r.Retry(r.now, piece, refused, 0)
	}
	r.ack(r.drain(0)[0], 0)
	r.wantResults("1 p0@0")
	wantEqual(t, "batches left to send", len(r.drain(0)), 0)
	wantEqual(t, "flushes done", f.done, 1)
}

func TestAFlushDoesNotWaitForAPieceWhoseRecordsHaveExpired(t *testing.T) {
	r := newRig(t, nil)
	r.addDueAtOneSecond()
	r.add(0, 10)
	b := r.at(100 * ms).drain(0)[0]
	r.at(time.Second).wantResults("1 p0 no-response?")
	f := r.beginFlush(false)
	r.ack(r.split(b, everywhere)[1], 1)
	r.wantResults("2 p0@1")
	wantEqual(t, "done", f.done, 1)
	r.must(r.EndFlush(&f.Flush))
}

func TestAFlushDoesNotWaitForExpiredRecordsThatOutlastAnInvalidOne(t *testing.T) {
	r := newRig(t, nil)
	r.addDueAtOneSecond()
	r.add(0, 10)
	b := r.at(100 * ms).drain(0)[0]
	r.at(time.Second).wantResults("1 p0 no-response?")
	f := r.beginFlush(false)
	r.handBack(b)
	rest := spi.Of(r.Accumulator).DropInvalidRecords(r.now, b, func(i int) bool { return i == 1 }, accumulator.DeliveryError{})
	r.Retry(r.now, rest, accumulator.Attempt{Unwritten: true}, 0)
	r.wantResults("2 p0 rejected")
	wantEqual(t, "done", f.done, 1)
}
