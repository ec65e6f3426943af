package spool_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/spool"
	"github.com/weir/weir/spool/internal/layout"
)

// Every release must open what these directories hold, so they are never written again.
const (
	format1        = "testdata/format1"
	format1Crashed = "testdata/format1-crashed"
)

var writeSample = flag.String("write-sample", "", "copy the present format's sample to this `directory`; choose which with -run")

var (
	sampleTime = time.UnixMilli(1_700_000_000_123)
	// The sample has these waiting. Between the first two stood one that was delivered.
	sampleWaiting = []weir.Record{
		{Topic: "two", Value: []byte("in doubt"), Partition: weir.To(0), Timestamp: sampleTime},
		{Topic: "two", Key: []byte{}, Partition: weir.To(0), Timestamp: time.UnixMilli(1)},
		{
			Topic: "unsent", Key: []byte("\x00\xff"), Value: []byte(strings.Repeat("long ", 60)), Timestamp: sampleTime,
			Headers:  []weir.Header{{Key: "null"}, {Key: "", Value: []byte{}}, {Key: "trace", Value: []byte("é")}},
			Deadline: time.UnixMilli(7_000_000_000_000),
		},
	}
	sampleAside = weir.Record{Topic: "two", Key: []byte("k"), Value: []byte("misplaced"), Partition: weir.To(300), Timestamp: sampleTime}
)

func (r *rig) writeSample() {
	r.cluster.CreateTopic("two", 2)
	r.open()
	delivered := weir.Record{Topic: "two", Value: []byte("delivered"), Partition: weir.To(1)}
	r.must(errors.Join(r.Append(r.t.Context(), sampleAside), r.Append(r.t.Context(), delivered)))
	r.flush()
	r.cluster.Inject(fault.StoreSilently().On(0))
	for _, record := range []weir.Record{sampleWaiting[0], delivered, sampleWaiting[1], sampleWaiting[2]} {
		r.must(r.Append(r.t.Context(), record))
	}
	time.Sleep(time.Second)
	r.close()
}

func TestFormat1Opens(t *testing.T) {
	withRig(t, "", func(r *rig) {
		r.must(os.CopyFS(r.dir, os.DirFS(format1)))
		r.checkSample()
	})
}

func TestThePresentFormatKeepsEveryField(t *testing.T) {
	withRig(t, "", func(r *rig) {
		r.opts.MaxBytes = 32 << 10
		r.writeSample()
		if *writeSample != "" {
			r.must(os.CopyFS(*writeSample, os.DirFS(r.dir)))
		}
		r.cluster.Inject(fault.Heal())
		r.cluster.DeleteTopic("two")
		r.checkSample()
	})
}

// writeCrashedSample leaves a damaged block that was set aside, a commit in doubt of the records 10 to 19, and a torn tail.
func (r *rig) writeCrashedSample() {
	r.opts.MaxBytes = 128 << 10
	r.cluster.Inject(fault.Refuse())
	r.open()
	r.add("b", 0, 1)
	r.add("b", 1, 2)
	r.close()
	r.flip(filepath.Base(r.files("*.log")[0]), 60)
	r.cluster.Inject(fault.Heal())
	r.crashInACommit(true)
	last := r.files(string(layout.LogOf("a")) + "-*")
	data := r.read(last[len(last)-1])
	r.must(os.WriteFile(last[len(last)-1], append(data, data[:100]...), 0o600))
}

func TestFormat1OpensAfterACrashInACommit(t *testing.T) {
	for position, want := range map[int64][]int{10: span(10, 20), 20: nil} {
		withRig(t, "id", func(r *rig) {
			r.must(os.CopyFS(r.dir, os.DirFS(format1Crashed)))
			r.checkCrashedSample(position, want)
		})
	}
}

func TestThePresentFormatKeepsACommitInDoubt(t *testing.T) {
	withRig(t, "id", func(r *rig) {
		r.writeCrashedSample()
		if *writeSample != "" {
			r.must(os.CopyFS(*writeSample, os.DirFS(r.dir)))
		}
		r.checkCrashedSample(20, span(0, 20))
	})
}

// checkCrashedSample also holds the spool to the names under which the cluster has its transaction and its position.
func (r *rig) checkCrashedSample(position int64, want []int) {
	c, err := spool.Inspect(r.dir)
	r.must(err)
	if c.Waiting != 10 || c.PossibleRepeats != 0 || c.TransactionalID != "id" {
		r.t.Errorf("got %+v", c)
	}
	if e := r.aside(); len(e) != 1 || e[0].Cause != spool.CauseDamaged || e[0].Lost != 1 || e[0].Record.Topic != "b" {
		r.t.Errorf("set aside: %+v", e)
	}
	state, _ := layout.DecodeState(r.read(filepath.Join(r.dir, "state.0")))
	cfg := r.cfg
	cfg.TransactionalID = "earlier"
	earlier, err := weir.New(cfg)
	r.must(err)
	ctx := r.t.Context()
	r.must(earlier.BeginTransaction(ctx))
	r.must(earlier.AddOffsets(ctx, weir.Group{ID: "weir-spool.id"}, weir.Offset{Topic: "a", Offset: position, Metadata: state.ID}))
	r.must(earlier.CommitTransaction(ctx))
	r.must(earlier.Close(ctx))
	r.open()
	r.flush()
	r.expect("a", want)
	inits, fetches := r.probe.Requests(kmsg.InitProducerID), r.probe.Requests(kmsg.OffsetFetch)
	id, group := *inits[len(inits)-1].Body.(*kmsg.InitProducerIDRequest).TransactionalID, fetches[0].Body.(*kmsg.OffsetFetchRequest).Group
	if id != "id:a" || group != "weir-spool.id" {
		r.t.Errorf("it has fenced %q, and asked the group %q", id, group)
	}
}

func (r *rig) checkSample() {
	var waiting []weir.Record
	for record, err := range spool.ReadWaiting(r.dir) {
		r.must(err)
		waiting = append(waiting, record)
	}
	if !reflect.DeepEqual(waiting, sampleWaiting) {
		r.t.Errorf("waiting: %+v", waiting)
	}
	if e := r.aside(); len(e) != 1 || !reflect.DeepEqual(e[0].Record, sampleAside) || e[0].Cause != spool.CauseRejected || !strings.Contains(e[0].Error, "partition 300") {
		r.t.Errorf("set aside: %+v", e)
	}
	s, err := spool.Inspect(r.dir)
	r.must(err)
	if s.Waiting != 3 || s.PossibleRepeats != 2 || s.SetAside != 1 || s.MaxBytes != 32<<10 || s.Bytes != r.size() {
		r.t.Errorf("got %+v, and the files have %d bytes", s, r.size())
	}

	r.cluster.CreateTopic("two", 2)
	r.cluster.CreateTopic("unsent", 1)
	r.open()
	r.flush()
	got := append(r.cluster.Records("two"), r.cluster.Records("unsent")...)
	if len(got) != len(sampleWaiting) {
		r.t.Fatalf("delivered: %+v", got)
	}
	for i, want := range sampleWaiting {
		if !reflect.DeepEqual([][]byte{got[i].Key, got[i].Value}, [][]byte{want.Key, want.Value}) || !got[i].Timestamp.Equal(want.Timestamp) ||
			len(want.Headers) > 0 && !reflect.DeepEqual(got[i].Headers, want.Headers) {
			r.t.Errorf("delivered %+v, want %+v", got[i], want)
		}
	}
}
