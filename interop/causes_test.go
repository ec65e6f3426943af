//go:build interop

package interop

import (
	"errors"
	"fmt"
	"maps"
	"slices"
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

	t.Run("throttled", k.testThrottled)
	t.Run("backlog", k.testBacklog)
	t.Run("no-response", k.testNoResponse)
	t.Run("unreachable", k.testUnreachable)
	t.Run("broker-error", k.testBrokerError)
}

func (k *kafka) testThrottled(t *testing.T) {
	const topic = "throttled"
	client := "over-quota"
	altered, err := k.admin.AlterClientQuotas(bounded(t), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &client}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1024}},
	}})
	must(t, err)
	must(t, altered[0].Err)

	// A quota takes hold a moment later. From then on one such record is a minute's worth.
	s := newHastyStream(t, k, topic, "client.id", client).warm()
	eventually(t, "a record fails", func() bool { return s.sendOne(60<<10).Err != nil })
	s.wantExpiry(s.sendOneUndisturbed(), weir.CauseThrottled, false)
	s.verifyLog()
}

func (k *kafka) testBacklog(t *testing.T) {
	const topic = "backlog"
	// One record in a request and one request at a time, against 50,000 records a second.
	s := newHastyStream(t, k, topic, "batch.size", "100", "max.in.flight.requests.per.connection", "1").warm()
	lost := undisturbed(t, func() outcome {
		first := len(s.outcomes)
		for range deliveryTimeout / (10 * time.Millisecond) {
			s.send(500, 30)
			time.Sleep(10 * time.Millisecond)
		}
		// On a busy machine the broker may fall silent for a while, so a few may differ.
		byCause := map[weir.Cause][]outcome{}
		for _, o := range s.flush()[first:] {
			if failure, ok := errors.AsType[*weir.DeliveryError](o.Err); ok && !failure.MaybeWritten {
				byCause[failure.Cause] = append(byCause[failure.Cause], o)
			}
		}
		if len(byCause) == 0 {
			t.Fatal("the broker kept up")
		}
		most := slices.MaxFunc(slices.Collect(maps.Values(byCause)), func(a, b []outcome) int { return len(a) - len(b) })
		return most[len(most)/2]
	})
	s.wantExpiry(lost, weir.CauseBacklog, false, "records/s")
	s.warm().verifyLog()
}

func (k *kafka) testNoResponse(t *testing.T) {
	topic, leader := "frozen", k.Brokers[1]
	s := newHastyStream(t, k, topic)
	lost := undisturbed(t, func() outcome {
		s.warm()
		must(t, leader.Freeze())
		defer func() { must(t, leader.Resume()) }()
		return s.sendOne(10)
	})
	s.wantExpiry(lost, weir.CauseNoResponse, true, leader.Addr)

	// The request was in the socket all along, so "maybe written" comes true.
	if _, stored := s.warm().verifyLog()[lost.Tag]; !stored {
		t.Error("the broker did not store the expired record once it was resumed")
	}
}

func (k *kafka) testUnreachable(t *testing.T) {
	topic, leader := "dead", k.Brokers[1]
	s := newHastyStream(t, k, topic).warm()
	must(t, leader.Kill())
	s.sendOne(10) // this one may go into the socket before its end is noticed
	lost := s.sendOneUndisturbed()
	s.wantExpiry(lost, weir.CauseUnreachable, false, leader.Addr)
	if !errors.Is(lost.Err, syscall.ECONNREFUSED) {
		t.Error("the error does not wrap the refused connection")
	}
}

func (k *kafka) testBrokerError(t *testing.T) {
	topic, follower := "replicated", k.Brokers[1]
	must(t, follower.Kill())
	// A dead follower counts as in sync until there is a record that it lacks.
	must(t, newStream(t, k, topic, "acks", "1").sendOne(10).Err)
	eventually(t, "the follower is out of sync", func() bool {
		return len(k.partitionsAt(t, k.Brokers[0], topic)[0].ISR) == 1
	})
	s := newHastyStream(t, k, topic)
	s.sendOne(10) // this one may meet the dead broker's address, or a leader that has yet to hear
	lost := s.sendOneUndisturbed()
	s.wantExpiry(lost, weir.CauseBrokerError, false, "NOT_ENOUGH_REPLICAS", "min.insync.replicas")
	if !errors.Is(lost.Err, kerr.NotEnoughReplicas) {
		t.Error("the error does not wrap the broker's")
	}
}

// The commonest mistake in setting up a broker: it tells clients an address
// that they cannot reach.
func TestWrongAdvertisedAddress(t *testing.T) {
	wrong := refusingAddr(t)
	k := startKafka(t, cluster.Config{Properties: map[string]string{"advertised.listeners": "PLAINTEXT://" + wrong}})
	s := newHastyStream(t, k, "advertised")
	eventually(t, "the broker has created the topic", func() bool { return s.failure(s.sendOne(10)).Broker >= 0 })
	s.wantExpiry(s.sendOneUndisturbed(), weir.CauseUnreachable, false, wrong, k.Brokers[0].Addr, "advertised.listeners")
}

// refusingAddr holds a port without listening on it.
func refusingAddr(t *testing.T) string {
	t.Helper()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	must(t, err)
	t.Cleanup(func() { must(t, syscall.Close(socket)) })
	must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	addr, err := syscall.Getsockname(socket)
	must(t, err)
	return fmt.Sprintf("127.0.0.1:%d", addr.(*syscall.SockaddrInet4).Port)
}
