package orders

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/fault"
	"github.com/weir/weir/weirtest"
)

// Two minutes pass in this test, and it takes a few milliseconds.
func TestOrderIsPendingIfTheBrokerNeverAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := weirtest.New(t)
		cluster.CreateTopic("orders", 3)
		producer := cluster.NewProducer(cluster.Config())
		cluster.Inject(fault.StoreSilently())

		if got := Place(t.Context(), producer, "table 4", "tea"); got != Pending {
			t.Errorf("got %q, want %q", got, Pending)
		}
		cluster.Verify()
	})
}

func TestOrderCanBeRepeatedIfItWasNotWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := weirtest.New(t)
		cluster.CreateTopic("orders", 3)
		producer := cluster.NewProducer(cluster.Config())

		cluster.Inject(fault.Error("NOT_ENOUGH_REPLICAS"))
		first := Place(t.Context(), producer, "table 4", "tea")
		cluster.Inject(fault.Heal())
		second := Place(t.Context(), producer, "table 4", "tea")

		if stored := len(cluster.Records("orders")); first != TryAgain || second != Placed || stored != 1 {
			t.Errorf("got %q and %q, and %d stored", first, second, stored)
		}
		cluster.Verify()
	})
}

func TestOrderOutlastsTheDeathOfABroker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := weirtest.New(t, weirtest.Brokers(3))
		cluster.CreateTopic("orders", 1)
		producer := cluster.NewProducer(cluster.Config())

		cluster.Inject(fault.Refuse().On(0))
		time.AfterFunc(10*time.Second, func() { cluster.Inject(fault.MoveLeader(1)) })

		if got := Place(t.Context(), producer, "table 4", "tea"); got != Placed {
			t.Errorf("got %q, want %q", got, Placed)
		}
		cluster.Verify()
	})
}
