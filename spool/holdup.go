package spool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/core/protocol"
	"github.com/weir/weir/internal/usercode"
)

// The spool's producers never expire a record, so no result says why records wait. Their log does,
// once for each trouble. This file reads it for [TopicStats.Err]. Nothing that is sent depends on it.

// A producerLog is the log handler of the spool's producers. It passes each line on to the caller's logger.
type producerLog struct {
	spool *Spool
	next  slog.Handler // nil if the caller has no logger
}

func newProducerLog(s *Spool, given *slog.Logger) *slog.Logger {
	if given == nil {
		return slog.New(producerLog{spool: s})
	}
	return slog.New(producerLog{s, given.Handler()})
}

func (producerLog) Enabled(context.Context, slog.Level) bool { return true }

// A producer calls neither of these.
func (l producerLog) WithAttrs([]slog.Attr) slog.Handler { return l }
func (l producerLog) WithGroup(string) slog.Handler      { return l }

func (l producerLog) Handle(ctx context.Context, r slog.Record) error {
	var (
		topic, address string
		err            error
		ofBatch        bool
	)
	for attr := range r.Attrs {
		switch attr.Key {
		case "topic":
			topic = attr.Value.String()
		case "address":
			address = attr.Value.String()
		case "error":
			err, _ = attr.Value.Any().(error)
		case "cause":
			ofBatch = true
		}
	}
	next := l.next
	if !ofBatch && (topic != "" || address != "") {
		l.spool.noteTrouble(r.Message, topic, address, err)
	} else if next == nil && isLoggedByDefault(err) {
		next = slog.Default().Handler()
	}
	if next == nil || !next.Enabled(ctx, r.Level) {
		return nil
	}
	return next.Handle(ctx, r)
}

// isLoggedByDefault reports whether a producer without a logger gives err to the default
// one. It does so for code that misbehaves, but not for a slow round of hooks or callbacks.
func isLoggedByDefault(err error) bool {
	e, ok := errors.AsType[*usercode.Error](err)
	return ok && !strings.HasPrefix(e.Name, "a round of")
}

// connectionFailures is what the producers have logged of their connections. The spool's lock guards it.
type connectionFailures struct {
	count     int64
	byAddress map[string]connectionFailure // the last of each
	latest    connectionFailure            // zero once a connection works again
}

type connectionFailure struct {
	err    error
	number int64 // counts from 1
}

// A holdup is what the producers have logged of one topic.
type holdup struct {
	err      error
	until    int64 // err is over once the records below this have got through
	outlived int64 // the number of connection failures before its last delivery
	atClose  error // what held it up when Close began, after which the producers no longer tell
}

// noteTrouble takes a line about a topic, or else about a connection. Without an error it says that a trouble has ended.
func (s *Spool) noteTrouble(what, topicName, address string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &s.connections
	switch {
	case topicName != "":
		if i := slices.IndexFunc(s.topics, func(t *topic) bool { return t.name == topicName }); i >= 0 && err != nil {
			t := s.topics[i]
			t.holdup.err, t.holdup.until = fmt.Errorf("%s (topic %s): %w", what, topicName, err), t.window.Read()
		}
	case err == nil:
		c.latest = connectionFailure{}
	default:
		c.count++
		failure := connectionFailure{fmt.Errorf("%s (%s): %w", what, address, err), c.count}
		c.byAddress[address] = failure
		// An address that is down must not hide another that is up, and refuses the login.
		if protocol.HandshakeErrorIn(c.latest.err) == nil || protocol.HandshakeErrorIn(err) != nil {
			c.latest = failure
		}
	}
}

// noteDelivery follows a delivery to t. One to another partition does not end the holdup of earlier records. The caller holds mu.
func (s *Spool) noteDelivery(t *topic) {
	t.holdup.outlived = s.connections.count
	if t.holdup.err != nil && t.window.Next() >= t.holdup.until {
		t.holdup.err = nil
	}
}

// whyWaiting returns what is known to hold up the synced records of t, or nil. The caller holds mu.
func (s *Spool) whyWaiting(t *topic, producer *weir.Stats) error {
	if t.window.Next() >= t.extent.Synced {
		return nil
	}
	if s.running.Err() != nil {
		return t.holdup.atClose
	}
	var partitions []accumulator.PartitionStats
	if i := slices.IndexFunc(producer.Topics, func(p accumulator.TopicStats) bool { return p.Topic == t.name }); i >= 0 {
		partitions = producer.Topics[i].Partitions
	}
	// Records that have a leader depend on its connection alone, and the others on any.
	failure, hasLeader := s.connections.latest, false
	for _, p := range partitions {
		i, found := findBroker(producer.Brokers, p.Broker)
		if !found || p.BufferedBytes == 0 {
			continue
		}
		ofLeader := s.connections.byAddress[producer.Brokers[i].Address]
		if producer.Brokers[i].Down && ofLeader.err != nil {
			return ofLeader.err
		}
		if !hasLeader || ofLeader.number > failure.number {
			failure, hasLeader = ofLeader, true
		}
	}
	if t.holdup.err == nil && failure.number > t.holdup.outlived {
		return failure.err
	}
	return t.holdup.err
}

// keepHoldups lets Stats tell after Close why records were left.
func (s *Spool) keepHoldups() {
	producer := s.producerStats()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.topics {
		t.holdup.atClose = s.whyWaiting(t, &producer)
	}
}
