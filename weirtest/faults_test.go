package weirtest_test

import (
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/weirtest"
)

func TestExpiryAfterTwoMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := weirtest.New(t)
		cluster.CreateTopic("orders", 1)
		producer := cluster.NewProducer(cluster.Config())
		cluster.Inject(fault.StoreSilently())

		start := time.Now()
		_, err := producer.ProduceSync(t.Context(), weir.Record{Topic: "orders"})
		if !errors.Is(err, weir.ErrExpired) || time.Since(start) != 2*time.Minute {
			t.Errorf("got %v after %v, want an expiry after two minutes", err, time.Since(start))
		}
		cluster.Verify()
	})
}

// One record is sent once, over a connection that has been idle for a second.
func TestWhatEachFaultDoesToOneRequest(t *testing.T) {
	const timeout = 10 * time.Second
	for _, c := range []struct {
		fault                  fault.Fault
		err                    error
		after                  time.Duration
		stored, storedInTheEnd bool
	}{
		{fault.Refuse(), syscall.ECONNREFUSED, timeout, false, false},
		{fault.Silence(), weir.ErrExpired, timeout, false, true},
		{fault.StoreSilently(), weir.ErrExpired, timeout, true, true},
		{fault.DeliverLate(time.Minute), io.EOF, 0, false, true},
		{fault.DropIdle(time.Second), weir.ErrExpired, timeout, false, false},
		{fault.DropIdle(2 * time.Second), nil, 0, true, true},
		{fault.Slow(3 * time.Second), nil, 3 * time.Second, true, true},
		{fault.Slow(time.Hour), weir.ErrExpired, timeout, false, true},
		{fault.Error("NOT_ENOUGH_REPLICAS"), kerr.NotEnoughReplicas, 0, false, false},
		{fault.Error("REQUEST_TIMED_OUT"), kerr.RequestTimedOut, 0, true, true},
		{fault.LoseLeader(), kerr.NotLeaderForPartition, 0, false, false},
		{fault.MoveLeader(1), kerr.NotLeaderForPartition, 0, false, false},

		// These are aimed elsewhere.
		{fault.Refuse().On(1), nil, 0, true, true},
		{fault.Error("INVALID_RECORD").In("t", 2), nil, 0, true, true},
		{fault.LoseLeader().On(1), nil, 0, true, true},
		{fault.MoveLeader(1).In("t", 2), nil, 0, true, true},
	} {
		t.Run(c.fault.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := weirtest.New(t, weirtest.Brokers(2))
				cluster.CreateTopic("t", 3)
				cfg := cluster.Config()
				cfg.Retries, cfg.DeliveryTimeout = 0, timeout
				p := cluster.NewProducer(cfg)
				mustSend(t, p, record(0, "a"))
				cluster.Inject(c.fault)
				time.Sleep(time.Second)

				start := time.Now()
				if _, err := p.ProduceSync(t.Context(), record(0, "b")); !errors.Is(err, c.err) || time.Since(start) != c.after {
					t.Errorf("got %v after %v, want %v after %v", err, time.Since(start), c.err, c.after)
				}
				logs := map[bool]string{false: "0:a", true: "0:a 0:b"}
				wantLog(t, cluster, logs[c.stored])
				cluster.Verify()
				wantLog(t, cluster, logs[c.storedInTheEnd])
				if time.Since(start) > time.Minute {
					t.Errorf("healing took until %v", time.Since(start))
				}
			})
		})
	}
}

func TestCutClosesConnectionsOnce(t *testing.T) {
	cluster := weirtest.New(t)
	cfg := cluster.Config()
	for range 2 {
		conn, err := cfg.Dial(t.Context(), "tcp", cfg.Brokers[0])
		if err != nil {
			t.Fatal(err)
		}
		cluster.Inject(fault.Cut())
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("got %v, want the end", err)
		}
	}
}

func TestThrottleHoldsAProducerToItsQuota(t *testing.T) {
	for _, acks := range []weir.Acks{weir.AcksAll, weir.AcksNone} { // which is told of no throttle time
		synctest.Test(t, func(t *testing.T) {
			cluster := weirtest.New(t)
			cluster.CreateTopic("t", 1)
			cfg := cluster.Config()
			cfg.Acks = acks
			p := cluster.NewProducer(cfg)
			cluster.Inject(fault.Throttle(10_000))
			go func() {
				for range 10 {
					_, _ = p.ProduceSync(t.Context(), record(0, strings.Repeat("x", 10_000)))
				}
			}()
			// One second's worth is free, and the request that exceeds it is still taken.
			time.Sleep(4500 * time.Millisecond)
			if stored := len(cluster.Records("t")); stored != 6 {
				t.Errorf("acks %v: %d records are stored, want 6", acks, stored)
			}
		})
	}
}

func TestWrongAddressLeavesTheBootstrapWorking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := weirtest.New(t)
		cluster.CreateTopic("t", 1)
		p := cluster.NewProducer(cluster.Config())
		cluster.Inject(fault.WrongAddress())
		_, err := p.ProduceSync(t.Context(), record(0, "a"))
		if failure, _ := errors.AsType[*weir.DeliveryError](err); failure == nil || failure.Address != "wrong-0.invalid:9092" {
			t.Errorf("got %v, want a failure at the wrong address", err)
		}
		cluster.Inject(fault.Heal())
		mustSend(t, p, record(0, "b"))
	})
}

func TestHealCanBeNarrowedToABroker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := weirtest.New(t, weirtest.Brokers(2))
		cluster.CreateTopic("t", 2)
		cluster.Inject(fault.Error("INVALID_RECORD"), fault.Heal().On(1))
		_, err := cluster.NewProducer(cluster.Config()).ProduceSync(t.Context(), record(0, "a"), record(1, "b"))
		if !errors.Is(err, kerr.InvalidRecord) {
			t.Errorf("got %v from the broker that was not healed", err)
		}
		wantLog(t, cluster, "1:b")
	})
}

func TestMoveLeaderEndsTheLossOfALeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := weirtest.New(t, weirtest.Brokers(2))
		cluster.CreateTopic("t", 1)
		p := cluster.NewProducer(cluster.Config())
		cluster.Inject(fault.LoseLeader(), fault.MoveLeader(1))
		mustSend(t, p, record(0, "a"))

		cluster.Inject(fault.LoseLeader())
		if _, err := p.ProduceSync(t.Context(), record(0, "b")); !errors.Is(err, kerr.LeaderNotAvailable) {
			t.Errorf("got %v after the new leader was lost", err)
		}
		cluster.Verify()
	})
}
