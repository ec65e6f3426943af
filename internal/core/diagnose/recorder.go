// Package diagnose records what holds batches up, and names the cause when one expires.
//
// Each broker, partition and topic has a short history of delays. A diagnosis cuts
// those to the batch's life, sums them by cause, and blames the largest. Time that
// no cause explains is a backlog.
package diagnose

import (
	"time"

	"github.com/weir/weir/internal/core/metadata"
	"github.com/weir/weir/internal/core/protocol"
	"github.com/weir/weir/internal/core/timerqueue"
)

// Config holds the producer's settings that a diagnosis depends on or mentions.
type Config struct {
	Bootstrap                       []string
	DeliveryTimeout, LongestTimeout time.Duration // the shortest and the longest of all topics
	RequestTimeout                  time.Duration
	LegacyExpiry                    bool
	AutoCreateTopics                bool
	UnknownTopicWait                time.Duration
}

// A Recorder writes the histories of one producer, and reads them.
type Recorder struct {
	// Cluster stands for the connection that asks for metadata and the producer ID.
	Cluster Broker

	cfg               Config
	pauses            history       // of the whole process
	expected, probeAt time.Duration // see pause.go
	producerIDAt      time.Duration // when one was last given or refused
}

// New returns a recorder that has seen nothing.
func New(cfg Config) *Recorder {
	return &Recorder{cfg: cfg, expected: timerqueue.Never, Cluster: Broker{id: -1, owesSince: timerqueue.Never}}
}

// Resolution returns the shortest delay that a diagnosis tells apart: a sixteenth
// of the time that a batch has.
func (r *Recorder) Resolution() time.Duration {
	const perLife = 16
	if r.cfg.LegacyExpiry {
		return min(r.cfg.DeliveryTimeout, r.cfg.RequestTimeout) / perLife
	}
	return r.cfg.DeliveryTimeout / perLife
}

// Paused records that the process did not run for this time.
func (r *Recorder) Paused(from, to time.Duration) {
	r.remember(&r.pauses, delay{delayCause: delayCause{kind: paused}, span: span{from, to}})
}

// A Topic is the history of the errors in one topic's metadata.
type Topic struct{ history history }

// TopicAnswered comes before an answer about a topic is applied to known.
func (r *Recorder) TopicAnswered(now time.Duration, t *Topic, known *metadata.Topic) {
	r.remember(&t.history, topicDelay(now, known))
}

// topicDelay is the time since a topic's last metadata, if that came with an error.
func topicDelay(now time.Duration, t *metadata.Topic) delay {
	if t.Err == nil {
		return delay{}
	}
	return delay{delayCause: delayCause{kind: topicError, code: protocol.CodeOf(t.Err)}, span: span{t.AnsweredAt, now}, err: t.Err}
}

// MetadataAnswered records the wait for a Metadata response, if it was long.
func (r *Recorder) MetadataAnswered(now time.Duration, c Conn) {
	if s := r.Cluster.openWait(now, c); s.lost() > r.cfg.DeliveryTimeout/2 {
		r.remember(&r.Cluster.history, s)
	}
}

// ProducerIDAnswered records an answer about the producer ID. lastErr is the error of the one before.
func (r *Recorder) ProducerIDAnswered(now time.Duration, c Conn, lastErr error) {
	r.remember(&r.Cluster.history, r.producerIDDelay(now, c, lastErr))
	r.producerIDAt = now
}

// producerIDDelay is the time since a producer ID was refused.
func (r *Recorder) producerIDDelay(now time.Duration, c Conn, lastErr error) delay {
	if lastErr == nil || c.Failures > 0 {
		return delay{}
	}
	return delay{delayCause: delayCause{kind: noProducerID}, span: span{r.producerIDAt, now}, err: lastErr}
}
