package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/bench/internal/nullbroker"
)

var testLink = Link{Brokers: 2, RoundTrip: 20 * time.Millisecond, RequestTime: 2 * time.Millisecond, BatchTime: time.Millisecond / 2, ServiceRate: 50_000_000}

// virtualCluster returns a plan for a cluster behind testLink. It must be called in a
// bubble, where the real producer takes no time, as in the simulator.
func virtualCluster(t *testing.T) Plan {
	t.Helper()
	var network kfake.VirtualNetwork
	port := 9091
	listen := func(kind, _ string) (net.Listener, error) {
		port++
		return network.Listen(kind, fmt.Sprint("127.0.0.1:", port))
	}
	cluster, err := nullbroker.Start(nullbroker.Config{
		Brokers: testLink.Brokers, Topics: []string{"t"}, Partitions: 7, Listen: listen, NewLink: testLink.connect,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cluster.Close() })
	cfg := weir.DefaultConfig(cluster.Addrs()...)
	cfg.Dial = network.DialContext
	return Plan{Place: PlaceCluster, Config: &cfg, Topic: "t"}
}

func wantClose(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if !(math.Abs(got-want) <= share*want) {
		t.Errorf("%s is %.4g, want %.4g", what, got, want)
	}
}

func TestFitFindsTheLinkAndPredictsTheRealProducer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := virtualCluster(t)
		plan.Grid = Grid{Strategies: []accumulator.Strategy{nil, accumulator.Adaptive{}}, Lingers: []time.Duration{time.Millisecond, 10 * time.Millisecond}}
		fitted, err := Fit(t.Context(), plan)
		if err != nil || fitted.Place != PlaceSimulator || fitted.Link.Brokers != 2 || fitted.Workload.Partitions != 7 {
			t.Fatalf("%+v, %v", fitted, err)
		}
		wantClose(t, "the round trip", fitted.Link.RoundTrip.Seconds(), testLink.RoundTrip.Seconds(), 0.01)
		wantClose(t, "the request time", fitted.Link.RequestTime.Seconds(), testLink.RequestTime.Seconds(), 0.01)
		wantClose(t, "the batch time", fitted.Link.BatchTime.Seconds(), testLink.BatchTime.Seconds(), 0.01)
		wantClose(t, "the service rate", float64(fitted.Link.ServiceRate), float64(testLink.ServiceRate), 0.01)

		for _, shape := range []Shape{ShapePoisson, ShapeClosedLoop} {
			plan.Workload = Workload{Shape: shape, Rate: 2000, Duration: time.Second, Keys: 100, Partitions: 7}
			fitted.Workload = plan.Workload
			measured, err1 := Run(t.Context(), plan)
			predicted, err2 := Run(t.Context(), fitted)
			if err := errors.Join(err1, err2); err != nil {
				t.Fatal(err)
			}
			for i, got := range measured.Results {
				want, name := predicted.Results[i], string(shape)+", "+got.Settings.Strategy
				wantClose(t, name+": the mean latency", got.Latency.Mean.Seconds(), want.Latency.Mean.Seconds(), 0.05)
				wantClose(t, name+": the rate of requests", got.RequestsPerSecond(), want.RequestsPerSecond(), 0.05)
				wantClose(t, name+": the throughput", got.BytesPerSecond(), want.BytesPerSecond(), 0.05)
			}
		}
	})
}

func TestARealRunEndsAtOnceWhenItIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := virtualCluster(t)
		plan.Workload = Workload{Arrivals: []Arrival{{}, {Time: time.Hour}}}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		start := time.Now()
		if _, err := Run(ctx, plan); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) > 6*time.Second {
			t.Errorf("%v after %v", err, time.Since(start))
		}
	})
}

func TestAMissingTopicShowsInSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan, start := virtualCluster(t), time.Now()
		plan.Topic = "other"
		_, err := Run(t.Context(), plan)
		if failure, ok := errors.AsType[*weir.DeliveryError](err); !ok || failure.Cause != weir.CauseUnknownTopic || time.Since(start) > 11*time.Second {
			t.Errorf("%v after %v", err, time.Since(start))
		}
	})
}

func TestTheEmbeddedBrokerIsNoFasterThanItsLink(t *testing.T) {
	report, err := Run(t.Context(), Plan{
		Place: PlaceEmbedded, Link: testLink, Grid: Grid{Lingers: []time.Duration{0}},
		Workload: Workload{Shape: ShapeSteady, Rate: 1000, Duration: 50 * time.Millisecond},
	})
	if err != nil {
		t.Fatal(err)
	}
	if r := report.Results[0]; r.Delivered != 50 || r.Distribution[0].Latency < testLink.RoundTrip+testLink.RequestTime {
		t.Errorf("%+v", r)
	}
}
