package store

import (
	"errors"
	"io"
	"io/fs"
	"sort"
	"time"

	"github.com/weir/weir/spool/internal/disk"
	"github.com/weir/weir/spool/internal/layout"
	"github.com/weir/weir/spool/internal/ledger"
)

// A Piece is a block of a log, or a run of its records that are not there.
type Piece struct {
	layout.Block // only First and End are set unless it is Intact
	Fate         Fate
	// Of damage: the file, if there is one, and the bytes that stand in place of the records.
	File  string
	Bytes []byte
	// Unreadable is the disk's error, if it would not give some of those bytes. A later read may get them.
	Unreadable error
}

// A Fate says whether records are there.
type Fate uint8

// The fates.
const (
	Intact Fate = iota
	Dropped
	Damaged
)

// A Bookmark saves a [Reader] the search from the start of a segment. The zero value is valid.
type Bookmark struct {
	segment      string
	block, after place // the last block that was read, and what follows it
}

// A place is an offset in a segment, and the number of the record that should start there.
type place struct{ offset, number int64 }

// A Reader reads what has been synced. It keeps no file open, and serves one goroutine at a time.
type Reader struct {
	store *Store
	// data is a buffer of the file of this name, from this offset. Only the part
	// before the hole serves later reads.
	name   string
	offset int64
	data   []byte
	hole   hole
}

// A hole is the first page of a read for which the disk gave an I/O error.
type hole struct {
	offset int64 // if there is none, the end of the read
	err    error // nil if there is none
}

// NewReader returns a reader for all of the store's logs.
func (s *Store) NewReader() *Reader { return &Reader{store: s} }

const readSize = 256 << 10

// Read returns the piece that has a log's nth record, which must be synced. The
// piece points into the reader's buffer, and is valid until the next call.
func (r *Reader) Read(l *Log, n int64, mark *Bookmark) (Piece, error) {
	seg, end, gap := r.store.locate(l, n)
	if gap.End > n {
		return gap, nil
	}
	at := place{0, seg.Base}
	for _, known := range []place{mark.block, mark.after} {
		if mark.segment == seg.name && known.number <= n {
			at = known
		}
	}
	for {
		b, skipped, size, err := r.find(&seg, at)
		if err != nil {
			if _, _, gap := r.store.locate(l, n); gap.End > n { // it was dropped meanwhile
				return gap, nil
			}
			if !errors.Is(err, fs.ErrNotExist) {
				return Piece{}, err
			}
		}
		if size == 0 || b.End > end {
			b.First = end
		}
		if b.First > n {
			p := Piece{Block: layout.Block{First: n, End: min(b.First, end)}, Fate: Damaged, File: seg.name, Bytes: skipped}
			p.Unreadable = r.unreadable(at.offset + int64(len(skipped)))
			if err != nil && r.store.readOnly { // another process is draining the directory
				p.Fate = Dropped
			}
			return p, nil
		}
		start := at.offset + int64(len(skipped))
		at = place{start + int64(size), b.End}
		if b.End > n {
			*mark = Bookmark{seg.name, place{start, b.First}, at}
			return Piece{Block: b}, nil
		}
	}
}

// HasNext reports whether the reader's buffer has the start of the block that follows a bookmark.
func (r *Reader) HasNext(mark *Bookmark) bool {
	return r.name == mark.segment && r.offset <= mark.after.offset && mark.after.offset < r.hole.offset
}

// locate returns a copy of the segment that has a log's nth record, and the number
// that follows its synced records. If no segment has it, gap says why.
func (s *Store) locate(l *Log, n int64) (seg segment, end int64, gap Piece) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch first := l.first(); {
	case n < l.droppedBelow:
		return seg, 0, Piece{Block: layout.Block{First: n, End: l.droppedBelow}, Fate: Dropped}
	case n < first:
		return seg, 0, Piece{Block: layout.Block{First: n, End: first}, Fate: Damaged}
	}
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].Base > n }) - 1
	return *l.segments[i], min(l.end(i), l.synced), gap
}

// find returns the first intact block at or after a place, the bytes before it, and its size, which is 0 if there is none.
func (r *Reader) find(seg *segment, at place) (b layout.Block, skipped []byte, size int, err error) {
	data, err := r.load(seg, at.offset, layout.HeaderSize)
	if err == nil {
		data, err = r.load(seg, at.offset, layout.SizeAt(data, seg.seed))
	}
	if err != nil {
		return b, nil, 0, err
	}
	// Of a block that this process wrote, the checksums are proof enough.
	b, size = layout.Parse(data, seg.seed)
	if size > 0 && b.First >= at.number && (seg.writable || b.WellFormed()) {
		return b, nil, size, nil
	}
	if data, err = r.load(seg, at.offset, seg.synced); err != nil {
		return b, nil, 0, err
	}
	b, start, end := layout.Find(data, seg.seed, at.number)
	return b, data[:start], end - start, nil
}

// unreadable returns the disk's error if the last read from the file has a hole before this offset.
func (r *Reader) unreadable(before int64) error {
	if r.hole.offset < before {
		return r.hole.err
	}
	return nil
}

// load returns a segment's bytes from an offset on: at least so many, if it has them.
func (r *Reader) load(seg *segment, offset, least int64) (_ []byte, err error) {
	const most = 1<<31 - 1
	left := min(seg.synced-offset, most)
	if r.name == seg.name && r.offset <= offset && offset+min(least, left) <= r.hole.offset {
		return r.data[offset-r.offset : r.hole.offset-r.offset], nil
	}
	size := int(min(max(least, readSize), left))
	if cap(r.data) < size || cap(r.data) > max(2*size, 4*readSize) {
		r.data = make([]byte, size)
	}
	r.name, r.offset, r.data = "", offset, r.data[:size]
	if r.hole, err = r.store.read(seg.name, offset, r.data); err != nil {
		return nil, err
	}
	r.name = seg.name
	return r.data, nil
}

// openRereads is how often [Open] waits for bytes that the disk will not give. That takes about 3 s in all.
const openRereads = 6

// read is readFile, but tries again after a hole while the store is being opened.
func (s *Store) read(name string, offset int64, data []byte) (hole, error) {
	for {
		h, err := readFile(s.dir, name, offset, data)
		if h.err == nil || s.rereads == 0 {
			return h, err
		}
		time.Sleep(ledger.Backoff(openRereads - s.rereads))
		s.rereads--
	}
}

// readFile fills data from a file. What the file lacks is given as zeros, so that it counts
// as damage. So are the pages that the disk will not give, and the first of those is returned.
func readFile(dir disk.Dir, name string, offset int64, data []byte) (hole, error) {
	f, err := dir.Open(name)
	if err != nil {
		return hole{}, err
	}
	defer f.Close()
	const page = 4096
	first := hole{offset: offset + int64(len(data))}
	for byPage := false; len(data) > 0; {
		part := data
		if byPage {
			part = data[:min(int(page-offset%page), len(data))]
		}
		switch n, err := f.ReadAt(part, offset); {
		case disk.IsUnreadable(err) && !byPage:
			byPage = true
			continue
		case disk.IsUnreadable(err) && first.err == nil:
			first = hole{offset + int64(n), err}
			fallthrough
		case disk.IsUnreadable(err), errors.Is(err, io.EOF):
			clear(part[n:])
		case err != nil:
			return hole{}, err
		}
		data, offset = data[len(part):], offset+int64(len(part))
	}
	return first, nil
}

// Aside returns the log of what was set aside, and the numbers that it holds.
func (s *Store) Aside() (l *Log, first, end int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.aside, s.aside.droppedBelow, s.aside.synced
}
