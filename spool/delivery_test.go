package spool_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/internal/testcluster"
	"github.com/weir/weir/spool"
	"github.com/weir/weir/weirtest"
)

func TestALongOutageLosesAndRepeatsNothing(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.open()
		r.add("a", 0, 10)
		r.flush()
		r.cluster.Inject(fault.StoreSilently())
		r.add("a", 10, 1000)
		time.Sleep(5 * time.Minute)
		r.cluster.Inject(fault.Refuse())
		if err := r.flushWithin(time.Hour); !says(err, "990 record(s) are still in the spool") {
			r.t.Errorf("Flush gave %v", err)
		}
		if age := r.Stats().OldestAge; age < 65*time.Minute || age > 66*time.Minute {
			r.t.Errorf("the oldest record is %v old", age)
		}
		r.cluster.Inject(fault.Heal())
		r.flush()
		r.expect("a", span(0, 1000))
		s := r.Stats()
		r.equal("delivered", s.Delivered, 1000)
		r.equal("repeats, waiting and age", s.PossibleRepeats+s.Waiting+int64(s.OldestAge), 0)
	})
}

func TestRecordsAreSentWithoutACallOfSync(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.opts.SyncInterval, r.cfg.Linger = 5*time.Second, time.Minute-1
		r.open()
		r.must(r.Append(r.t.Context(), numbered("a", 0)))
		time.Sleep(4 * time.Second)
		r.expect("a")
		time.Sleep(2 * time.Second)
		r.expect("a", span(0, 1))
	})
}

func TestCloseRepeatsOnlyWhatWasInFlight(t *testing.T) {
	withRig(t, "", func(r *rig) {
		r.cluster.CreateTopic("two", 2)
		r.open()
		r.must(r.Append(r.t.Context(), weir.Record{Topic: "two", Value: []byte("0"), Partition: weir.To(1)}))
		r.flush()
		r.cluster.Inject(fault.StoreSilently().On(0))
		for n := 1; n < 7; n++ {
			record := numbered("two", n)
			record.Partition = weir.To(int32(1 - n%2))
			r.must(r.Append(r.t.Context(), record))
		}
		time.Sleep(time.Second)
		r.close()
		r.cluster.Inject(fault.Heal())
		r.open()
		r.equal("possible repeats", r.Stats().PossibleRepeats, 3)
		r.flush()
		r.expect("two", []int{1, 3, 5, 1, 3, 5}, []int{0, 2, 4, 6})
	})
}

func TestACrashRepeatsAtMostMaxRepeats(t *testing.T) {
	withRig(t, "", func(r *rig) {
		r.opts.MaxRepeats = 50
		r.open()
		r.cluster.Inject(fault.StoreSilently())
		r.add("a", 0, 500)
		time.Sleep(time.Second)
		r.crash()
		r.cluster.Inject(fault.Heal())
		r.open()
		r.equal("possible repeats", r.Stats().PossibleRepeats, 50)
		r.flush()
		r.expect("a", span(0, 50), span(0, 500))
	})
}

func TestARecordThatOvertookAFailedOneComesAgain(t *testing.T) {
	withRig(t, "", func(r *rig) {
		r.cfg.BatchSize = 300
		r.open()
		r.add("a", 0, 1)
		r.flush()
		r.probe.DivertNext(1, kmsg.Produce, testcluster.Detour{Refuse: func(testcluster.Batch) *kerr.Error { return kerr.TopicAuthorizationFailed }})
		r.add("a", 1, 40)
		r.flush()
		got := r.delivered("a")
		if len(got) < 40 || !slices.Equal(got[len(got)-39:], span(1, 40)) {
			r.t.Errorf("got %v", got)
		}
		r.equal("possible repeats", r.Stats().PossibleRepeats, int64(len(got)-40))
	})
}

func TestWhatCanNeverBeDeliveredIsSetAside(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.cluster.LimitBatchSize("a", 1000)
		r.open()
		r.cluster.Inject(fault.Refuse())
		large := weir.Record{Topic: "a", Key: []byte{}, Value: make([]byte, 2000), Headers: []weir.Header{{Key: "h"}}}
		late, misplaced := numbered("a", -1), numbered("a", -2)
		late.Deadline, misplaced.Partition = time.Now().Add(time.Second), weir.To(7)
		for i, record := range []weir.Record{large, late, misplaced} {
			r.add("a", 10*i, 10*i+10)
			r.must(r.Append(r.t.Context(), record))
		}
		r.add("a", 30, 40)
		time.Sleep(2 * time.Second)
		r.cluster.Inject(fault.Heal())
		r.flush()
		r.expect("a", span(0, 40))

		s, entries := r.Stats(), r.aside()
		r.equal("rejected", s.Rejected, 2)
		r.equal("expired", s.Expired, 1)
		r.equal("set aside", s.SetAside, 3)
		for _, want := range [][2]string{{"rejected", "max.message.bytes"}, {"expired", "Deadline"}, {"rejected", "partition 7"}} {
			i := slices.IndexFunc(entries, func(e spool.Entry) bool { return string(e.Cause) == want[0] && strings.Contains(e.Error, want[1]) })
			if i < 0 || !entries[i].Record.Deadline.IsZero() {
				r.t.Fatalf("no entry is %q: %+v", want, entries)
			}
			if got := entries[i].Record; want[1] == "max.message.bytes" && (got.Key == nil || len(got.Value) != 2000 || got.Headers[0].Key != "h") {
				r.t.Errorf("got %+v", got)
			}
		}

		r.must(r.DiscardSetAside(entries[1].Number))
		r.equal("entries left", int64(len(r.aside())), 1)
		if err := spool.DiscardSetAside(r.dir, 2); !errors.Is(err, spool.ErrLocked) {
			r.t.Errorf("got %v", err)
		}
		r.close()
		r.must(spool.DiscardSetAside(r.dir, 2))
		r.equal("entries and their files", int64(len(r.aside())+len(r.files("aside-*"))), 0)
	})
}

func TestBadRecordsAbortNoOtherTopicsTransactions(t *testing.T) {
	withRig(t, "id", func(r *rig) {
		const bad = 60
		r.cfg.BatchSize = 1000
		r.cluster.LimitBatchSize("a", 1000)
		r.cluster.LimitBatchSize("b", 1000)
		r.cluster.CreateTopic("good", 1)
		r.cluster.Inject(fault.Slow(20 * time.Millisecond))
		r.open()
		for _, topic := range []string{"a", "b", "good"} {
			r.add(topic, 0, 1)
		}
		r.flush()
		for n := range bad {
			r.must(r.Append(r.t.Context(), weir.Record{Topic: []string{"a", "b"}[n%2], Value: make([]byte, 2000)}))
		}
		r.add("good", 1, 100)
		r.flush()
		r.expect("good", span(0, 100))
		r.equal("good records sent, the aborted too", int64(len(r.cluster.Records("good"))), 100)
		r.equal("rejected", r.Stats().Rejected, bad)
	})
}

func TestAStuckTopicHoldsUpNoOther(t *testing.T) {
	for name, stuck := range map[string]fault.Fault{
		"missing": {}, "no leader": fault.LoseLeader().In("b"),
		"too few replicas": fault.Error("NOT_ENOUGH_REPLICAS").In("b"), "forbidden": fault.Error("TOPIC_AUTHORIZATION_FAILED").In("b"),
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(r *rig) {
				if stuck.Kind == "" {
					r.cluster.DeleteTopic("b")
				} else {
					r.cluster.Inject(stuck)
				}
				r.opts.MaxBytes, r.cfg.MaxBlock = 128<<10, 10*time.Second
				r.open()
				held := 0
				for r.Append(r.t.Context(), numbered("b", held)) == nil {
					held++
				}
				began := time.Now()
				r.add("a", 0, 1500) // more than the whole spool holds
				time.Sleep(4 * time.Second)
				r.expect("a", span(0, 1500))
				if time.Since(began) > 12*time.Second {
					r.t.Errorf("that took %v", time.Since(began))
				}
				r.cluster.Inject(fault.Heal())
				if stuck.Kind == "" {
					r.cluster.CreateTopic("b", 1)
				}
				r.flush()
				r.expect("b", span(0, held))
			})
		})
	}
}

func TestATopicIsCreatedAsByAProducer(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.cluster = weirtest.New(r.t, weirtest.AutoCreateTopics(3))
		r.cfg.Brokers, r.cfg.Dial = r.cluster.Addrs(), r.cluster.Config().Dial
		r.open()
		r.must(r.Append(r.t.Context(), weir.Record{Topic: "new", Value: []byte("0"), Partition: weir.To(2)}))
		r.flush()
		r.expect("new", span(0, 1))
	})
}
