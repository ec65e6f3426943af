//go:build interop

package interop

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir"
	"github.com/weir/weir/interop/internal/cluster"
)

// TestCauses makes records expire on real brokers, and checks what weir says of it.
func TestCauses(t *testing.T) {
	k := startKafka(t, cluster.Config{Brokers: 2, Properties: map[string]string{
		// A dead broker stays the leader, or the cause would turn into no-leader,
		// but it soon leaves the in-sync replicas of what it only follows.
		"broker.session.timeout.ms": "600000",
		"replica.lag.time.max.ms":   "2000",
	}})
	healthy, doomed := k.Brokers[:1], k.Brokers[1:]
	k.createTopic(t, "throttled", 1, healthy)
	k.createTopic(t, "backlog", 1, healthy)
	k.createTopic(t, "frozen", 1, doomed)
	k.createTopic(t, "dead", 1, doomed)
	k.createTopic(t, "replicated", 1, k.Brokers, "min.insync.replicas", "2")

	t.Run("throttled", func(t *testing.T) { testThrottled(t, k, "throttled") })
	t.Run("backlog", func(t *testing.T) { testBacklog(t, k, "backlog") })
	t.Run("no-response", func(t *testing.T) { testNoResponse(t, k, "frozen", doomed[0]) })
	t.Run("unreachable", func(t *testing.T) { testUnreachable(t, k, "dead", doomed[0]) })
	t.Run("broker-error", func(t *testing.T) { testBrokerError(t, k, "replicated", doomed[0]) })
}

func testThrottled(t *testing.T, k *kafka, topic string) {
	client := "over-quota"
	altered, err := k.admin.AlterClientQuotas(bounded(t), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &client}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1024}},
	}})
	must(t, err)
	must(t, altered[0].Err)

	// A quota takes hold a moment later. From then on one such record is a minute's worth.
	s := newStream(t, k, topic, "client.id", client)
	eventually(t, "a record fails", func() bool { return s.sendOne(60<<10).Err != nil })
	s.wantExpiry(s.sendOne(10), weir.CauseThrottled, false)
	s.verifyLog()
}

func testBacklog(t *testing.T, k *kafka, topic string) {
	// One record in a request and one request at a time, against 100,000 records a second.
	s := newStream(t, k, topic, "batch.size", "100", "max.in.flight.requests.per.connection", "1")
	for range 2 * deliveryTimeout / (10 * time.Millisecond) {
		s.send(1000, 30)
		time.Sleep(10 * time.Millisecond)
	}
	outcomes := s.flush()

	delivered, causes := 0, map[weir.Cause]int{}
	var last outcome
	for _, o := range outcomes {
		if o.Err == nil {
			delivered++
		} else if failure := s.failure(o); !failure.MaybeWritten {
			causes[failure.Cause]++
			last = o
		}
	}
	t.Logf("of %d records %d were delivered; those never sent expired as %v", len(outcomes), delivered, causes)
	if delivered == 0 || len(causes) != 1 {
		t.Fatal("want some delivered, and one cause")
	}
	s.wantExpiry(last, weir.CauseBacklog, false)
	s.verifyLog()
}

func testNoResponse(t *testing.T, k *kafka, topic string, leader *cluster.Node) {
	s := newStream(t, k, topic)
	must(t, leader.Freeze())
	lost := s.sendOne(10)
	must(t, leader.Resume())
	s.wantExpiry(lost, weir.CauseNoResponse, true, leader.Addr)

	// The request was in the socket all along, so "maybe written" comes true.
	eventually(t, "the expired record is stored", func() bool { return k.countRecords(t, topic) == len(s.outcomes) })
	must(t, s.sendOne(10).Err)
	s.verifyLog()
}

func testUnreachable(t *testing.T, k *kafka, topic string, leader *cluster.Node) {
	s := newStream(t, k, topic)
	must(t, leader.Kill())
	s.sendOne(10) // this one may go into the socket before its end is noticed
	lost := s.sendOne(10)
	s.wantExpiry(lost, weir.CauseUnreachable, false, leader.Addr)
	if !errors.Is(lost.Err, syscall.ECONNREFUSED) {
		t.Error("the error does not wrap the refused connection")
	}
}

func testBrokerError(t *testing.T, k *kafka, topic string, follower *cluster.Node) {
	must(t, follower.Kill())
	eventually(t, "the follower is out of sync", func() bool {
		metadata, err := k.admin.Metadata(bounded(t), topic)
		return err == nil && len(metadata.Topics[topic].Partitions[0].ISR) == 1
	})
	s := newColdStream(t, k, topic)
	lost := s.sendOne(10)
	s.wantExpiry(lost, weir.CauseBrokerError, false, "NOT_ENOUGH_REPLICAS")
	if !errors.Is(lost.Err, kerr.NotEnoughReplicas) {
		t.Error("the error does not wrap the broker's")
	}
}

// The commonest mistake in setting up a broker: it tells clients an address
// that they cannot reach.
func TestWrongAdvertisedAddress(t *testing.T) {
	wrong := refusingAddr(t)
	k := startKafka(t, cluster.Config{Properties: map[string]string{"advertised.listeners": "PLAINTEXT://" + wrong}})
	s := newColdStream(t, k, "advertised")
	s.sendOne(10) // time for the broker to create the topic
	s.wantExpiry(s.sendOne(10), weir.CauseUnreachable, false, wrong, k.Brokers[0].Addr)
}

// refusingAddr holds a port without listening on it.
func refusingAddr(t *testing.T) string {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	must(t, err)
	t.Cleanup(func() { must(t, syscall.Close(socket)) })
	must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	addr, err := syscall.Getsockname(socket)
	must(t, err)
	return fmt.Sprintf("127.0.0.1:%d", addr.(*syscall.SockaddrInet4).Port)
}
