package store

import (
	"errors"
	"io/fs"
)

// Trim deletes the segments that hold only records below next.
func (s *Store) Trim(l *Log, next int64) error {
	for {
		if removed, err := s.trimOne(l, next); !removed {
			return err
		}
	}
}

func (s *Store) trimOne(l *Log, next int64) (removed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(l.segments) == 0 || l.end(0) > next {
		return false, nil
	}
	seg := l.segments[0]
	if len(l.segments) > 1 {
		// No append goes to this one, so none need wait the milliseconds that a removal takes.
		s.mu.Unlock()
		err = s.remove(seg)
		s.mu.Lock()
		if err == nil && len(l.segments) > 0 && l.segments[0] == seg { // or else it was dropped meanwhile
			s.forgetOldest(l)
		}
		return err == nil, err
	}
	// A quiet topic would otherwise make and delete a file for each sync.
	const worthRemoving = 32 << 10
	if seg.writable && seg.size < min(worthRemoving, s.cfg.Budget.SegmentSize()) &&
		!s.stopping && !s.Crowded() && s.writeErr == nil && s.cfg.Budget.Admits(s.used, 0, s.cfg.Budget.MaxRecord()) {
		return false, nil
	}
	err = s.removeOldest(l)
	return err == nil, err
}

// removeOldest deletes a log's first segment. The caller holds mu.
func (s *Store) removeOldest(l *Log) error {
	err := s.remove(l.segments[0])
	if err == nil {
		s.forgetOldest(l)
	}
	return err
}

func (s *Store) remove(seg *segment) error {
	if err := s.dir.Remove(seg.name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *Store) forgetOldest(l *Log) {
	seg := l.segments[0]
	if seg.file != nil {
		_ = seg.file.Close() // nothing in it is wanted
	}
	l.segments[0], l.segments = nil, l.segments[1:]
	l.bytes -= seg.size
	s.used -= seg.size
	if seg.size > 0 { // a waiter's failed write leaves an empty segment, which must not wake it again
		s.wakeWaiters()
	}
}

func (s *Store) wakeWaiters() {
	if s.freed != nil {
		close(s.freed)
		s.freed = nil
	}
}
