package spool

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// countPartitions asks the cluster for a topic's partition count, on a goroutine
// of its own. The topic sends nothing until the answer has come or, if it is too
// soon to ask again, until that time. The caller holds mu.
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

// retryLater has a topic back off after a request for its metadata or position has failed. If the topic
// is missing and allow.auto.create.topics is on, it asks for its creation, as a producer's record would.
func (s *Spool) retryLater(ctx context.Context, t *topic, err error) {
	if errors.Is(err, kerr.UnknownTopicOrPartition) && s.cfg.AutoCreateTopics {
		_ = s.admin.Create(ctx, t.name) // the next try shows whether that has worked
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
