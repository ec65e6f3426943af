// Package store keeps a spool's files: a log of numbered records for each topic, one of
// what was set aside, and the state. It knows nothing of Kafka.
//
// Each topic has its own segments, so one that is stuck keeps no other's records on the disk.
// A segment is only ever appended to, and only by the process that made it. So nothing that
// has been synced is written again, and opening needs no repair that a crash could interrupt.
package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/spool/internal/disk"
	"github.com/weir/weir/spool/internal/layout"
	"github.com/weir/weir/spool/internal/ledger"
)

// Errors of a store.
var (
	ErrFull   = errors.New("the spool is full")
	ErrFormat = errors.New("it has a newer format")
)

// Config holds a store's settings.
type Config struct {
	Budget          ledger.Budget
	SyncInterval    time.Duration
	TransactionalID string
	// DropsOldest reports whether a topic gives up its oldest records for new ones.
	DropsOldest func(topic string) bool
	// Patience returns how long an append to a topic waits for room.
	Patience func(topic string) time.Duration
	// Changed is called, under no lock, when more can be read and when records were
	// dropped. crowded is set when an append finds no room, and when a sync round fails.
	Changed func(crowded bool)
	// Closed is the error of an append or a sync that comes after [Store.Stop].
	Closed error
}

// A Store is an open directory. It is safe for concurrent use.
type Store struct {
	cfg      Config
	dir      disk.Dir
	readOnly bool
	rereads  int // how many more times Open may retry an unreadable page; 0 once it has returned

	syncNow  chan struct{}
	syncSoon *time.Timer // armed by the first append after a sync
	stopped  chan struct{}
	waiters  atomic.Int32 // appends that wait for room

	asideMu sync.Mutex // is held over the whole of each SetAside, and comes before mu
	saved   saved

	// mu guards what follows, and every log. It is held over a write, but never over a sync.
	mu       sync.Mutex
	logs     []*Log // of the topics; it only grows
	byTopic  map[string]*Log
	recent   *Log // that of the last append
	aside    *Log
	clock    clock
	blocks   int64         // that have been written
	used     int64         // the bytes of all files and open blocks, with room for the state and the reserve
	freed    chan struct{} // is closed to wake the waiters; nil until one needs it
	dirty    []*Log        // those that have been appended to since the last sync began
	unsynced int64         // the bytes of those appends
	newFiles bool          // a topic has a new segment, so the next sync must include the directory
	running  *round        // the sync that is under way, or nil
	next     *round        // the one that will begin after it, or nil if nobody waits for that
	broken   error         // of the sync that failed
	writeErr error         // of the last write, if that failed
	stopping bool

	stateNeed int64 // the largest that a state file can be, without marks
	stateSize int64 // what used counts for each of the two state files
	ceiling   int64 // up to which used may rise to set records aside
	evicted   int64
}

// A Log is the records of one topic. The store's lock guards all but its names.
type Log struct {
	ID    layout.LogID
	Topic string

	segments []*segment
	open     layout.Builder // the records from written on
	// The records below synced are safely on disk, and those below written are in files.
	synced, written int64
	// droppedBelow is a number below which a missing record was given up, and not lost. In
	// the log of what was set aside, it is the first record that is still held.
	droppedBelow int64
	bytes        int64
	dirty        bool
	drops        bool  // its oldest segments may be deleted to make room
	since        int64 // when it last became dirty, in milliseconds
	appended     int64 // by this process
}

type segment struct {
	layout.Segment
	name         string
	seed         uint32
	size, synced int64     // in bytes
	writable     bool      // this process made it, and may append to it
	file         disk.File // open from a write until the next sync
}

func newSegment(s layout.Segment, size int64) *segment {
	return &segment{Segment: s, name: s.Name(), seed: s.Seed(), size: size, synced: size}
}

// end returns the number that follows the last record of the log's ith segment.
func (l *Log) end(i int) int64 {
	if i+1 < len(l.segments) {
		return l.segments[i+1].Base
	}
	return l.written
}

// first returns the number of the first record that is in a file.
func (l *Log) first() int64 { return l.end(-1) }

// writeBlock appends a block to the log's files. If that fails, the block may be
// written again. The caller holds mu.
func (s *Store) writeBlock(l *Log, block *layout.Builder) error {
	var seg *segment
	if n := len(l.segments); n > 0 && l.segments[n-1].writable && l.segments[n-1].size < s.cfg.Budget.SegmentSize() {
		seg = l.segments[n-1]
	} else {
		seg = newSegment(layout.Segment{Log: l.ID, Base: l.written, Salt: rand.Uint32()}, 0)
	}
	if seg.file == nil {
		file, err := s.dir.Create(seg.name)
		if err != nil {
			return fullIfSo(err)
		}
		seg.file = file
	}
	if !seg.writable {
		seg.writable, l.segments = true, append(l.segments, seg)
		s.newFiles = s.newFiles || l != s.aside
	}
	data := block.Seal(seg.seed, l.written)
	if _, err := seg.file.WriteAt(data, seg.size); err != nil {
		return fullIfSo(err)
	}
	seg.size += int64(len(data))
	l.written += int64(block.Len())
	return nil
}

// fullIfSo makes an error of a full disk match ErrFull.
func fullIfSo(err error) error {
	if disk.IsFull(err) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}

// An Extent is how far a log reaches.
type Extent struct {
	Log *Log
	// The records below Dropped were given up, those below Synced can be read, and End follows the last.
	Dropped, Synced, End int64
	Appended             int64 // since the store was opened
	Bytes                int64
	// Since is when the latest run of appends between two syncs began, in milliseconds.
	Since int64
}

// Extents appends that of each topic's log to out. A log keeps its index for good.
func (s *Store) Extents(out []Extent) []Extent {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.logs {
		out = append(out, Extent{l, l.droppedBelow, l.synced, l.written + int64(l.open.Len()), l.appended, l.bytes, l.since})
	}
	return out
}

// Usage is what a store holds.
type Usage struct {
	Bytes             int64
	Aside, AsideBytes int64
	Evicted           int64 // records that were set aside, and have gone for lack of room
	Err               error // why appends fail, if they do
}

// Usage returns what the store holds now.
func (s *Store) Usage() Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Usage{s.used, s.aside.written - s.aside.droppedBelow, s.aside.bytes, s.evicted, errors.Join(s.broken, s.writeErr)}
}

// Broken returns the error of the sync that failed, if one has.
func (s *Store) Broken() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.broken
}

// Crowded reports whether an append is waiting for space.
func (s *Store) Crowded() bool { return s.waiters.Load() > 0 }

// Close lets go of the directory. A store from [Open] must have been stopped.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.logs {
		for _, seg := range l.segments {
			if seg.file != nil {
				_ = seg.file.Close() // after a sync that has failed, and said so
			}
		}
	}
	return s.dir.Close()
}
