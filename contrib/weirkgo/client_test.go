package weirkgo_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/contrib/weirkgo"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/weirtest"
)

// A rig is a cluster in virtual time, whose topic "orders" is the default.
type rig struct {
	*testing.T
	*weirtest.Cluster
	cfg     weir.Config
	options weirkgo.Options
}

func inRig(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, Cluster: weirtest.New(t), options: weirkgo.Options{DefaultTopic: "orders"}}
		r.CreateTopic("orders", 4)
		r.cfg = weirkgo.DefaultConfig(r.Addrs()...)
		r.cfg.Dial = r.Config().Dial
		test(r)
	})
}

func (r *rig) client() *weirkgo.Client {
	r.Helper()
	c, err := weirkgo.New(r.cfg, r.options)
	must(r.T, err)
	r.Cleanup(c.Close)
	return c
}

// produce returns the channel that gets the record's error.
func produce(ctx context.Context, c *weirkgo.Client, r *kgo.Record) <-chan error {
	outcome := make(chan error, 1)
	c.Produce(ctx, r, func(_ *kgo.Record, err error) { outcome <- err })
	return outcome
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got error, all ...error) {
	t.Helper()
	for _, want := range all {
		if !errors.Is(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

// The promise takes no lock, so the race detector shows any two that overlap.
func TestPromisesRunOnceInTurnAndInOrder(t *testing.T) {
	inRig(t, func(r *rig) {
		const callers, each = 8, 1500
		r.cfg.BufferMemory, r.options.MaxBufferedRecords = 256<<10, 1000
		c := r.client()
		next, values, refused := map[int32]int64{}, map[[2]int64]string{}, 0
		promise := func(record *kgo.Record, err error) {
			switch {
			case record.Topic == "not valid" && err != nil:
				refused++
			case err != nil || record.Offset != next[record.Partition]:
				r.Errorf("%+v: %v", record, err)
			default:
				next[record.Partition]++
				values[[2]int64{int64(record.Partition), record.Offset}] = string(record.Value)
			}
		}
		var calling sync.WaitGroup
		for caller := range callers {
			calling.Go(func() {
				ctx := []context.Context{context.Background(), r.Context()}[caller%2]
				for i := range each {
					text := strconv.Itoa(caller*each + i)
					if c.Produce(ctx, kgo.KeyStringRecord(text, text), promise); i%10 == 0 {
						c.TryProduce(ctx, &kgo.Record{Topic: "not valid"}, promise)
					}
				}
			})
		}
		calling.Wait()
		must(r.T, c.Flush(r.Context()))
		stored := r.Records("orders")
		if len(values) != callers*each || len(stored) != len(values) || refused != callers*each/10 {
			r.Fatalf("%d promised, %d stored, %d refused", len(values), len(stored), refused)
		}
		for _, s := range stored {
			if promised := values[[2]int64{int64(s.Partition), s.Offset}]; promised != string(s.Value) {
				r.Fatalf("%s was promised at the place of %s", promised, s.Value)
			}
		}
	})
}

func TestAFullBuffer(t *testing.T) {
	inRig(t, func(r *rig) {
		r.cfg.BufferMemory = 64 << 10
		c := r.client()
		r.Inject(fault.Refuse())
		large := func() *kgo.Record { return kgo.SliceRecord(make([]byte, 40<<10)) }
		first := produce(context.Background(), c, large())

		outcome := make(chan error) // a promise on this goroutine would block for ever
		c.TryProduce(r.Context(), large(), func(_ *kgo.Record, err error) { outcome <- err })
		wantError(r.T, <-outcome, kgo.ErrMaxBuffered)
		ctx, cancel := context.WithCancel(r.Context())
		time.AfterFunc(90*time.Second, cancel) // longer than weir waits by default
		wantError(r.T, <-produce(ctx, c, large()), context.Canceled)
		ctx, cancel = context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		wantError(r.T, <-produce(ctx, c, large()), context.DeadlineExceeded)
		wantError(r.T, c.Flush(ctx), context.DeadlineExceeded)

		r.Inject(fault.Heal())
		must(r.T, <-first)
	})
}

func TestAnEndedContextWithdrawsItsRecords(t *testing.T) {
	inRig(t, func(r *rig) {
		c := r.client()
		r.Inject(fault.Refuse())
		wantError(r.T, <-produce(r.canceledAfter(time.Second), c, new(kgo.Record)), context.Canceled)
		wantError(r.T, <-produce(r.Context(), c, &kgo.Record{Context: r.canceledAfter(time.Second)}), context.Canceled)
		wantError(r.T, c.ProduceSync(r.canceledAfter(time.Second), new(kgo.Record)).FirstErr(), context.Canceled)
		wantError(r.T, c.ProduceSync(r.Context(), &kgo.Record{Context: r.canceledAfter(time.Second)}).FirstErr(), context.Canceled)

		wanted := produce(context.Background(), c, kgo.StringRecord("wanted"))
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		wantError(r.T, <-produce(ctx, c, new(kgo.Record)), context.DeadlineExceeded)
		time.Sleep(time.Second)
		wantError(r.T, <-produce(ctx, c, new(kgo.Record)), context.DeadlineExceeded)
		r.Inject(fault.Heal())
		must(r.T, errors.Join(<-wanted, c.Flush(r.Context())))
		if stored := r.Records("orders"); len(stored) != 1 {
			r.Errorf("%+v", stored)
		}
	})
}

func TestACancellationWaitsForTheRecordsOfOthers(t *testing.T) {
	inRig(t, func(r *rig) {
		r.options.ManualPartitions = true
		c := r.client()
		r.Inject(fault.LoseLeader().In("orders", 1), fault.LoseLeader().In("orders", 2))
		ctx, cancel := context.WithCancel(r.Context())
		canceled, wanted := produce(ctx, c, &kgo.Record{Partition: 1}), produce(r.Context(), c, &kgo.Record{Partition: 2})
		cancel()
		time.Sleep(time.Minute)
		r.Inject(fault.Heal(), fault.LoseLeader().In("orders", 1))
		must(r.T, <-wanted)
		wantError(r.T, <-canceled, context.Canceled)
	})
}

func TestErrorsAreFranzGos(t *testing.T) {
	for name, c := range map[string]struct {
		record kgo.Record
		fault  fault.Fault
		want   []error
	}{
		"too large":     {kgo.Record{Value: make([]byte, 2<<20)}, fault.Heal(), []error{kerr.MessageTooLarge}},
		"missing topic": {kgo.Record{Topic: "missing"}, fault.Heal(), []error{kerr.UnknownTopicOrPartition}},
		"invalid topic": {kgo.Record{Topic: "not valid"}, fault.Heal(), []error{kerr.InvalidTopicException}},
		"forbidden":     {kgo.Record{}, fault.Error("TOPIC_AUTHORIZATION_FAILED"), []error{kerr.TopicAuthorizationFailed}},
		"retries":       {kgo.Record{}, fault.Error("NOT_ENOUGH_REPLICAS"), []error{kerr.NotEnoughReplicas}},
		"no answers":    {kgo.Record{}, fault.StoreSilently(), []error{kgo.ErrRecordRetries}},
		"outage":        {kgo.Record{}, fault.Refuse(), []error{kgo.ErrRecordTimeout, weir.ErrExpired}},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.cfg.Retries, r.cfg.RequestTimeout, r.cfg.DeliveryTimeout = 2, 5*time.Second, time.Minute
				client, first, second := r.client(), c.record, c.record
				r.Inject(c.fault)
				wantError(r.T, <-produce(r.Context(), client, &first), c.want...)
				err := client.ProduceSync(r.Context(), &second).FirstErr()
				if wantError(r.T, err, c.want...); errors.Is(err, kgo.ErrRecordRetries) != slices.Contains(c.want, kgo.ErrRecordRetries) {
					r.Errorf("franz-go gives ErrRecordRetries only if no broker has given an error: got %v", err)
				}
				if first.Offset != -1 || second.Offset != -1 || first.Timestamp.IsZero() {
					r.Errorf("%d, %d, %v", first.Offset, second.Offset, first.Timestamp)
				}
			})
		})
	}
}

func TestCloseFailsWhatIsBufferedAndMayComeFromAPromise(t *testing.T) {
	inRig(t, func(r *rig) {
		const records = 10_000
		r.cfg.Linger = time.Hour
		c := r.client()
		must(r.T, c.Ping(r.Context()))
		closed := 0
		for range records {
			c.Produce(r.Context(), new(kgo.Record), func(_ *kgo.Record, err error) {
				if errors.Is(err, kgo.ErrClientClosed) {
					closed++
				}
			})
		}
		c.Produce(r.Context(), &kgo.Record{Topic: "not valid"}, func(*kgo.Record, error) { c.Close() })
		synctest.Wait()
		if must(r.T, c.Flush(r.Context())); closed != records || len(r.Records("orders")) > 0 {
			r.Errorf("%d failed, %d stored", closed, len(r.Records("orders")))
		}
		wantError(r.T, <-produce(r.Context(), c, new(kgo.Record)), kgo.ErrClientClosed)
		wantError(r.T, c.ProduceSync(r.Context(), new(kgo.Record)).FirstErr(), kgo.ErrClientClosed)
		wantError(r.T, c.Ping(r.Context()), kgo.ErrClientClosed)
	})
}

func TestPingEndsWithoutADeadline(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Inject(fault.Refuse())
		began := time.Now()
		failure, ok := errors.AsType[*weir.DeliveryError](r.client().Ping(context.Background()))
		if !ok || failure.Cause != weir.CauseUnreachable || time.Since(began) != r.cfg.ConnectTimeout {
			r.Errorf("%v after %v", failure, time.Since(began))
		}
	})
}

func TestAttrsHaveTheTopicsCodec(t *testing.T) {
	inRig(t, func(r *rig) {
		must(r.T, r.cfg.Set("topics[ord*].compression.type", "zstd"))
		record, err := r.client().ProduceSync(r.Context(), new(kgo.Record)).First()
		if err != nil || record.Attrs.CompressionType() != uint8(kgo.CodecZstd) {
			r.Error(record, err)
		}
	})
}

func TestWhatCannotWorkIsRefused(t *testing.T) {
	cfg := weirkgo.DefaultConfig("127.0.0.1:1")
	if _, err := weirkgo.New(cfg, weirkgo.Options{Hooks: []kgo.Hook{time.Second}}); err == nil || !strings.Contains(err.Error(), "time.Duration") {
		t.Error(err)
	}
	if _, err := weirkgo.New(cfg, weirkgo.Options{MaxBufferedRecords: -1}); err == nil || !strings.Contains(err.Error(), "MaxBufferedRecords") {
		t.Error(err)
	}
	cfg.TransactionalID = "payments"
	if _, err := weirkgo.New(cfg, weirkgo.Options{}); err == nil || !strings.Contains(err.Error(), "transactional.id") {
		t.Error(err)
	}
}

func TestProduceSyncFollowsEarlierPromisesAndDoesNotLinger(t *testing.T) {
	inRig(t, func(r *rig) {
		r.cfg.Linger, r.options.ManualPartitions = time.Hour, true
		c, hasRun, began := r.client(), false, time.Now()
		c.Produce(r.Context(), new(kgo.Record), func(*kgo.Record, error) {
			time.Sleep(time.Second)
			hasRun = true
		})
		if must(r.T, c.ProduceSync(context.Background(), new(kgo.Record)).FirstErr()); !hasRun || time.Since(began) > time.Minute {
			r.Errorf("after %v, the promise has run: %t", time.Since(began), hasRun)
		}
		must(r.T, errors.Join(c.ProduceSync(r.Context()).FirstErr(), c.Flush(r.Context())))
	})
}

func TestFlushWaitsForBlockedCallersAndForWhatPromisesProduce(t *testing.T) {
	inRig(t, func(r *rig) {
		r.cfg.BufferMemory, r.cfg.Linger = 64<<10, time.Hour
		c := r.client()
		r.Inject(fault.Slow(time.Second))
		for range 3 {
			go c.Produce(r.Context(), kgo.SliceRecord(make([]byte, 40<<10)), func(*kgo.Record, error) {
				c.Produce(r.Context(), kgo.StringRecord("receipt"), nil)
			})
		}
		synctest.Wait()
		must(r.T, c.Flush(r.Context()))
		if c.Close(); len(r.Records("orders")) != 6 {
			r.Errorf("%d are stored", len(r.Records("orders")))
		}
	})
}

func TestMaxBufferedRecords(t *testing.T) {
	inRig(t, func(r *rig) {
		const limit = 70
		r.options.MaxBufferedRecords, r.cfg.MaxBlock = limit, time.Minute
		c := r.client()
		r.Inject(fault.Refuse())
		outcomes := make(chan error, limit+1)
		for range limit + 1 { // on several goroutines, so that several writers reserve entries
			go c.TryProduce(r.Context(), new(kgo.Record), func(_ *kgo.Record, err error) { outcomes <- err })
		}
		if synctest.Wait(); len(outcomes) != 1 {
			r.Fatalf("%d were refused", len(outcomes))
		}
		wantError(r.T, <-outcomes, kgo.ErrMaxBuffered)
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		wantError(r.T, <-produce(r.Context(), c, &kgo.Record{Context: ctx}), context.DeadlineExceeded)
		wantError(r.T, <-produce(r.Context(), c, new(kgo.Record)), kgo.ErrMaxBuffered)
		time.AfterFunc(time.Second, c.Close)
		wantError(r.T, <-produce(r.Context(), c, new(kgo.Record)), kgo.ErrClientClosed)
	})
}

func TestNothingLingersWhileACallerWaitsForRoom(t *testing.T) {
	for _, limit := range []int{1, 5, 100} {
		inRig(t, func(r *rig) {
			const callers, each = 4, 150
			r.options.MaxBufferedRecords, r.cfg.Linger = limit, time.Hour
			c, began := r.client(), time.Now()
			var calling sync.WaitGroup
			for range callers {
				calling.Go(func() {
					for range each {
						c.Produce(r.Context(), new(kgo.Record), nil)
					}
				})
			}
			calling.Wait()
			if must(r.T, c.Flush(r.Context())); len(r.Records("orders")) != callers*each || time.Since(began) > time.Minute {
				r.Errorf("with a limit of %d, %d are stored after %v", limit, len(r.Records("orders")), time.Since(began))
			}
		})
	}
}
