//go:build interop

package interop

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/interop/internal/cluster"
)

// TestChanges changes the cluster under a producer that is in use.
func TestChanges(t *testing.T) {
	k := startKafka(t, cluster.Config{Brokers: 2, Properties: map[string]string{
		"auto.create.topics.enable":                "false",
		"auto.leader.rebalance.enable":             "false",
		"broker.session.timeout.ms":                "600000", // no leader moves unless a test moves it
		"producer.id.expiration.check.interval.ms": "50",
	}})
	t.Run("a topic is made again at once", k.testTopicReplaced)
	t.Run("records wait for a deleted topic", k.testTopicAbsent)
	t.Run("a topic is made again with fewer partitions", k.testTopicShrunk)
	t.Run("keys spread over added partitions", k.testKeysFollowPartitions)
	t.Run("a pinned record waits for its partition", k.testPinnedAwaitsPartition)
	t.Run("a broker forgets the producer", k.testProducerForgotten)
	t.Run("leaders move between replicas", func(t *testing.T) { k.moveLeaders(t, "elected", 2) })
	t.Run("partitions move between brokers", func(t *testing.T) { k.moveLeaders(t, "reassigned", 1) })
}

// The producer has no chance to see the topic gone, and its old leader is still a broker.
func (k *kafka) testTopicReplaced(t *testing.T) {
	const topic = "replaced"
	k.createTopic(t, topic, 3, k.Brokers[:1])
	s := newStream(t, k, topic, "batch.size", "1000")
	for _, leader := range []int{0, 1} {
		s.sendKeyed(1000)
		s.wantAllDelivered()
		k.deleteTopic(t, topic)
		k.createTopic(t, topic, 3, k.Brokers[leader:leader+1])
		s.startOver()
	}
	s.sendKeyed(1000)
	s.wantAllDelivered()
}

func (k *kafka) testTopicAbsent(t *testing.T) {
	const topic = "absent"
	k.createTopic(t, topic, 3, k.Brokers[:1])
	s, hasty := newStream(t, k, topic, "batch.size", "1000"), newHastyStream(t, k, topic)
	s.sendKeyed(1000)
	s.wantAllDelivered()
	hasty.warm()

	k.deleteTopic(t, topic)
	s.startOver()
	s.sendKeyed(1000)
	hasty.sendOne(10) // this one goes to the old leader
	hasty.wantExpiry(hasty.sendOneUndisturbed(), weir.CauseUnknownTopic, false)
	k.createTopic(t, topic, 3, k.Brokers[1:])
	s.wantAllDelivered()
}

func (k *kafka) testTopicShrunk(t *testing.T) {
	const topic = "shrunk"
	k.createTopic(t, topic, 5, k.Brokers)
	s := newStream(t, k, topic)
	s.sendKeyed(100)
	s.wantAllDelivered()

	k.deleteTopic(t, topic)
	k.createTopic(t, topic, 2, k.Brokers[1:])
	s.startOver()
	s.produce(weir.Record{Value: make([]byte, 8), Partition: weir.To(0)}) // its refusal brings the news
	s.flush()
	s.sendKeyed(1000)
	wantKeysSpread(t, s.wantAllDelivered(), 1, 2)
}

func (k *kafka) testKeysFollowPartitions(t *testing.T) {
	const topic = "grown"
	k.createTopic(t, topic, 2, k.Brokers)
	s := newStream(t, k, topic, "metadata.max.age.ms", "200").warm()
	k.growTopic(t, topic, 7)
	eventually(t, "a record goes to a new partition", func() bool {
		s.sendKeyed(20)
		return slices.ContainsFunc(s.flush(), func(o outcome) bool { return o.Partition >= 2 })
	})
	first := uint64(len(s.outcomes))
	s.sendKeyed(1000)
	wantKeysSpread(t, s.wantAllDelivered(), first, 7)
}

func (k *kafka) testPinnedAwaitsPartition(t *testing.T) {
	const topic = "pinned"
	k.createTopic(t, topic, 1, k.Brokers)
	s := newStream(t, k, topic).warm()
	s.produce(weir.Record{Value: make([]byte, 8), Partition: weir.To(2)})
	early := uint64(len(s.outcomes) - 1)
	k.growTopic(t, topic, 3)
	if got := s.wantAllDelivered()[early].Partition; got != 2 {
		t.Errorf("the record is in partition %d, want 2", got)
	}
}

// A broker keeps a producer's sequences until its newest record is a day old,
// so one that sends old records is forgotten over and over.
func (k *kafka) testProducerForgotten(t *testing.T) {
	const topic = "forgetful"
	k.createTopic(t, topic, 1, k.Brokers[:1])
	producers := func() int {
		described, err := k.admin.DescribeProducers(bounded(t), kadm.TopicsSet{topic: {0: {}}})
		must(t, errors.Join(err, described[topic].Partitions[0].Err))
		return len(described[topic].Partitions[0].ActiveProducers)
	}
	s := newStream(t, k, topic, "batch.size", "1000")
	for range 3 {
		s.warm()
		if producers() != 1 {
			t.Fatal("the broker does not know the producer")
		}
		for range 1000 {
			s.produce(weir.Record{Value: make([]byte, 30), Timestamp: time.Now().AddDate(0, 0, -2)})
		}
		s.flush()
		eventually(t, "the broker forgets the producer", func() bool { return producers() == 0 })
		s.send(1000, 30)
	}
	s.wantAllDelivered()
}

// moveLeaders has two brokers take turns to lead, while requests are in flight.
func (k *kafka) moveLeaders(t *testing.T, topic string, replicas int) {
	t.Helper()
	const partitions, moves = 4, 4
	order := slices.Clone(k.Brokers)
	k.createTopic(t, topic, partitions, order[:replicas])
	s := newStream(t, k, topic, "linger.ms", "0", "batch.size", "1000", "buffer.memory", "2000000").warm()
	for range moves {
		slices.Reverse(order)
		var assignment kadm.AlterPartitionAssignmentsReq
		for partition := range int32(partitions) {
			assignment.Assign(topic, partition, cluster.IDs(order[:replicas]))
		}
		s.sendKeyed(2000)
		assigned, err := k.admin.AlterPartitionAssignments(bounded(t), assignment)
		must(t, errors.Join(err, assigned.Error()))
		eventually(t, "the other broker leads", func() bool {
			s.sendKeyed(2000)
			_, err := k.admin.ElectLeaders(bounded(t), kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {0: {}, 1: {}, 2: {}, 3: {}}})
			must(t, err)
			for _, p := range k.partitionsAt(t, order[0], topic) {
				if p.Leader != order[0].ID || len(p.Replicas) != replicas {
					return false
				}
			}
			return true
		})
		s.sendKeyed(2000)
		s.flush()
	}
	s.wantAllDelivered()
	stats := s.producer.Stats()
	t.Logf("%d records in %d batches, with %d retries", stats.Delivered, stats.Batches, stats.Retries)
	if stats.Retries == 0 {
		t.Error("no batch met a former leader")
	}
}

func (k *kafka) deleteTopic(t *testing.T, topic string) {
	t.Helper()
	_, err := k.admin.DeleteTopic(bounded(t), topic)
	must(t, err)
	eventually(t, "no broker knows "+topic, func() bool {
		return !slices.ContainsFunc(k.Brokers, func(b *cluster.Node) bool { return len(k.partitionsAt(t, b, topic)) > 0 })
	})
}

func (k *kafka) growTopic(t *testing.T, topic string, partitions int) {
	t.Helper()
	grown, err := k.admin.UpdatePartitions(bounded(t), partitions, topic)
	must(t, errors.Join(err, grown.Error()))
}

func (s *stream) sendKeyed(records int) {
	value := make([]byte, 30)
	for i := range records {
		s.produce(weir.Record{Key: []byte(strconv.Itoa(i)), Value: value})
	}
}

// wantAllDelivered is verifyLog where no record may fail.
func (s *stream) wantAllDelivered() map[uint64]*kgo.Record {
	s.t.Helper()
	for _, o := range s.flush() {
		must(s.t, o.Err)
	}
	return s.verifyLog()
}

// wantKeysSpread checks records from a number on against franz-go's copy of Java's partitioner.
func wantKeysSpread(t *testing.T, stored map[uint64]*kgo.Record, first uint64, partitions int) {
	t.Helper()
	partitioner := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for number, r := range stored {
		if want := partitioner.Partition(r, partitions); number >= first && int(r.Partition) != want {
			t.Fatalf("the key %q is in partition %d, want %d of %d", r.Key, r.Partition, want, partitions)
		}
	}
}
