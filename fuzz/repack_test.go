package fuzz

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/wire"
)

// FuzzRepack sends records that must wait for their partitions, and splits
// their batches. Each must come out once, unchanged, in order and in time.
func FuzzRepack(f *testing.F) {
	addScripts(f, 100, 1000)
	f.Fuzz(func(t *testing.T, input []byte) {
		r := newReplay(t, input[:min(len(input), 2000)])
		for len(r.script) > 0 {
			oneOf(&r.script, r.append, r.append, r.append, r.append, r.assign, r.send, r.advance)()
		}
		r.assign()
		for r.advance(); r.acc.BufferedBytes() > 0; r.advance() {
			if _, busy := r.acc.NextWake(); !busy {
				t.Fatalf("%d bytes are held for nothing", r.acc.BufferedBytes())
			}
			r.send()
		}
		if r.reported != len(r.accepted) {
			t.Fatalf("%d records had %d results", len(r.accepted), r.reported)
		}
	})
}

type replay struct {
	script
	t   *testing.T
	acc *accumulator.Accumulator
	now time.Duration

	accepted []tracked // by tag
	reported int
	log      [3][]sample // what each partition's broker has stored
	nextTag  [3]uint64   // no lower tag may be stored there any more
}

type tracked struct {
	sample
	record   accumulator.Record
	at       time.Duration
	reported bool
}

func newReplay(t *testing.T, input []byte) *replay {
	t.Helper()
	r := &replay{t: t, script: input}
	var err error
	if r.acc, err = accumulator.New(r.config(), time.Unix(0, 0)); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *replay) pick(key []byte) int32 { return int32(len(key) % len(r.log)) }

func (r *replay) append() {
	s := r.sample()
	record := accumulator.Record{
		Topic: "t", Key: s.key, Value: s.value, Headers: s.headers, Timestamp: time.UnixMilli(s.timestamp), Tag: uint64(len(r.accepted)),
	}
	if r.yes() {
		record.Partition = accumulator.To(int32(r.below(len(r.log))))
	}
	switch err := r.acc.Append(r.now, record, r.done); {
	case err == nil:
		r.accepted = append(r.accepted, tracked{sample: s, record: record, at: r.now})
	case !errors.Is(err, accumulator.ErrBufferFull) && !errors.Is(err, accumulator.ErrRecordTooLarge):
		r.t.Fatal(err)
	}
}

func (r *replay) assign() {
	r.acc.Assign(r.now, "t", func(key []byte, _ int) (int32, error) { return r.pick(key), nil })
	for _, q := range r.acc.Unrouted(nil) {
		q.Route(r.now, 0)
	}
}

func (r *replay) send() {
	for _, b := range r.acc.Drain(r.now, 0, nil) {
		if cfg := r.acc.Config(); b.Size() > cfg.MaxRequestSize || b.Size() > cfg.BatchSize && b.Len() > 1 {
			r.t.Fatalf("a batch of %d records has %d bytes", b.Len(), b.Size())
		}
		if r.yes() {
			r.split(b)
			continue
		}
		p := b.Partition()
		for record := range b.Records() {
			if record.Tag < r.nextTag[p] {
				r.t.Fatalf("partition %d stores record %d after record %d", p, record.Tag, r.nextTag[p]-1)
			}
			r.nextTag[p] = record.Tag + 1
		}
		offset := len(r.log[p])
		r.log[p] = append(r.log[p], decodeBatch(r.t, b.Wire().AppendTo(nil, wire.NoSequence()), wire.NoSequence())...)
		r.acc.Ack(r.now, b, int64(offset), -1)
	}
}

func (r *replay) split(b *accumulator.Batch) {
	limit, created := b.Size()/(1+r.below(4)), b.Created()
	for _, piece := range r.acc.Split(r.now, b, func(_, size int) bool { return size > limit }) {
		if piece.Size() > limit && piece.Len() > 1 || piece.Created() != created {
			r.t.Fatalf("cut at %d bytes, a batch from %v has a piece of %d from %v", limit, created, piece.Size(), piece.Created())
		}
		r.acc.Retry(r.now, piece, accumulator.Attempt{Unwritten: true}, 0)
	}
}

func (r *replay) advance() {
	r.now += r.pause()
	r.acc.Expire(r.now, nil)
	for r.acc.RunCallbacks() {
	}
	for tag, record := range r.accepted {
		if !record.reported && r.now >= record.at+r.acc.Config().DeliveryTimeout {
			r.t.Fatalf("at %v, record %d from %v has no result", r.now, tag, record.at)
		}
	}
}

func (r *replay) done(result accumulator.Result) {
	want := &r.accepted[result.Tag]
	if want.reported {
		r.t.Fatalf("record %d has a second result", result.Tag)
	}
	want.reported = true
	r.reported++

	partition, pinned := want.record.Partition.Pinned()
	if !pinned {
		partition = r.pick(want.key)
	}
	if neverAssigned := !pinned && result.Err != nil && result.Partition == accumulator.Unassigned; !neverAssigned && result.Partition != partition {
		r.t.Fatalf("record %d went to partition %d, want %d", result.Tag, result.Partition, partition)
	}
	if result.Err == nil {
		if stored := r.log[partition][result.Offset]; !reflect.DeepEqual(stored, want.sample) {
			r.t.Fatalf("record %d is stored as %.20v, want %.20v", result.Tag, stored, want.sample)
		}
		return
	}
	if got, _ := result.Record(); !reflect.DeepEqual(got, want.record) {
		r.t.Fatalf("record %d came back as %.20v, want %.20v", result.Tag, got, want.record)
	}
	if failure, _ := errors.AsType[*accumulator.DeliveryError](result.Err); failure.MaybeWritten {
		r.t.Fatalf("record %d was never stored, and got: %v", result.Tag, failure)
	}
}
