package store

import (
	"errors"
	"io/fs"
	"maps"

	"github.com/weir/weir/internal/core/planted"
	"github.com/weir/weir/spool/internal/disk"
	"github.com/weir/weir/spool/internal/layout"
)

// saved is what is known of the state's files. It belongs to the caller of [Store.Save].
type saved struct {
	id         string
	generation int64
	// writeFirst is the copy to write first: a damaged one, or else the newer. A copy is written
	// only once the other has been synced, so the older is safe even if the newer's sync failed.
	writeFirst  int
	current     bool // layout.CurrentFile exists
	invalidated bool // its removal has been synced
	reserved    bool // layout.ReserveFile is whole; Store.asideMu guards this one
}

// ID returns the name that the directory was given when it was made.
func (s *Store) ID() string { return s.saved.id }

// stateGrowth returns how much each copy of the state must grow to hold so many bytes.
func (s *Store) stateGrowth(size int64) int64 {
	const step = 512
	return max(0, (size+step-1)/step*step-s.stateSize)
}

func (s *Store) growState(size int64) {
	growth := s.stateGrowth(size)
	s.stateSize += growth
	s.used += 2 * growth
}

// Save puts the topics' cursors on disk. Calls must not overlap.
//
// Both copies are overwritten in place, one after the other. So a save needs no
// free space, and after a crash or damage at least one of them tells the truth.
func (s *Store) Save(cursors map[layout.LogID]layout.Cursor) error {
	data := s.encodeState(cursors)
	err := s.writeState(data)
	if disk.IsFull(err) {
		s.asideMu.Lock()
		released := s.releaseReserve()
		s.asideMu.Unlock()
		if released {
			err = s.writeState(data)
		}
	}
	return err
}

func (s *Store) encodeState(cursors map[layout.LogID]layout.Cursor) []byte {
	state := layout.State{ID: s.saved.id, MaxBytes: int64(s.cfg.Budget), TransactionalID: s.cfg.TransactionalID, Logs: map[layout.LogID]layout.Cursor{}}
	maps.Copy(state.Logs, cursors)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.logs {
		if c, ok := state.Logs[l.ID]; ok {
			c.Topic, c.Synced = l.Topic, l.synced
			state.Logs[l.ID] = c
		}
	}
	state.Logs[layout.Aside] = layout.Cursor{Next: s.aside.droppedBelow, Synced: s.aside.synced}
	data := state.Encode()
	if growth := s.stateGrowth(int64(len(data))); growth > 0 && s.used+2*growth > int64(s.cfg.Budget) {
		for id, c := range state.Logs {
			c.Marks = nil // SentBelow says the same, less exactly
			state.Logs[id] = c
		}
		data = state.Encode()
	}
	s.growState(int64(len(data)))
	// The padding takes the space now that a later state will need.
	return append(data, make([]byte, max(0, s.stateNeed-int64(len(data))))...)
}

func (s *Store) writeState(data []byte) error {
	for range layout.StateFiles {
		s.saved.generation++
		layout.SealState(data, s.saved.generation)
		if err := s.writeFile(layout.StateFiles[s.saved.writeFirst], data); err != nil {
			return err
		}
		s.saved.writeFirst = 1 - s.saved.writeFirst
	}
	if s.saved.current {
		return nil
	}
	s.saved.invalidated = false
	err := s.writeFile(layout.CurrentFile, nil)
	if err == nil {
		err = s.dir.Sync()
	}
	s.saved.current = err == nil
	return err
}

// InvalidateState deletes [layout.CurrentFile], which tells the next Open not to
// rely on the saved SentBelow. That needs no space, so records can be sent when a
// save has failed. It must not overlap [Store.Save].
func (s *Store) InvalidateState() error {
	if s.saved.invalidated || planted.Is(planted.StaleStateTrusted) {
		return nil
	}
	s.saved.current = false
	err := s.dir.Remove(layout.CurrentFile)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = s.dir.Sync()
	}
	s.saved.invalidated = err == nil
	return err
}

// writeFile overwrites the start of a file, and syncs it.
func (s *Store) writeFile(name string, data []byte) error {
	f, err := s.dir.Create(name)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}
