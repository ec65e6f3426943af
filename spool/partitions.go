package spool

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// countPartitions has a topic wait until it is time to ask the cluster, or while another goroutine asks. The caller holds mu.
func (s *Spool) countPartitions(t *topic) {
	if at := t.partitions.AskAt(); time.Now().Before(at) {
		t.retryAt = at
		s.wakeSender.send()
		return
	}
	ctx, producer, synced := s.running, t.sender.producer, t.extent.Synced
	if t.turn != nil {
		ctx = t.turn.running
	}
	t.asking = true
	s.workers.Go(func() {
		count, err := producer.Partitions(ctx, t.name)
		if err != nil {
			s.retryLater(ctx, t, err)
		}
		s.mu.Lock()
		t.asking = false
		if err == nil {
			t.partitions.Answer(int32(count), synced, time.Now())
		}
		s.mu.Unlock()
		s.wakeSender.send()
	})
}

// retryLater follows a question about a topic that has failed. It has a missing topic created, as a producer's record would.
func (s *Spool) retryLater(ctx context.Context, t *topic, err error) {
	if errors.Is(err, kerr.UnknownTopicOrPartition) && s.cfg.AutoCreateTopics {
		_ = s.admin.Create(ctx, t.name) // the next question will tell
	}
	if ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	s.backOff(t, err)
	first := t.failures == 1
	s.mu.Unlock()
	if first {
		s.log.Warn("The spool cannot send a topic yet", "topic", t.name, "error", err)
	}
}
