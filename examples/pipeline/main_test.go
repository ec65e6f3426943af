package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
)

// A scene is a cluster in virtual time, whose pipeline copies the topic "in" to "out".
type scene struct {
	*kfake.Cluster
	t      *testing.T
	cfg    weir.Config
	client *kgo.Client
	log    strings.Builder
	want   []string
	got    []string
}

func play(t *testing.T, test func(*scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s, network := &scene{t: t}, new(kfake.VirtualNetwork)
		var err error
		s.Cluster, err = kfake.NewCluster(kfake.Ports(9092), kfake.ListenFn(network.Listen), kfake.SeedTopics(3, "in", "out", "elsewhere"))
		s.must(err)
		t.Cleanup(s.Close)
		s.cfg = weir.DefaultConfig(s.ListenAddrs()...)
		s.cfg.Dial, s.cfg.Logger = network.DialContext, slog.New(slog.NewTextHandler(&s.log, nil))
		s.cfg.DeliveryTimeout, s.cfg.RequestTimeout = 2*time.Second, time.Second
		s.client, err = kgo.NewClient(kgo.SeedBrokers(s.cfg.Brokers...), kgo.Dialer(s.cfg.Dial),
			kgo.ConsumeTopics("out"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		s.must(err)
		t.Cleanup(s.client.Close)
		test(s)
	})
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// start runs the pipeline. The function that it returns stops it, and gives its error.
func (s *scene) start() (stop func() error) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = run(ctx, s.cfg, "in", "out", "a")
	}()
	s.t.Cleanup(func() { <-done })
	return func() error {
		cancel()
		<-done
		return err
	}
}

func (s *scene) feed() {
	s.t.Helper()
	var records []*kgo.Record
	for range 20 {
		n := len(s.want)
		s.want = append(s.want, fmt.Sprintf("RECORD %03d", n))
		records = append(records, &kgo.Record{Topic: "in", Key: []byte{byte(n)}, Value: fmt.Appendf(nil, "record %03d", n)})
	}
	s.must(s.client.ProduceSync(s.t.Context(), records...).FirstErr())
}

// read takes what is committed to "out" within half a minute.
func (s *scene) read() {
	ctx, cancel := context.WithTimeout(s.t.Context(), 30*time.Second)
	defer cancel()
	for ctx.Err() == nil {
		s.client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { s.got = append(s.got, string(r.Value)) })
	}
}

func (s *scene) wantEachOnce() {
	s.t.Helper()
	s.read()
	if slices.Sort(s.got); !slices.Equal(s.got, s.want) {
		s.t.Errorf("got %q, want %q", s.got, s.want)
	}
}

func (s *scene) wantEnd(stop func() error, want error, logged string) {
	s.t.Helper()
	if err := stop(); !errors.Is(err, want) || !strings.Contains(s.log.String(), logged) {
		s.t.Errorf("it ended with %v, want %v; its log should have %q:\n%s", err, want, logged, &s.log)
	}
}

// refuseOffsets answers so many requests as a group does after a rebalance.
func (s *scene) refuseOffsets(times int) {
	s.ControlKey(kmsg.TxnOffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		s.KeepControl()
		times--
		response := request.ResponseKind().(*kmsg.TxnOffsetCommitResponse)
		response.Topics = []kmsg.TxnOffsetCommitResponseTopic{{
			Topic: "in", Partitions: []kmsg.TxnOffsetCommitResponseTopicPartition{{ErrorCode: kerr.IllegalGeneration.Code}},
		}}
		return response, nil, times >= 0
	})
}

func TestGoesOnWhereTheLastRunEnded(t *testing.T) {
	play(t, func(s *scene) {
		for range 2 {
			s.feed()
			stop := s.start()
			s.wantEachOnce()
			s.wantEnd(stop, context.Canceled, "")
		}
	})
}

func TestReadsAgainAfterAnAbort(t *testing.T) {
	play(t, func(s *scene) {
		s.refuseOffsets(2)
		s.feed()
		stop := s.start()
		s.wantEachOnce()
		s.wantEnd(stop, context.Canceled, "aborting")
	})
}

func TestGivesUpIfItCanOnlyAbort(t *testing.T) {
	play(t, func(s *scene) {
		s.refuseOffsets(1 + abortsInARow)
		s.feed()
		stop := s.start()
		s.read()
		s.wantEnd(stop, kerr.IllegalGeneration, "aborting")
		s.start()
		s.wantEachOnce()
	})
}

func TestRepeatsACommitWhoseOutcomeIsUnknown(t *testing.T) {
	play(t, func(s *scene) {
		var back atomic.Bool
		time.AfterFunc(10*time.Second, func() { back.Store(true) })
		s.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			s.KeepControl()
			return nil, errors.New("hang up"), !back.Load()
		})
		s.feed()
		stop := s.start()
		s.wantEachOnce()
		s.wantEnd(stop, context.Canceled, "Whether the transaction committed is unknown")
	})
}

func TestStopsOnceFenced(t *testing.T) {
	play(t, func(s *scene) {
		s.feed()
		stop := s.start()
		s.wantEachOnce()

		cfg := s.cfg
		cfg.TransactionalID = "in-to-out-a"
		usurper, err := weir.New(cfg)
		s.must(err)
		s.must(usurper.Transact(s.t.Context(), func(ctx context.Context) error {
			return usurper.Produce(ctx, weir.Record{Topic: "elsewhere"}, nil)
		}))
		s.must(usurper.Close(s.t.Context()))

		s.feed()
		s.read()
		s.wantEnd(stop, weir.ErrFenced, "")
		s.start()
		s.wantEachOnce()
	})
}
