//go:build interop

package interop

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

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
	deaf := k.dialDeafenable()
	s := newStream(t, k, topic, "linger.ms", "0", "batch.size", "100").warm()

	deaf.on.Store(true)
	s.send(batches, 100)
	eventually(t, "all batches are stored", func() bool { return k.countRecords(t, topic) == 1+batches })
	must(t, k.Brokers[0].Stop(bounded(t)))
	deaf.on.Store(false)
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

// A broker answers a duplicate with an append time, even where it keeps the records' own.
func TestDuplicateReportsTheStoredTimestamps(t *testing.T) {
	k := startKafka(t, cluster.Config{})
	deaf := k.dialDeafenable()
	for _, topic := range []string{"CreateTime", "LogAppendTime"} {
		k.createTopic(t, topic, 1, k.Brokers, "message.timestamp.type", topic)
		s := newStream(t, k, topic, "request.timeout.ms", "1000").warm()
		deaf.on.Store(true)
		for _, age := range []time.Duration{0, time.Minute, time.Hour} {
			s.produce(weir.Record{Value: make([]byte, 8), Timestamp: time.Now().Add(-age)})
		}
		eventually(t, "an answer is lost", func() bool { return deaf.lost.Swap(false) })
		deaf.on.Store(false)
		for number, stored := range s.verifyLog() {
			if reported := s.outcomes[number].Timestamp; !reported.Equal(stored.Timestamp) {
				t.Errorf("%s: record %d is stored with %v, and reported with %v", topic, number, stored.Timestamp, reported)
			}
		}
	}
}

// dialDeafenable returns the switch that makes producers' connections deaf.
func (k *kafka) dialDeafenable() *deafness {
	var deaf deafness
	k.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return &deafenable{conn, &deaf}, err
	}
	return &deaf
}

type deafness struct{ on, lost atomic.Bool }

// deafenable is a connection that loses what it reads while deaf is on.
type deafenable struct {
	net.Conn
	deaf *deafness
}

func (c *deafenable) Read(b []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(b); err != nil || !c.deaf.on.Load() {
			return n, err
		}
		c.deaf.lost.Store(true)
	}
}
