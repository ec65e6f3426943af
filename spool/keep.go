package spool

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/spool/internal/layout"
	"github.com/weir/weir/spool/internal/ledger"
)

// keep is the keeper. It makes a checkpoint soon after each change, and at once if somebody waits for that.
func (s *Spool) keep() {
	for failures := 0; ; {
		select {
		case <-s.wakeKeeper:
		case <-s.saveSoon.C:
		case <-s.storeGrew: // the sender may sit in a transaction's call for a whole outage, and not look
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

// storeChanged hears from the store that more can be read, or that space is short.
func (s *Spool) storeChanged(crowded bool) {
	s.wakeSender.send()
	s.storeGrew.send()
	if crowded {
		s.wakeKeeper.send()
	}
}

// hurried reports whether a caller is waiting for a checkpoint.
func (s *Spool) hurried() bool { return s.flushes.Load() > 0 || s.store.Crowded() }

// checkpoint sets some records aside, saves the cursors, and deletes what is behind them, in that
// order: a record leaves its log only when it is safely elsewhere. It reports whether more wait
// to be set aside. The last checkpoint follows the end of sending.
func (s *Spool) checkpoint(last bool) (more bool, err error) {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	if s.closed { // which is set under both locks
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

// checkpointUntil makes checkpoints until something holds under the lock. A failure that does not prevent that is ignored.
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

// save puts the cursors on disk if they need it, and returns the topics.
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

	// A disk that takes no write must still drain, but no transaction may commit unless the state says so.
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
