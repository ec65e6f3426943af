package weirtest_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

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
		t.Log(err, cluster.Records("orders"))
		cluster.Verify()
	})
}
