package ledger

import (
	"maps"
	"math"

	"github.com/weir/weir/internal/core/planted"
	"github.com/weir/weir/spool/internal/layout"
)

// A Window tracks one topic's records from the disk until they are done: delivered, set aside or given
// up. Records are numbered in the order of their appends, and are sent in that order, but the results
// of different partitions come in any order. So each record in the window has a mark of its own.
//
//	all done       a mark for each             only on disk
//	──────────┬───────────────────────┬───────────────┬──────────────
//	         next                    read           lease
//
// The lease is the number up to which records may be sent. It takes effect only once it is on disk, as the
// cursor's SentBelow. So after a crash only the records between the saved next and the saved lease can be
// in Kafka already. With transactions there is no lease, as the committed position serves instead.
//
// A Window is not safe for concurrent use.
type Window struct {
	Counts
	limits Limits

	next, read int64
	marks      []mark // from next on
	done       int64  // how many of the marks are done
	doubtBelow int64  // records below this that have no mark yet may be in Kafka

	lease     int64
	leasedAt  int64 // read, when the lease was asked for
	renewFrom int64 // a new lease is due once read is here

	flow
	unanswered  int // records in the producer
	leaving     int // records on their way to being set aside
	skippedAway int // records of those two kinds that Skip has passed, and that so have no mark

	// failed has the first record that failed in each partition. While it has any, nothing is sent.
	failed map[int32]int64
	suspects
	stamps []stamp
}

// Limits are a window's settings.
type Limits struct {
	Records       int64 // how far sending may run ahead of the oldest record that is needed
	Bytes         int64 // how much may be in the producer
	Transactional bool
}

// Counts are the fates of records.
type Counts struct {
	Delivered, Rejected, Expired, Damaged, Dropped, PossibleRepeats int64
}

// A mark is a [layout.Mark], or says where else a record is.
type mark = byte

const (
	inDoubt = layout.InDoubt
	done    = layout.Done
	// away means that the record is in the producer or in an open transaction, or is being set aside.
	away mark = 4
	// stored means that a broker has it, in an open transaction.
	stored mark = 8
	// suspect means that it failed as invalid together with others, and may be good; see suspects.go.
	suspect mark = 16
	// ahead means that it was delivered while an earlier record of its partition was a suspect.
	ahead mark = 32
)

// unassigned is the partition of a record that failed before it had one, and so may belong in any.
const unassigned = -1

// NewWindow takes up where a saved cursor left off.
func NewWindow(c layout.Cursor, limits Limits) *Window {
	w := &Window{limits: limits, next: c.Next, read: c.Next, lease: c.Next, leasedAt: c.Next, flow: newFlow(limits.Bytes)}
	w.marks, w.doubtBelow = c.Marks.Unpack(c.Synced-c.Next), min(c.SentBelow, c.Synced)
	w.PossibleRepeats = max(0, w.doubtBelow-w.marked())
	for _, m := range w.marks {
		switch m {
		case done:
			w.done++
		case inDoubt:
			w.PossibleRepeats++
		}
	}
	w.advance()
	return w
}

// Next returns the first record that is still needed.
func (w *Window) Next() int64 { return w.next }

// Reached reports whether every record below end is done.
func (w *Window) Reached(end int64) bool { return w.next >= end && w.skippedAway == 0 }

// Waiting returns how many records below end are not done.
func (w *Window) Waiting(end int64) int64 { return max(0, end-w.next-w.done) + int64(w.skippedAway) }

// Unanswered returns how many records are in the producer.
func (w *Window) Unanswered() int { return w.unanswered }

// Leaving returns how many records have yet to be set aside.
func (w *Window) Leaving() int { return w.leaving }

// Failed reports whether a record has failed since the last [Window.Rewind].
func (w *Window) Failed() bool { return len(w.failed)+len(w.suspected) > 0 }

// Read returns the number of the next record to send, or to pass over.
func (w *Window) Read() int64 { return w.read }

// marked returns the first record without a mark.
func (w *Window) marked() int64 { return w.next + int64(len(w.marks)) }

// MayTake reports whether the record at [Window.Read] may be sent now. The lease,
// the bytes in the producer, a failure or the retry of suspects can each forbid it.
func (w *Window) MayTake() bool {
	limit := w.lease
	if w.limits.Transactional {
		limit = w.next + w.limits.Records
	}
	return (w.read < limit || planted.Is(planted.LeaseIgnored)) && !w.paused && !w.Failed() && w.suspectsAllow()
}

// PassOver goes past the next record, and reports true, if that needs no sending.
func (w *Window) PassOver() bool {
	if m := w.nextMark(); m&(done|away) != 0 || m == ahead && !w.trying() {
		w.read++
		return true
	}
	return false
}

// nextMark returns the mark of the record at read, or 0 if it has none.
func (w *Window) nextMark() mark {
	if i := w.read - w.next; i < int64(len(w.marks)) {
		return w.marks[i]
	}
	return 0
}

// IsDone reports whether record n is done.
func (w *Window) IsDone(n int64) bool {
	return n < w.next || n < w.marked() && w.marks[n-w.next] == done
}

// InDoubt reports whether a record may be in Kafka from an earlier attempt.
func (w *Window) InDoubt(n int64) bool {
	if w.next <= n && n < w.marked() {
		return w.marks[n-w.next]&inDoubt != 0
	}
	return n < w.doubtBelow
}

// Take notes that the next record, of this size, has gone to the producer.
func (w *Window) Take(size int) {
	w.tookSuspect = w.nextMark()&suspect != 0
	w.several = w.unanswered > 0
	w.mayExpire = w.mayExpire && w.several
	switch {
	case w.read < w.marked():
		w.marks[w.read-w.next] |= away
	case w.read < w.doubtBelow:
		w.marks = append(w.marks, away|inDoubt)
	default:
		w.marks = append(w.marks, away)
	}
	w.read++
	w.unanswered++
	w.enter(size)
}

// Acknowledge notes that a broker has stored a record.
//
// If an earlier record of its partition has failed, it is sent again behind that
// one. Otherwise the older of two values of a key would be the last in the log.
func (w *Window) Acknowledge(n int64, partition int32) {
	w.unanswered--
	if n >= w.next && w.marks[n-w.next]&suspect != 0 {
		w.clear(n)
	}
	switch {
	case w.limits.Transactional:
		w.marks[n-w.next] |= stored
		return
	case len(w.failed) > 0 && n >= w.next && overtakes(w.failed, n, partition):
		w.takeBack(n, true)
	case len(w.suspected) > 0 && n > w.next && overtakes(w.suspected, n, partition):
		w.markAhead(n, partition)
	default:
		w.Delivered++
		w.finish(n)
	}
	w.exit(true)
}

// overtakes reports whether a record that comes before n, and may be of its
// partition, is among the failures.
func overtakes(failures map[int32]int64, n int64, partition int32) bool {
	follows := func(partition int32) bool {
		first, failed := failures[partition]
		return failed && first < n
	}
	return (follows(partition) || follows(unassigned)) && !planted.Is(planted.OvertakerKept)
}

// Fail notes that a record must be sent again.
func (w *Window) Fail(n int64, partition int32, maybeWritten bool) {
	w.unanswered--
	w.exit(false)
	if n < w.next {
		w.skippedAway--
		w.Dropped++
		return
	}
	w.takeBack(n, maybeWritten && !w.limits.Transactional && !planted.Is(planted.RepeatUncounted))
	w.failed = withFailure(w.failed, n, partition)
}

// Hold stops sending until the next [Window.Rewind], as a failure does. It must come before records are withdrawn.
func (w *Window) Hold() { w.failed = withFailure(w.failed, math.MaxInt64, unassigned) }

func withFailure(failures map[int32]int64, n int64, partition int32) map[int32]int64 {
	if failures == nil {
		failures = make(map[int32]int64)
	}
	if first, failed := failures[partition]; !failed || n < first {
		failures[partition] = n
	}
	return failures
}

func (w *Window) takeBack(n int64, mayRepeat bool) {
	w.marks[n-w.next] &^= away
	if mayRepeat {
		w.marks[n-w.next] |= inDoubt
		w.PossibleRepeats++
	}
}

// Refuse notes that a record which was taken will never be delivered, and is to be set aside.
func (w *Window) Refuse() { w.unanswered, w.leaving, w.cleared = w.unanswered-1, w.leaving+1, 0 }

// SetAside notes that record n, after [Window.Refuse], has been synced to the log of what was set aside.
func (w *Window) SetAside(n int64, v Verdict) {
	w.leaving--
	if v == Expired {
		w.Expired++
	} else {
		w.Rejected++
	}
	w.finish(n)
	w.exit(true)
}

func (w *Window) finish(n int64) {
	if n < w.next {
		w.skippedAway--
		return
	}
	w.marks[n-w.next] = done
	w.done++
	if n == w.next || planted.Is(planted.CursorRunsAhead) {
		w.advance()
	}
}

// advance moves next past the records that are done.
func (w *Window) advance() {
	n := 0
	for ; n < len(w.marks); n++ {
		if w.marks[n] == ahead { // every suspect before it was invalid
			w.Delivered++
			w.done++
		} else if w.marks[n] != done && (!planted.Is(planted.CursorRunsAhead) || int64(n) >= w.done) {
			break
		}
	}
	w.marks, w.done = w.marks[n:], w.done-int64(n)
	w.next += int64(n)
	w.read = max(w.read, w.next)
}

// Rewind goes back to the first record that needs sending, and aborts those of an
// open transaction. The producer must have answered for all.
func (w *Window) Rewind() {
	for i, m := range w.marks {
		if m&stored != 0 {
			w.marks[i] &^= stored | away
			w.exit(false)
		}
	}
	w.read, w.failed, w.suspected = w.next, nil, nil
	maps.DeleteFunc(w.suspectIn, func(n int64, _ int32) bool { return n < w.next })
	for partition := range w.aheadIn {
		w.forgetAhead(partition, func(n int64) bool { return n < w.next })
	}
}

// Commit notes that the open transaction has committed.
func (w *Window) Commit() {
	for i, m := range w.marks {
		if m&stored != 0 {
			w.marks[i] = done
			w.done++
			w.Delivered++
			w.exit(true)
		}
	}
	w.advance()
}

// Skip gives up the records below end, and returns how many of them were waiting on the disk.
// Those that are away are counted once their fate is known.
func (w *Window) Skip(end int64) (skipped int64) {
	if end <= w.next {
		return 0
	}
	passed := w.marks[:min(end-w.next, int64(len(w.marks)))]
	skipped = end - w.next
	for _, m := range passed {
		switch {
		case m == done:
			w.done--
			skipped--
		case m == ahead:
			w.Delivered++
			skipped--
		case m&away != 0:
			w.skippedAway++
			skipped--
		}
	}
	w.marks, w.next = w.marks[len(passed):], end
	w.advance()
	return skipped
}

// Doubt notes that the records below end may be in Kafka. None may be away.
func (w *Window) Doubt(end int64) {
	for i, m := range w.marks {
		if m&^suspect == layout.Unsent && w.next+int64(i) < end {
			w.marks[i] |= inDoubt
			w.PossibleRepeats++
		}
	}
	w.PossibleRepeats += max(0, end-max(w.marked(), w.doubtBelow))
	w.doubtBelow = max(w.doubtBelow, end)
}
