package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/spool/internal/layout"
)

// errMustSync means that the oldest records can be dropped as soon as a sync has closed their file.
var errMustSync = fmt.Errorf("%w: the disk has yet to sync its oldest records", ErrFull)

// Append copies a valid record into its topic's open block, and writes that block
// first if it is full. size is the record's [layout.MaxRecordSize]. If there is no
// room, Append waits until [Config.Patience] has passed or ctx ends.
func (s *Store) Append(ctx context.Context, r *accumulator.Record, size int64) error {
	s.mu.Lock()
	now := s.clock.unixMilli()
	blocks := s.blocks
	dropped, err := s.tryAppend(r, size, now)
	wrote := s.blocks != blocks
	s.mu.Unlock()
	if wrote { // with few cores, a caller that never waits would starve the sending of what it appends
		runtime.Gosched()
	}
	if dropped {
		s.cfg.Changed(false)
	}
	if err == nil || !errors.Is(err, ErrFull) {
		return err
	}
	return s.awaitRoom(ctx, r, size, now, s.cfg.Patience(strings.Clone(r.Topic)))
}

func (s *Store) awaitRoom(ctx context.Context, r *accumulator.Record, size, now int64, patience time.Duration) error {
	s.waiters.Add(1)
	defer s.waiters.Add(-1)
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for timedOut := patience <= 0; ; {
		s.mu.Lock()
		_, err := s.tryAppend(r, size, now)
		if s.freed == nil {
			s.freed = make(chan struct{})
		}
		freed, diskIsFull := s.freed, s.writeErr != nil
		if errors.Is(err, ErrFull) && len(s.dirty) > 0 && !diskIsFull {
			s.requestSync() // only synced records can be sent, and so make room
		}
		s.mu.Unlock()
		s.cfg.Changed(err != nil)
		if !errors.Is(err, ErrFull) || timedOut && !errors.Is(err, errMustSync) {
			return err
		}
		var retry <-chan time.Time
		if diskIsFull { // another program may free space, and will not say so
			retry = time.After(100 * time.Millisecond)
		}
		select {
		case <-freed:
		case <-retry:
		case <-timeout.C:
			timedOut = true
		case <-ctx.Done():
			return fmt.Errorf("%w, and the wait for room has ended: %w", err, ctx.Err())
		}
	}
}

// tryAppend appends without waiting. For room it evicts what was set aside beyond
// its share, and then, under drop-oldest, drops the topic's oldest segments; it
// reports whether it dropped any. The caller holds mu.
func (s *Store) tryAppend(r *accumulator.Record, size, now int64) (dropped bool, err error) {
	switch {
	case s.stopping:
		return false, s.cfg.Closed
	case s.broken != nil:
		return false, s.broken
	}
	l := s.recent
	if l == nil || l.Topic != r.Topic {
		l = s.byTopic[r.Topic]
	}
	for {
		if err = s.admit(l, r.Topic, size); err == nil {
			break
		}
		if !errors.Is(err, ErrFull) {
			return dropped, err
		}
		if s.writeErr == nil && s.aside.bytes > s.cfg.Budget.AsideShare() && s.evictAside() {
			continue
		}
		if l == nil || !l.drops {
			return dropped, err
		}
		if err = s.dropOldest(l, err); err != nil {
			return dropped, err
		}
		dropped = true
	}
	if l == nil {
		l = s.addLog(strings.Clone(r.Topic))
	}
	before := l.open.Size()
	if before == 0 {
		l.open.Begin(l.Topic, nil, now)
	}
	l.open.Add(r, now)
	s.noteAppend(l, int64(l.open.Size()-before), now)
	return dropped, nil
}

// admit returns nil if a log's open block can take a record of this size. The log is nil for a new topic.
func (s *Store) admit(l *Log, topic string, size int64) error {
	held, more := int64(0), size+layout.HeaderSize+int64(len(topic))
	if l != nil {
		held = l.bytes
	} else {
		more += 2 * s.stateGrowth(s.stateNeed+layout.MaxCursorSize(topic, s.cfg.TransactionalID))
	}
	if !s.cfg.Budget.Admits(s.used, held, more) {
		return fmt.Errorf("%w: its files take %d bytes, %d of them for the topic %s, and MaxBytes is %d",
			ErrFull, s.used, held, strings.Clone(topic), s.cfg.Budget)
	}
	if l != nil && int64(l.open.Size())+size > s.cfg.Budget.BlockSize() {
		return s.writeOpen(l)
	}
	return nil
}

// writeOpen writes a log's open block, if it has one. If that fails, the block stays open.
func (s *Store) writeOpen(l *Log) error {
	if l.open.Len() == 0 {
		return nil
	}
	s.writeErr = s.writeBlock(l, &l.open)
	if s.writeErr != nil {
		return s.writeErr
	}
	s.blocks++
	const buffers = 16 // so many topics may keep a whole block's memory while they are idle
	l.open.Reset(2 * int(s.cfg.Budget.BlockSize()) * buffers / max(len(s.logs), buffers))
	return nil
}

// dropOldest deletes a log's first segment. It returns errMustSync if that must be
// synced first, and the error full if there is nothing that it can drop.
func (s *Store) dropOldest(l *Log, full error) error {
	switch {
	case l.bytes == 0, s.writeErr != nil && l.first() == l.written:
		return full
	case len(l.segments) == 0 || l.end(0) > l.synced || l.first() == l.written:
		if s.writeErr != nil {
			return full
		}
		return errMustSync
	}
	if err := s.removeOldest(l); err != nil {
		return err
	}
	l.droppedBelow = l.first()
	return nil
}

func (s *Store) addLog(topic string) *Log {
	l := &Log{ID: layout.LogOf(topic), Topic: topic, drops: s.cfg.DropsOldest(topic)}
	s.logs, s.byTopic[topic] = append(s.logs, l), l
	s.stateNeed += layout.MaxCursorSize(topic, s.cfg.TransactionalID)
	s.growState(s.stateNeed)
	return l
}

func (s *Store) noteAppend(l *Log, size, now int64) {
	s.recent = l
	l.appended++
	l.bytes += size
	s.used += size
	if !l.dirty {
		l.since = now
		s.markDirty(l)
	}
	limit := s.cfg.Budget.SyncAfter()
	s.unsynced += size
	if s.unsynced >= limit && s.unsynced-size < limit {
		s.requestSync()
	}
}

func (s *Store) markDirty(l *Log) {
	if len(s.dirty) == 0 {
		s.syncSoon.Reset(s.cfg.SyncInterval)
	}
	l.dirty, s.dirty = true, append(s.dirty, l)
}
