package store

import (
	"crypto/rand"
	"errors"

	"github.com/weir/weir/internal/core/planted"
	"github.com/weir/weir/spool/internal/disk"
	"github.com/weir/weir/spool/internal/layout"
)

// SetAside adds blocks to the log of what was set aside, and syncs them. It
// returns how many blocks, from the first on, are dealt with. The caller must give
// the others again, though after an error they may be in the log too.
//
// If the budget or the disk has no room, it evicts that log's oldest segments, and last the block itself.
func (s *Store) SetAside(blocks ...*layout.Builder) (done int, err error) {
	s.asideMu.Lock()
	defer s.asideMu.Unlock()
	s.mu.Lock()
	for ; done < len(blocks); done++ {
		if err = s.writeAside(blocks[done]); err != nil {
			break
		}
	}
	var (
		files    []disk.File
		newFiles bool
	)
	for _, seg := range s.aside.segments {
		if seg.file != nil {
			files, newFiles = append(files, seg.file), newFiles || seg.synced == 0
			seg.file = nil
		}
	}
	s.mu.Unlock()
	if planted.Is(planted.AsideNotSynced) {
		files = nil
	}

	syncErr := syncAndClose(files)
	if syncErr == nil && newFiles {
		syncErr = s.dir.Sync()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.aside.synced = s.aside.written
	for _, seg := range s.aside.segments {
		// A segment whose sync has failed takes no more blocks. Unlike a topic's log, this
		// one goes on in a new segment.
		seg.synced, seg.writable = seg.size, seg.writable && syncErr == nil
	}
	if syncErr != nil {
		done = 0
	}
	return done, errors.Join(err, syncErr)
}

func (s *Store) writeAside(block *layout.Builder) error {
	size := int64(block.Size())
	for s.used+size > s.ceiling {
		if s.used-s.aside.bytes+size > s.ceiling || !s.evictAside() {
			s.evicted += int64(block.Len())
			return nil
		}
	}
	err := s.writeBlock(s.aside, block)
	// This is under mu, so that no append takes the space.
	for errors.Is(err, ErrFull) && (s.releaseReserve() || s.aside.bytes > 0 && s.evictAside()) {
		err = s.writeBlock(s.aside, block)
	}
	switch {
	case errors.Is(err, ErrFull): // or else the records behind these could never leave, and free the disk
		s.abandonBlock(size)
		s.evicted += int64(block.Len())
	case err != nil:
		s.abandonBlock(size)
		return err
	default:
		s.aside.bytes += size
		s.used += size
	}
	return nil
}

// abandonBlock follows a failed write to the log of what was set aside. A topic's log retries the
// same block, which overwrites any partial write. Here the next block may be shorter, so the segment
// is closed to writes and counted with the whole block, or is deleted if it has nothing else.
func (s *Store) abandonBlock(size int64) {
	l := s.aside
	if len(l.segments) == 0 {
		return
	}
	switch last := l.segments[len(l.segments)-1]; {
	case last.file == nil: // it could not be opened
	case last.size > 0:
		last.size, last.writable = last.size+size, false
		l.bytes += size
		s.used += size
	case s.dir.Remove(last.name) == nil:
		_ = last.file.Close() // it is gone
		l.segments = l.segments[:len(l.segments)-1]
	}
}

// evictAside discards the oldest segment of what was set aside, and reports whether it could.
func (s *Store) evictAside() bool {
	if len(s.aside.segments) == 0 || s.removeOldest(s.aside) != nil {
		return false
	}
	first := max(s.aside.first(), s.aside.droppedBelow)
	s.evicted += first - s.aside.droppedBelow
	s.aside.droppedBelow = first
	return true
}

// DiscardAside gives up what was set aside under the numbers up to last. The next save records that.
func (s *Store) DiscardAside(last int64) error {
	s.asideMu.Lock()
	defer s.asideMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.aside
	l.droppedBelow = max(l.droppedBelow, min(last, l.written-1)+1)
	for len(l.segments) > 0 && l.end(0) <= l.droppedBelow {
		if err := s.removeOldest(l); err != nil {
			return err
		}
	}
	return nil
}

// Reserve writes the reserve file, unless it exists. On a full disk, deleting that file makes room
// to set a block aside or to save the state. A failure is ignored, since a later call tries again.
func (s *Store) Reserve() {
	s.asideMu.Lock()
	defer s.asideMu.Unlock()
	if s.saved.reserved {
		return
	}
	filler := make([]byte, s.cfg.Budget.ReserveSize())
	_, _ = rand.Read(filler) // it never fails; zeros would take no space where files are compressed
	s.saved.reserved = s.writeFile(layout.ReserveFile, filler) == nil
	if !s.saved.reserved {
		s.releaseReserve()
	}
}

func (s *Store) releaseReserve() bool {
	s.saved.reserved = false
	return s.dir.Remove(layout.ReserveFile) == nil
}
