package spool

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/spool/internal/layout"
	"github.com/weir/weir/spool/internal/ledger"
)

// keep is the goroutine that makes checkpoints, called the keeper. It makes one soon after
// each change, and at once when a flush, a blocked append or a new lease waits for one.
func (s *Spool) keep() {
	for failures := 0; ; {
		select {
		case <-s.wakeKeeper:
		case <-s.saveSoon.C:
		case <-s.storeGrew: // in an outage the sender may be blocked in a transaction's call, and cannot refresh
			s.refresh()
			continue
		case <-s.running.Done():
			return
		}
		switch more, err := s.checkpoint(false); {
		case err == nil && more:
			s.wakeKeeper.send()
			fallthrough
		case err == nil:
			failures = 0
		default:
			failures++
			if failures == 1 {
				s.log.Warn("The spool cannot write its files", "error", err)
			}
			s.pause(min(ledger.Backoff(failures-1), 200*time.Millisecond))
		}
	}
}

// pause sleeps, unless the spool is closed.
func (s *Spool) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.running.Done():
	}
}

// noteChange has the cursors saved before long. The caller holds mu.
func (s *Spool) noteChange() {
	if !s.unsaved && !s.closed {
		s.unsaved = true
		s.saveSoon.Reset(min(s.opts.SyncInterval, time.Second))
	}
}

// storeChanged is the store's [store.Config.Changed].
func (s *Spool) storeChanged(crowded bool) {
	s.wakeSender.send()
	s.storeGrew.send()
	if crowded {
		s.wakeKeeper.send()
	}
}

// hurried reports whether a Flush or a blocked Append is waiting for a checkpoint.
func (s *Spool) hurried() bool { return s.flushes.Load() > 0 || s.store.Crowded() }

// checkpoint sets some records aside, saves the cursors, and deletes the segments behind them. That order
// makes sure that a record leaves its log only when it is safely elsewhere. It reports whether more
// records wait to be set aside. last is for Close, once sending has ended, and makes the cursors exact.
func (s *Spool) checkpoint(last bool) (more bool, err error) {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	if s.closed { // closed is written under both locks, so either is enough to read it
		return false, errClosed
	}
	more, asideErr := s.setAside()
	topics, saveErr := s.save(last)
	err = cmp.Or(asideErr, saveErr)
	for _, t := range topics {
		err = cmp.Or(err, s.store.Trim(t.log, t.deletable)) // only a checkpoint changes deletable
	}
	if err == nil && !last && s.store.Usage().Err == nil {
		s.store.Reserve()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range topics {
		t.kept = t.keeping
	}
	s.keepErr = err
	if err != nil {
		s.noteChange()
	}
	close(s.saved)
	s.saved = make(chan struct{})
	return more, err
}

// checkpointUntil makes checkpoints until holds, which runs under mu, returns true. It
// returns a checkpoint's error only if the condition is still false after that checkpoint.
func (s *Spool) checkpointUntil(holds func() bool) (err error) {
	for {
		s.mu.Lock()
		held := holds()
		s.mu.Unlock()
		if held {
			return nil
		}
		if err != nil {
			return err
		}
		_, err = s.checkpoint(false)
	}
}

// save writes the cursors to the state files if any has changed or needs a new
// lease, and returns the topics. The caller holds checkpointMu.
func (s *Spool) save(last bool) ([]*topic, error) {
	s.mu.Lock()
	topics := s.topics
	for _, t := range topics {
		t.keeping = t.window.Next()
	}
	if !s.unsaved && !last && !slices.ContainsFunc(topics, func(t *topic) bool { return t.window.WantsLease(t.extent.Synced) }) {
		s.mu.Unlock()
		return topics, nil
	}
	s.unsaved = false
	s.saveSoon.Stop()
	cursors := make(map[layout.LogID]layout.Cursor, len(topics))
	for _, t := range topics {
		cursor := t.window.Cursor
		if last {
			cursor = t.window.LastCursor
		}
		c := cursor()
		c.Commit = t.commit
		cursors[t.log.ID] = c
	}
	s.mu.Unlock()

	// If the save fails, as on a full disk, sending must go on, because only that
	// frees space. The saved state is then marked as stale. That is not enough for a
	// transaction, which may commit only once the state on disk records the commit.
	err := s.store.Save(cursors)
	if err != nil && (s.transactional() || s.store.InvalidateState() != nil) {
		return topics, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range topics {
		t.window.Saved(cursors[t.log.ID])
		t.deletable, t.savedCommit = t.keeping, cursors[t.log.ID].Commit
	}
	s.wakeSender.send()
	return topics, err
}
