package spool

import (
	"errors"
	"fmt"

	"github.com/weir/weir/spool/internal/layout"
	"github.com/weir/weir/spool/internal/ledger"
	"github.com/weir/weir/spool/internal/store"
)

// DiscardSetAside deletes the entries that were set aside, up to and including the one with this Number.
func (s *Spool) DiscardSetAside(last int64) error {
	s.checkpointMu.Lock()
	err := errClosed
	if !s.closed {
		err = s.store.DiscardAside(last)
	}
	s.checkpointMu.Unlock()
	if err == nil {
		s.mu.Lock()
		s.noteChange()
		s.mu.Unlock()
		_, err = s.checkpoint(false)
	}
	return prefixed(err)
}

// DiscardSetAside is [Spool.DiscardSetAside] for a directory that is not open.
func DiscardSetAside(dir string, last int64) error {
	return edit(dir, func(files *store.Store, _ map[layout.LogID]layout.Cursor) error { return files.DiscardAside(last) })
}

// DiscardWaiting deletes the records that wait for a topic, in a directory
// that is not open, and returns how many they were. They are not set aside.
func DiscardWaiting(dir, topic string) (discarded int64, err error) {
	err = edit(dir, func(_ *store.Store, cursors map[layout.LogID]layout.Cursor) error {
		id := layout.LogOf(topic)
		c, ok := cursors[id]
		if !ok {
			return fmt.Errorf("the spool %s has never held the topic %q", dir, topic)
		}
		discarded = ledger.NewWindow(c, ledger.Limits{}).Waiting(c.Synced)
		cursors[id] = layout.Cursor{Next: c.Synced}
		return nil
	})
	return discarded, err
}

// edit changes a directory that is not open, saves the cursors, and deletes what is behind them. It keeps the settings.
func edit(dir string, change func(*store.Store, map[layout.LogID]layout.Cursor) error) error {
	before, err := Inspect(dir)
	if err != nil {
		return err
	}
	files, found, err := store.Open(dir, store.Config{
		Budget: ledger.Budget(max(before.MaxBytes, ledger.MinBytes)), TransactionalID: before.TransactionalID,
		DropsOldest: func(string) bool { return false }, Changed: func(bool) {},
	})
	if err != nil {
		return inDir("open", dir, err)
	}
	err = change(files, found.Cursors)
	if err == nil && !found.StateLost { // that must stay plain to the next opener
		err = files.Save(found.Cursors)
	}
	for _, e := range files.Extents(nil) {
		if err == nil {
			err = files.Trim(e.Log, found.Cursors[e.Log.ID].Next)
		}
	}
	return prefixed(errors.Join(err, files.Stop(), files.Close()))
}
