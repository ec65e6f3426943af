package spool

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/spool/internal/ledger"
)

// Kafka ends a transaction by writing a marker to each of its partitions, and begins no other under
// that ID until all are written. One partition that takes no writes would so stop every topic that
// shared the ID. Therefore each topic has an ID and a producer of its own, and this file opens and closes those.

// A turn is the time for which a topic has a producer. The spool's lock guards the fields that change.
type turn struct {
	sender
	// These are the spool's contexts of the same names, but also end when another topic is to get the producer's place.
	running, finishing context.Context
	stop, giveUp       context.CancelFunc

	began        time.Time
	failures     int  // see ledger.Claim.Failures
	idle, served bool // see ledger.Claim.Idle and Served
	// These measure ledger.Claim.Silent. seen is sender.answers at the last claim, and heardAt is
	// the time of the last claim that found it changed, or found the topic idle.
	seen    int64
	heardAt time.Time
}

// shareProducers is the goroutine that replaces send when there are transactions.
// It gives each topic with records a producer, as far as MaxProducers allows.
func (s *Spool) shareProducers() {
	for s.running.Err() == nil {
		now := time.Now()
		for _, t := range s.refresh() {
			s.mu.Lock()
			unowned := t.turn == nil
			s.mu.Unlock()
			if unowned { // only this goroutine begins turns
				s.noteOldest(t, s.reader)
			}
		}
		s.mu.Lock()
		someWait := s.takeTurns(now)
		until := firstRetry(s.topics, now)
		s.mu.Unlock()
		if soon := now.Add(ledger.TurnTime / 4); someWait && (until.IsZero() || soon.Before(until)) {
			until = soon
		}
		s.wakeSender.wait(s.running, until)
	}
}

// takeTurns carries out [ledger.TakeTurns], and wakes the topics that have work. The caller holds mu.
func (s *Spool) takeTurns(now time.Time) (someWait bool) {
	var (
		topics []*topic
		claims []*ledger.Claim
	)
	for _, t := range s.topics {
		switch {
		case t.turn != nil:
			topics, claims = append(topics, t), append(claims, t.turn.claim(now))
			if t.turn.idle && t.hasWork(now) {
				t.turn.wake.send()
			}
		case t.hasWork(now):
			t.wantedAt = cmp.Or(t.wantedAt, now)
			topics, claims = append(topics, t), append(claims, &ledger.Claim{Age: now.Sub(t.wantedAt), Failures: t.failures})
		}
	}
	someWait = ledger.TakeTurns(claims, s.opts.MaxProducers)
	for i, t := range topics {
		switch claims[i].Order {
		case ledger.Keep:
		case ledger.Open:
			s.beginTurn(t, now)
		case ledger.Interrupt:
			t.turn.giveUp()
			t.turn.stop()
		case ledger.Close:
			t.turn.stop()
		}
	}
	return someWait
}

func (u *turn) claim(now time.Time) *ledger.Claim {
	if u.answers != u.seen || u.idle {
		u.seen, u.heardAt = u.answers, now
	}
	return &ledger.Claim{
		Open: true, Age: now.Sub(u.began), Failures: u.failures,
		Silent: now.Sub(u.heardAt), Idle: u.idle, Served: u.served, Closing: u.running.Err() != nil,
	}
}

// beginTurn starts the goroutine that sends a topic on a producer of its own. The caller holds mu.
func (s *Spool) beginTurn(t *topic, now time.Time) {
	u := &turn{sender: sender{reader: s.store.NewReader(), wake: newSignal()}, began: now, heardAt: now, failures: t.failures}
	u.running, u.stop = context.WithCancel(s.running)
	u.finishing, u.giveUp = context.WithCancel(s.finishing)
	t.turn, t.sender, t.wantedAt = u, &u.sender, time.Time{}
	s.workers.Go(func() {
		defer u.stop()
		defer u.giveUp()
		s.endTurn(t, u, s.useProducer(t, u))
	})
}

// useProducer opens a producer for a topic, and closes it when the turn is over or it can go no further.
func (s *Spool) useProducer(t *topic, u *turn) error {
	cfg := s.cfg
	cfg.TransactionalID += ":" + t.name // no topic has a colon, so no other spool's ID gives the same
	producer, err := weir.New(cfg)
	if err != nil {
		return err
	}
	s.mu.Lock()
	u.producer = producer
	s.mu.Unlock()
	err = (&transactor{s, t, u}).run()
	_ = producer.Close(u.finishing) // each record that it gives up comes to its callback
	return err
}

var errStalled = errors.New("the cluster did not answer for the topic, while other topics waited for a producer")

// endTurn follows the close of a topic's producer. The topic backs off if the
// producer failed, or was interrupted for its silence.
func (s *Spool) endTurn(t *topic, u *turn, err error) {
	var last weir.Stats
	if u.producer != nil {
		last = u.producer.Stats()
	}
	switch {
	case u.finishing.Err() != nil:
		err = errStalled
	case u.running.Err() != nil:
		err = nil
	}
	s.mu.Lock()
	failed := err != nil && s.running.Err() == nil
	if failed {
		t.stuck, t.trouble = true, err
	}
	t.rewind()
	t.turn, t.sender = nil, nil
	s.closedProducers = addCounts(s.closedProducers, last)
	s.mu.Unlock()
	if failed {
		s.log.Warn("The spool has closed a topic's producer, and will start again", "topic", t.name, "error", err)
	}
	s.wakeSender.send()
}
