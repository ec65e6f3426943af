package spool

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/spool/internal/layout"
	"github.com/weir/weir/spool/internal/ledger"
	"github.com/weir/weir/spool/internal/store"
)

// Inspect returns what a directory holds. Like [ReadWaiting] and [ReadSetAside], it changes nothing and works beside a
// process that has the spool open, whose latest deliveries it may not see. It reads little, and so looks for no damage.
func Inspect(dir string) (Contents, error) {
	files, found, err := store.Look(dir)
	if err != nil {
		return Contents{}, inDir("read", dir, err)
	}
	defer files.Close()
	contents, reader, now := contentsOf(files.Usage(), found.MaxBytes, found.TransactionalID), files.NewReader(), time.Now()
	for _, e := range files.Extents(nil) {
		w := windowOf(found, e)
		var first store.Piece
		if w.Next() < e.Synced {
			first, err = reader.Read(e.Log, w.Next(), new(store.Bookmark))
		}
		if err != nil {
			return Contents{}, inDir("read", dir, err)
		}
		contents.add(TopicStats{Topic: e.Log.Topic, Waiting: w.Waiting(e.End), Bytes: e.Bytes}, now, first.Time)
		contents.PossibleRepeats += w.PossibleRepeats
	}
	contents.sortTopics()
	return contents, nil
}

func windowOf(found store.Found, e store.Extent) *ledger.Window {
	w := ledger.NewWindow(found.Cursors[e.Log.ID], ledger.Limits{})
	w.Skip(e.Dropped)
	return w
}

// ErrDamaged matches an error of [ReadWaiting] or [ReadSetAside] that stands for
// records which cannot be read. It is the only one after which they go on.
var ErrDamaged = errors.New("the spool is damaged")

// ReadWaiting gives the records that a directory has yet to deliver, topic by topic and each topic's in order.
func ReadWaiting(dir string) iter.Seq2[weir.Record, error] {
	return func(yield func(weir.Record, error) bool) {
		files, found, err := store.Look(dir)
		if err != nil {
			yield(weir.Record{}, inDir("read", dir, err))
			return
		}
		defer files.Close()
		extents, reader := files.Extents(nil), files.NewReader()
		slices.SortFunc(extents, func(a, b store.Extent) int { return cmp.Compare(a.Log.Topic, b.Log.Topic) })
		for _, e := range extents {
			w := windowOf(found, e)
			visit := func(n int64, r *weir.Record, _ *layout.Block) bool { return w.IsDone(n) || yield(clone(r), nil) }
			if !scan(dir, reader, e.Log, w.Next(), e.Synced, visit, func(err error) bool { return yield(weir.Record{}, err) }) {
				return
			}
		}
	}
}

// A Cause says why an [Entry] was set aside.
type Cause string

// The causes. [Stats] has a count for each.
const (
	CauseRejected Cause = "rejected" // the broker will never take the record
	CauseExpired  Cause = "expired"  // it was past its Deadline
	CauseDamaged  Cause = "damaged"  // the bytes are those of a block that could not be read
)

// An Entry is a record that was set aside, or bytes that were damaged.
type Entry struct {
	// Number counts a directory's entries from 0.
	Number int64
	Time   time.Time // when it was set aside
	Cause  Cause
	Error  string // the details
	// MaybeWritten says that an earlier attempt may have put the record into Kafka.
	MaybeWritten bool
	// Record has no Deadline, so it can be appended again. Of damage, only its
	// Topic is set, and its Value has the bytes that stood in place of Lost records.
	Record weir.Record
	Lost   int64
}

// ReadSetAside gives what has been set aside in a directory, oldest first. A crash may have left a record there twice.
func ReadSetAside(dir string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		files, _, err := store.Look(dir)
		if err != nil {
			yield(Entry{}, inDir("read", dir, err))
			return
		}
		defer files.Close()
		var note layout.Note
		log, first, end := files.Aside()
		scan(dir, files.NewReader(), log, first, end, func(n int64, r *weir.Record, b *layout.Block) bool {
			if n == first || n == b.First {
				note = layout.DecodeNote(b.Note)
				note.Error = agreeing(note.Error, note.MaybeWritten)
			}
			return yield(Entry{n, time.UnixMilli(b.Time), Cause(note.Cause), note.Error, note.MaybeWritten, clone(r), note.Lost}, nil)
		}, func(err error) bool { return yield(Entry{}, err) })
	}
}

// scan shows visit the records of a log from n up to end, and reports whether it got there.
func scan(dir string, reader *store.Reader, log *store.Log, n, end int64, visit func(int64, *weir.Record, *layout.Block) bool, fail func(error) bool) bool {
	for bookmark := new(store.Bookmark); n < end; {
		piece, err := reader.Read(log, n, bookmark)
		switch {
		case err != nil:
			fail(inDir("read", dir, err))
			return false
		case piece.Fate == store.Damaged && !fail(&damageError{cmp.Or(log.Topic, "what was set aside") + ": " + piece.Describe()}):
			return false
		case piece.Fate == store.Intact:
			for number, r := range piece.Records(n) {
				if !visit(number, r, &piece.Block) {
					return false
				}
			}
		}
		n = piece.End
	}
	return true
}

type damageError struct{ what string }

func (e *damageError) Error() string { return "weir: " + ErrDamaged.Error() + " in " + e.what }
func (e *damageError) Unwrap() error { return ErrDamaged }

func clone(r *weir.Record) weir.Record {
	c := *r
	c.Key, c.Value, c.Headers, c.Tag = bytes.Clone(r.Key), bytes.Clone(r.Value), nil, 0
	for _, h := range r.Headers {
		c.Headers = append(c.Headers, weir.Header{Key: h.Key, Value: bytes.Clone(h.Value)})
	}
	return c
}
