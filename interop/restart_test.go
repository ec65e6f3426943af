//go:build interop

package interop

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir"
	"github.com/weir/weir/interop/internal/cluster"
)

// A running broker knows a producer's last five batches when they come again, and
// a restarted one only the very last. It refuses the others as out of order,
// though it has them: a producer that then renumbers them stores them twice.
func TestRestartedBrokerGetsNoDuplicates(t *testing.T) {
	const topic, batches = "restarted", 4
	k := startKafka(t, cluster.Config{})
	k.createTopic(t, topic, 1, k.Brokers)
	var deaf atomic.Bool
	k.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return &deafenable{conn, &deaf}, err
	}
	s := newStream(t, k, topic, "linger.ms", "0", "batch.size", "100").warm()

	deaf.Store(true)
	s.send(batches, 100)
	eventually(t, "all batches are stored", func() bool { return k.countRecords(t, topic) == 1+batches })
	must(t, k.Brokers[0].Stop(bounded(t)))
	deaf.Store(false)
	must(t, k.Brokers[0].Restart(t.Context()))

	for _, o := range s.flush() {
		if o.Err == nil {
			continue
		}
		t.Log(o.Err)
		if f := s.failure(o); f.Cause != weir.CauseRejected || !f.MaybeWritten || !errors.Is(f, kerr.OutOfOrderSequenceNumber) {
			t.Errorf("record %d: want it delivered, or refused for its sequence and maybe written", o.Tag)
		}
	}
	must(t, s.sendOne(10).Err)
	s.verifyLog()
}

// deafenable is a connection that loses what it reads while deaf is set.
type deafenable struct {
	net.Conn
	deaf *atomic.Bool
}

func (c *deafenable) Read(b []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(b); err != nil || !c.deaf.Load() {
			return n, err
		}
	}
}
