// Package expiry reproduces one of the Java client's errors in virtual time, in three ways.
//
//	go test -v ./examples/expiry
package expiry

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/sim"
	"github.com/weir/weir/weirtest"
)

// wantExpiry looks for the words that only the legacy policy uses.
func wantExpiry(t *testing.T, err error, millis string) {
	t.Helper()
	t.Log(err)
	want := "Expiring 10 record(s) for orders-0: " + millis + " ms has passed since batch creation plus linger time"
	if err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("want %s", want)
	}
}

func TestWithTheRealProducer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := weirtest.New(t)
		cluster.CreateTopic("orders", 1)
		cfg := cluster.Config()
		cfg.ExpiryPolicy = accumulator.PolicyLegacy
		producer := cluster.NewProducer(cfg)

		// The legacy rules apply only once the topic's partitions are known.
		if _, err := producer.ProduceSync(t.Context(), weir.Record{Topic: "orders"}); err != nil {
			t.Fatal(err)
		}
		cluster.Inject(fault.Refuse())

		results := make(chan error, 10)
		for range cap(results) {
			if err := producer.Produce(t.Context(), weir.Record{Topic: "orders"}, func(r weir.Result) { results <- r.Err }); err != nil {
				t.Fatal(err)
			}
		}
		wantExpiry(t, <-results, "30001")
	})
}

func TestInTheSimulator(t *testing.T) {
	report, err := sim.Run(sim.Scenario{
		Settings: map[string]string{"expiry.policy": "legacy"},
		Traffic:  []sim.Stream{{Topic: "orders"}, {Topic: "orders", Start: 2 * time.Second, Count: 10}},
		Faults:   []sim.TimedFault{{At: time.Second, Fault: fault.Refuse()}},
	})
	if err != nil {
		t.Fatal(err)
	}
	wantExpiry(t, report.Records[1].Err, "30001")
}

func TestWithTheAccumulatorAlone(t *testing.T) {
	cfg := accumulator.DefaultConfig()
	cfg.ExpiryPolicy = accumulator.PolicyLegacy
	acc, err := accumulator.New(cfg, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	var failure error
	record := accumulator.Record{Topic: "orders", Partition: accumulator.To(0)}
	for range 10 {
		if err := acc.Append(0, record, func(r accumulator.Result) { failure = r.Err }); err != nil {
			t.Fatal(err)
		}
	}

	// Nothing drains the batch, and the check comes 30 ms late, as Java's may.
	acc.Expire(cfg.Linger+cfg.RequestTimeout+30*time.Millisecond, nil)
	acc.RunCallbacks()
	wantExpiry(t, failure, "30030")
}
