package model

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/wire"
)

// An offer is a batch of two records, and the answer that Kafka gives.
type offer struct {
	epoch  int16
	base   int32
	offset int64
	err    *kerr.Error
}

func (l *log) expect(t *testing.T, fromZero bool, offers ...offer) {
	t.Helper()
	for _, o := range offers {
		offset, err := l.append(&Batch{Sequence: wire.Sequence{ProducerID: 1, Epoch: o.epoch, Base: o.base}, Count: 2, Records: []uint64{0, 0}}, fromZero)
		if offset != o.offset || err != o.err {
			t.Fatalf("epoch %d, sequence %d: got %d, %v; want %d, %v", o.epoch, o.base, offset, err, o.offset, o.err)
		}
	}
}

func TestSequenceChecks(t *testing.T) {
	gap := kerr.OutOfOrderSequenceNumber
	for name, offers := range map[string][]offer{
		"an unknown producer starts anywhere": {{0, 40, 0, nil}, {0, 42, 2, nil}},
		"a gap is refused":                    {{0, 0, 0, nil}, {0, 3, 0, gap}, {0, 1, 0, gap}},
		"a new epoch starts at 0":             {{0, 0, 0, nil}, {1, 2, 0, gap}, {1, 0, 2, nil}},
		"an old epoch is fenced":              {{1, 0, 0, nil}, {0, 2, 0, kerr.InvalidProducerEpoch}},
		"sequences wrap":                      {{0, math.MaxInt32, 0, nil}, {0, 1, 2, nil}},
		"five batches are remembered": {
			{0, 0, 0, nil}, {0, 2, 2, nil}, {0, 4, 4, nil}, {0, 6, 6, nil}, {0, 8, 8, nil}, {0, 0, 0, nil},
			{0, 10, 10, nil}, {0, 2, 2, nil}, {0, 0, 0, gap},
		},
	} {
		t.Run(name, func(t *testing.T) { new(log).expect(t, false, offers...) })
	}
}

func TestAnOldBrokerWantsAnUnknownProducerToStartAtZero(t *testing.T) {
	new(log).expect(t, true, offer{0, 2, 0, kerr.UnknownProducerID}, offer{0, 0, 0, nil})
}

func TestForgettingExcusesOnlyWhatTheStateWouldHaveKeptOut(t *testing.T) {
	var l log
	l.expect(t, false, offer{0, 0, 0, nil})
	l.forgetProducers()
	l.expect(t, false, offer{0, 2, 2, nil}, offer{0, 4, 4, nil})
	if len(l.unprotected) != 0 {
		t.Error("batches that came in turn are excused")
	}
	l.forgetProducers()
	l.expect(t, false, offer{0, 4, 6, nil})
	if len(l.unprotected) != 2 {
		t.Errorf("%d records are excused, want the 2 that were doubled", len(l.unprotected))
	}
}
