package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/core/planted"
	"github.com/weir/weir/spool/internal/disk"
	"github.com/weir/weir/spool/internal/layout"
)

// Found is what [Open] or [Look] has read from a directory.
type Found struct {
	// Cursors has one for each topic's log. Its Synced is the end of that log.
	Cursors map[layout.LogID]layout.Cursor
	// StateLost says that there are records, and that neither copy of the state could be read.
	StateLost       bool
	MaxBytes        int64  // of the last opener, or 0
	TransactionalID string // of the last opener

	files         map[string]int64
	states        int        // the copies that could be read
	torn          []*segment // those at the end of a log that have no intact block, and were never known to be synced
	maybeUnsynced []*segment // those that a killed process may have left unsynced
}

// Open locks a directory, making it if need be, and finds where each log ends.
func Open(path string, cfg Config) (s *Store, found Found, err error) {
	dir, err := disk.Open(path, true)
	if err != nil {
		return nil, found, err
	}
	s = &Store{cfg: cfg, dir: dir, rereads: openRereads, syncNow: make(chan struct{}, 1), stopped: make(chan struct{})}
	// The format is checked before the lock too, as taking that may make a file.
	if _, _, err = s.readState(&found); err == nil {
		err = found.checkOwnFiles()
	}
	if err == nil {
		err = dir.Lock(layout.LockFile)
	}
	if err == nil {
		found, err = s.load()
	}
	if err == nil {
		err = s.recover(&found)
	}
	if err != nil {
		return nil, found, errors.Join(err, dir.Close())
	}
	s.rereads = 0
	s.syncSoon = time.NewTimer(cfg.SyncInterval)
	s.syncSoon.Stop()
	go s.keepSyncing()
	return s, found, nil
}

// checkOwnFiles refuses a directory that is no spool, if a spool would overwrite or delete one of its files.
func (f *Found) checkOwnFiles() error {
	for name := range f.files {
		if _, isSegment := layout.ParseSegment(name); isSegment || name == layout.FormatFile || f.states > 0 {
			return nil
		}
	}
	for _, name := range []string{layout.StateFiles[0], layout.StateFiles[1], layout.CurrentFile, layout.ReserveFile} {
		if _, ok := f.files[name]; ok {
			return fmt.Errorf("it is no spool, and its file %s would be overwritten; name a directory of its own", name)
		}
	}
	return nil
}

// Look opens a directory only to read it. It takes no lock and changes nothing.
func Look(path string) (s *Store, found Found, err error) {
	dir, err := disk.Open(path, false)
	if err != nil {
		return nil, found, err
	}
	// The process that has the lock may delete a segment at any time, which is then no damage.
	s = &Store{dir: dir, readOnly: true, cfg: Config{DropsOldest: func(string) bool { return true }}}
	found, err = s.load()
	if _, ok := found.files[layout.FormatFile]; err == nil && !ok && found.states == 0 && len(s.logs) == 0 {
		err = errors.New("it is no spool: it has no file " + layout.FormatFile)
	}
	if err != nil {
		return nil, found, errors.Join(err, dir.Close())
	}
	s.used -= 2 * s.stateSize
	for _, name := range []string{layout.StateFiles[0], layout.StateFiles[1], layout.ReserveFile} {
		s.used += found.files[name]
	}
	return s, found, nil
}

// readState returns the newer copy of the state, and which copy to write first. It refuses a newer format.
// It lists the files afterwards, so that the state tells of no segment that the list lacks.
func (s *Store) readState(found *Found) (state layout.State, writeFirst int, err error) {
	if found.files, err = s.dir.List(); err != nil {
		return state, 0, err
	}
	newest := layout.Version
	for name := range found.files {
		newest = max(newest, layout.FormatOf(name))
	}
	for i, name := range layout.StateFiles {
		const most = 1 << 30
		data := make([]byte, min(found.files[name], most))
		if len(data) == 0 || newest > layout.Version {
			continue
		}
		if _, err := s.read(name, 0, data); err != nil {
			return state, 0, err
		}
		read, version := layout.DecodeState(data)
		newest = max(newest, version)
		if version == layout.Version {
			found.states++
			switch {
			case found.states == 1:
				state, writeFirst = read, 1-i
			case read.Generation > state.Generation:
				state, writeFirst = read, i
			default:
				writeFirst = 1 - i
			}
		}
	}
	if newest > layout.Version {
		return state, 0, fmt.Errorf("%w: %d, and this release of weir reads up to %d", ErrFormat, newest, layout.Version)
	}
	found.files, err = s.dir.List()
	return state, writeFirst, err
}

// load builds the logs from the files, and changes none of those.
func (s *Store) load() (found Found, err error) {
	state, writeFirst, err := s.readState(&found)
	if err != nil {
		return found, err
	}
	found.MaxBytes, found.TransactionalID = state.MaxBytes, state.TransactionalID
	_, current := found.files[layout.CurrentFile]
	s.saved = saved{id: state.ID, generation: state.Generation, writeFirst: writeFirst, current: current && found.states == 2}
	s.saved.reserved = found.files[layout.ReserveFile] == s.cfg.Budget.ReserveSize()
	s.byTopic, s.stateNeed = make(map[string]*Log), layout.StateOverhead(s.cfg.TransactionalID)+layout.MaxCursorSize("", "")
	s.used = s.cfg.Budget.ReserveSize()
	s.growState(max(s.stateNeed, found.files[layout.StateFiles[0]], found.files[layout.StateFiles[1]]))

	segments := map[layout.LogID][]*segment{layout.Aside: nil}
	for id := range state.Logs {
		segments[id] = nil
	}
	for name, size := range found.files {
		if seg, ok := layout.ParseSegment(name); ok {
			segments[seg.Log] = append(segments[seg.Log], newSegment(seg, size))
			found.StateLost = found.states == 0
		}
	}
	found.Cursors = make(map[layout.LogID]layout.Cursor)
	for _, id := range slices.Sorted(maps.Keys(segments)) {
		c := state.Logs[id]
		kept, err := s.findEnd(&found, &c, segments[id])
		if err != nil {
			return found, err
		}
		var l *Log
		switch {
		case id == layout.Aside:
			l = &Log{ID: id, drops: true}
			s.aside = l
		case layout.LogOf(c.Topic) == id:
			l = s.addLog(c.Topic)
		default: // nothing is known of it, not even its topic
			found.torn = append(found.torn, kept...)
			continue
		}
		l.segments, l.synced, l.written = kept, c.Synced, c.Synced
		for _, seg := range kept {
			l.bytes += seg.size
		}
		s.used += l.bytes
		if trusted := current && !found.StateLost; !trusted {
			// Segments may have been sent and deleted, and any of the others sent, without a word in the state.
			c.SentBelow = c.Synced
			if l.first() > c.Next {
				c.Next = l.first()
			}
			c.Marks = nil
		}
		if l.drops {
			l.droppedBelow = l.first()
		}
		if id == layout.Aside {
			l.droppedBelow = max(l.droppedBelow, c.Next)
		} else {
			found.Cursors[id] = c
		}
	}
	s.ceiling = s.cfg.Budget.Ceiling(s.used)
	return found, nil
}

// findEnd sets a cursor's Synced to the end of its log, and its Topic if that is
// not known. It returns the log's segments in order, without the torn ones. It
// reads from the last segment backwards, and usually only that one.
//
// A torn write at the end of a segment is not truncated. The next segment starts
// at the number that the torn block would have had, so no reader gets that far.
func (s *Store) findEnd(found *Found, c *layout.Cursor, segments []*segment) ([]*segment, error) {
	slices.SortFunc(segments, func(a, b *segment) int { return cmp.Or(cmp.Compare(a.Base, b.Base), cmp.Compare(a.size, b.size)) })
	known, reader := max(c.Synced, c.Next), s.NewReader()
	for c.Synced = known; len(segments) > 0; segments = segments[:len(segments)-1] {
		last := segments[len(segments)-1]
		at := place{0, last.Base}
		var unreadable error
		for {
			b, skipped, size, err := reader.find(last, at)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			if size == 0 {
				unreadable = reader.unreadable(last.size)
				break
			}
			at = (place{at.offset + int64(len(skipped)+size), b.End})
			if last.Log != layout.Aside {
				c.Topic = b.Topic
			}
		}
		if unreadable != nil {
			if c.Topic == "" && last.Log != layout.Aside {
				return nil, fmt.Errorf("only the file %s can tell which topic it is for: %w", last.name, unreadable)
			}
			// The unreadable end may hold synced records, which a later read may get. So the
			// log skips as many numbers as could fit into it.
			at.number += (last.size - at.offset + layout.MinRecordSize - 1) / layout.MinRecordSize
		}
		if at.number > last.Base || last.Base < known {
			c.Synced = max(known, at.number)
			break
		}
		found.torn = append(found.torn, last)
	}
	for i, seg := range slices.Backward(segments) {
		if c.Synced > known && (i == len(segments)-1 || segments[i+1].Base > known) {
			found.maybeUnsynced = append(found.maybeUnsynced, seg)
		}
	}
	return segments, nil
}

// recover syncs what a killed process may have left unsynced, and deletes torn segments.
// Otherwise a power cut could take away records that this process has counted as synced.
func (s *Store) recover(found *Found) error {
	if _, ok := found.files[layout.FormatFile]; !ok {
		if err := s.writeFile(layout.FormatFile, nil); err != nil {
			return err
		}
	}
	if planted.Is(planted.TailNotSynced) {
		found.maybeUnsynced = nil
	}
	for _, seg := range found.maybeUnsynced {
		if err := s.writeFile(seg.name, nil); err != nil {
			return err
		}
	}
	for _, seg := range found.torn {
		if err := s.removeTorn(seg, found.StateLost); err != nil {
			return err
		}
	}
	if !s.saved.reserved {
		s.releaseReserve() // it may be the size that another budget gave it
	}
	if err := s.dir.Sync(); err != nil || found.states > 0 {
		return err
	}
	s.saved.id = rand.Text()
	if found.StateLost {
		return nil
	}
	return s.Save(nil) // from now on, records without a state mean that it was lost
}

// removeTorn deletes a segment without an intact block. If the state is lost, nothing
// tells a torn write from damage to synced records, so the bytes are set aside first.
func (s *Store) removeTorn(seg *segment, mayBeDamage bool) error {
	if mayBeDamage && seg.size > 0 {
		reader := s.NewReader()
		data, err := reader.load(seg, 0, seg.size)
		if err := cmp.Or(err, reader.unreadable(seg.size)); err != nil {
			return err
		}
		if err := s.SetDamageAside("", Piece{File: seg.name, Bytes: data}); err != nil {
			return err
		}
	}
	return s.dir.Remove(seg.name)
}
