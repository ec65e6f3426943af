package spool

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/spool/internal/ledger"
)

// If a topic is deleted and made again with fewer partitions, a producer keeps the records of the lost
// ones until they expire, which in a spool they never do. With transactions, their timeout ends that wait.
// Without them the spool replaces its producer, and the new one places the records afresh.

// watchInterval is how often the spool looks for such records.
const watchInterval = 30 * time.Second

// watchPartitions is the goroutine that tells the sender when to replace the producer.
func (s *Spool) watchPartitions() {
	for {
		select {
		case <-s.running.Done():
			return
		case <-time.After(watchInterval):
		}
		s.mu.Lock()
		producer := s.shared.producer
		s.mu.Unlock()
		for _, topic := range producer.Stats().Topics {
			if s.waitsForLostPartition(producer, topic) {
				s.log.Warn("A topic has fewer partitions than it had, so the spool starts its producer again", "topic", topic.Topic)
				s.shrunk.Store(&topic.Topic)
				s.wakeSender.send()
				break
			}
		}
	}
}

func (s *Spool) waitsForLostPartition(producer *weir.Producer, topic accumulator.TopicStats) bool {
	// The partitions are in order, and a topic loses its last ones.
	for _, p := range slices.Backward(topic.Partitions) {
		if p.Partition > 0 && p.Broker < 0 && p.BufferedBytes > 0 {
			ctx, cancel := context.WithTimeout(s.running, watchInterval)
			count, err := producer.Partitions(ctx, topic.Topic)
			cancel()
			return err == nil && int(p.Partition) >= count
		}
	}
	return false
}

// restartProducer runs on the sender's goroutine, so the new producer gets no record until the old has answered for all.
func (s *Spool) restartProducer(shrunk string) {
	producer, err := weir.New(s.cfg)
	if err != nil {
		s.log.Warn("The spool cannot start a producer", "error", err)
		return
	}
	ctx, cancel := context.WithTimeout(s.finishing, closeGrace)
	defer cancel()
	old := s.shared.producer
	closeProducer(ctx, old)
	last := old.Stats()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shared.producer, s.closedProducers = producer, addCounts(s.closedProducers, last)
	for _, t := range s.topics {
		if t.name == shrunk {
			t.partitions = ledger.PartitionCount{}
		}
	}
}

// closeProducer waits only for what is in flight. Each record that the producer gives up comes to its callback.
func closeProducer(ctx context.Context, producer *weir.Producer) {
	producer.Purge()
	_ = producer.Close(ctx)
}
