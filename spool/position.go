package spool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir"
	"github.com/weir/weir/spool/internal/ledger"
)

// With a transactional ID, each transaction carries the position of its topic: the number of the
// next record, as a group's offset for partition 0. So the cluster can say whether a
// commit that was never answered has happened. [ledger.Resume] has the rules.

func (x *transactor) group() string { return "weir-spool." + x.spool.cfg.TransactionalID }

// addPosition adds a position to the open transaction.
func (x *transactor) addPosition(ctx context.Context, position int64) error {
	return x.producer.AddOffsets(ctx, weir.Group{ID: x.group()}, weir.Offset{Topic: x.topic.name, Offset: position, Metadata: x.spool.store.ID()})
}

// findPosition finds out whether the topic exists, and where it goes on. No transaction is open.
func (x *transactor) findPosition() error {
	s, t := x.spool, x.topic
	s.mu.Lock()
	synced := t.extent.Synced
	s.mu.Unlock()
	count, err := x.producer.Partitions(x.running, t.name)
	if err != nil {
		return err
	}
	s.mu.Lock()
	t.partitions.Answer(int32(count), synced, time.Now())
	s.mu.Unlock()
	position, err := x.readPosition()
	if err != nil {
		return fmt.Errorf("cannot read the position from the group %s: %w", x.group(), err)
	}
	s.locate(t, position)
	return nil
}

func (x *transactor) readPosition() (ledger.Position, error) {
	s, t := x.spool, x.topic
	coordinator, err := s.admin.Coordinator(x.running, x.group())
	if err != nil {
		return ledger.Position{}, err
	}
	p, err := s.admin.Position(x.running, coordinator, x.group(), t.name, true)

	// If Kafka has skipped the group's marker, the offset stays unstable until this producer's next transaction.
	const patience = 5
	s.mu.Lock()
	inDoubt := t.commit != nil && t.commit.Position > t.window.Next()
	saysNotCommitted := inDoubt && p.Found && p.Owner == s.store.ID() && p.Next < t.commit.Position
	if t.unstable++; !errors.Is(err, kerr.UnstableOffsetCommit) {
		t.unstable = 0
	}
	goesWithout := t.unstable >= patience && (!inDoubt || s.opts.ResendInDoubt)
	s.mu.Unlock()
	switch {
	case goesWithout:
		return ledger.Position{}, nil
	case saysNotCommitted:
		return x.readAgain(coordinator, p.Next)
	}
	return p, err
}

// readAgain reads the position once the broker at an address has shown that it is the group's coordinator.
// One that has been replaced, and is cut off from the controller, still answers with its old offsets, but it does
// not see the offset of a new transaction. A plain OffsetCommit would not do: nothing fences one that arrives late.
func (x *transactor) readAgain(address string, position int64) (p ledger.Position, err error) {
	if err := x.insist(x.running, x.producer.BeginTransaction); err != nil {
		return p, err
	}
	if err = x.addPosition(x.running, position); err == nil {
		switch _, err = x.spool.admin.Position(x.running, address, x.group(), x.topic.name, true); {
		case err == nil:
			err = fmt.Errorf("%s answers for the group, but is no longer its coordinator", address)
		case errors.Is(err, kerr.UnstableOffsetCommit):
			p, err = x.spool.admin.Position(x.running, address, x.group(), x.topic.name, false)
		}
	}
	return p, errors.Join(x.insist(x.finishing, x.producer.AbortTransaction), err)
}

// locate settles a commit that is in doubt, or halts the topic.
func (s *Spool) locate(t *topic, p ledger.Position) {
	s.mu.Lock()
	me := ledger.Identity{Spool: s.store.ID(), TransactionalID: s.cfg.TransactionalID}
	next, err := ledger.Resume(me, t.window.Next(), t.commit, p, t.ownsPosition)
	switch {
	case err == nil && t.ownsPosition && next > t.window.Next(): // the commit was this process's own
		t.window.Delivered += t.window.Skip(next)
		t.failures, t.trouble = 0, nil
	case err == nil:
		t.window.Skip(next)
	case s.opts.ResendInDoubt && (!t.ownsPosition || !p.Found): // but not against a spool that is running
		if t.commit != nil {
			p.Next = max(p.Next, t.commit.Position)
		}
		t.window.Doubt(min(p.Next, t.extent.Synced))
	default:
		t.halted = fmt.Errorf("%w for the topic %s: %w", ErrPositionLost, t.name, err)
	}
	if !p.Found {
		t.committedAt = time.Time{}
	}
	halted := t.halted
	if halted == nil {
		t.commit = nil
		s.noteChange()
	}
	s.mu.Unlock()
	if halted != nil {
		s.log.Warn("The spool cannot send a topic", "topic", t.name, "error", halted)
	}
	if halted != nil || s.hurried() {
		s.wakeKeeper.send() // which wakes Flush
	}
}
