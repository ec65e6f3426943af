package spool

import (
	"time"

	"github.com/weir/weir/spool/internal/store"
)

// An unreadable counts the failed reads of one record. An I/O error can be
// transient, so the record counts as damaged only after several tries over a minute.
type unreadable struct {
	number int64
	since  time.Time
	tries  int
}

// isFinal counts another try, and reports whether the record now counts as damaged.
func (u *unreadable) isFinal(number int64, now time.Time) bool {
	const patience, leastTries = time.Minute, 5
	if u.number != number || u.tries == 0 {
		*u = unreadable{number: number, since: now}
	}
	u.tries++
	return u.tries >= leastTries && now.Sub(u.since) >= patience
}

// skipDamage sets damaged bytes aside and moves the window past them, and reports whether it did. It
// first waits until all earlier records are done, because [ledger.Window.Skip] would give those up too.
func (s *Spool) skipDamage(t *topic, piece store.Piece) bool {
	s.mu.Lock()
	wait := t.window.Next() < piece.First
	t.atDamage = wait
	mayBeTransient := !wait && piece.Unreadable != nil && !t.unreadable.isFinal(piece.First, time.Now())
	s.mu.Unlock()
	if wait {
		return false
	}
	if mayBeTransient {
		s.retryRead(t, piece.Unreadable)
		return false
	}
	if err := s.store.SetDamageAside(t.name, piece); err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.backOff(t, err)
		return false
	}
	if piece.Unreadable != nil {
		// The write may have succeeded because the disk has just recovered, and then the records can be read too.
		again, err := t.sender.reader.Read(t.log, piece.First, &t.bookmark)
		if err != nil || again.Fate != store.Damaged || again.End < piece.End {
			s.retryRead(t, piece.Unreadable)
			return false
		}
	}
	s.log.Warn("The spool has lost records to damage", "topic", t.name, "records", piece.End-piece.First, "error", piece.Describe())
	s.mu.Lock()
	defer s.mu.Unlock()
	t.window.Damaged += t.window.Skip(piece.End)
	s.noteChange()
	s.wakeKeeper.send()
	return true
}
