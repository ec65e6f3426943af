package spool

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/monitor"
)

// producerStats returns a snapshot of the producer, or the sum of all that the topics have had.
func (s *Spool) producerStats() weir.Stats {
	if !s.transactional() {
		s.mu.Lock()
		producer, earlier := s.shared.producer, s.closedProducers
		s.mu.Unlock()
		return addCounts(producer.Stats(), earlier)
	}
	var open []*weir.Producer
	s.mu.Lock()
	sum := addCounts(s.closedProducers, weir.Stats{})
	for _, t := range s.topics {
		if t.turn != nil && t.turn.producer != nil {
			open = append(open, t.turn.producer)
		}
	}
	s.mu.Unlock()
	for _, producer := range open {
		one := producer.Stats()
		sum = addCounts(sum, one)
		sum.TimeLeft, sum.MetadataAge = min(sum.TimeLeft, one.TimeLeft), max(sum.MetadataAge, one.MetadataAge)
		sum.Topics = append(sum.Topics, one.Topics...)
		for _, b := range one.Brokers {
			i, _ := findBroker(sum.Brokers, b.Broker)
			sum.Brokers[i].Address = b.Address
			sum.Brokers[i].Partitions += b.Partitions
			sum.Brokers[i].Down = sum.Brokers[i].Down || b.Down
		}
	}
	slices.SortFunc(sum.Topics, func(a, b accumulator.TopicStats) int { return cmp.Compare(a.Topic, b.Topic) })
	return sum
}

// addCounts returns a with the counts of b added. It shares no memory with either.
func addCounts(a, b weir.Stats) weir.Stats {
	a.Delivered += b.Delivered
	a.Failed += b.Failed
	a.Expired += b.Expired
	a.Refused += b.Refused
	a.Batches += b.Batches
	a.BatchRecords += b.BatchRecords
	a.BatchBytes += b.BatchBytes
	a.QueueTime += b.QueueTime
	a.Retries += b.Retries
	a.RetriedRecords += b.RetriedRecords
	a.Splits += b.Splits
	a.BufferedBytes += b.BufferedBytes
	a.Waiters += b.Waiters
	a.BlockedTime += b.BlockedTime
	a.Commits += b.Commits
	a.Aborts += b.Aborts
	a.DroppedEvents += b.DroppedEvents
	a.Causes, a.Reasons, a.Brokers = addByKey(a.Causes, b.Causes), addByKey(a.Reasons, b.Reasons), slices.Clone(a.Brokers)
	addTraffic(&a.Traffic, b.Traffic)
	for _, broker := range b.Brokers {
		i, found := findBroker(a.Brokers, broker.Broker)
		if !found {
			a.Brokers = slices.Insert(a.Brokers, i, monitor.BrokerStats{Broker: broker.Broker, Address: broker.Address})
		}
		addTraffic(&a.Brokers[i].Traffic, broker.Traffic)
	}
	return a
}

func findBroker(brokers []monitor.BrokerStats, id int32) (int, bool) {
	return slices.BinarySearchFunc(brokers, id, func(b monitor.BrokerStats, id int32) int { return cmp.Compare(b.Broker, id) })
}

func addByKey[K comparable](a, b map[K]int64) map[K]int64 {
	sum := make(map[K]int64)
	maps.Copy(sum, a)
	for key, n := range b {
		sum[key] += n
	}
	return sum
}

func addTraffic(a *monitor.Traffic, b monitor.Traffic) {
	a.Requests += b.Requests
	a.WireBytes += b.WireBytes
	a.InFlight += b.InFlight
	a.Responses += b.Responses
	a.ResponseTime += b.ResponseTime
	a.ThrottleTime += b.ThrottleTime
	a.Connections += b.Connections
	a.ConnectionFailures += b.ConnectionFailures
}
