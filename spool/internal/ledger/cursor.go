package ledger

import (
	"slices"

	"github.com/weir/weir/spool/internal/layout"
)

// WantsLease reports whether a cursor should be saved at once, as the records below end will soon need a new lease.
func (w *Window) WantsLease(end int64) bool {
	return !w.limits.Transactional && w.read >= w.renewFrom && w.lease < min(end, w.next+w.limits.Records)
}

// Cursor returns what to save while sending goes on. Its SentBelow is the next lease, which
// follows the recent rate so that a crash casts doubt on few more records than were sent.
func (w *Window) Cursor() layout.Cursor {
	if w.limits.Transactional {
		return layout.Cursor{Next: w.next, SentBelow: w.sentBelow()}
	}
	const least = 1024
	lease := min(w.read+max(least, 8*(w.read-w.leasedAt)), w.next+w.limits.Records)
	w.leasedAt = w.read
	return layout.Cursor{Next: w.next, SentBelow: max(lease, w.lease, w.sentBelow())}
}

// sentBelow returns a number from which on no record can be in Kafka. Records that were
// only sent in a transaction do not count, because the committed position tells of those.
func (w *Window) sentBelow() int64 {
	n := len(w.marks)
	for n > 0 && w.limits.Transactional && w.marks[n-1]&inDoubt == 0 {
		n--
	}
	return max(w.next+int64(n), w.doubtBelow)
}

// Saved notes that a cursor from [Window.Cursor] is on disk.
func (w *Window) Saved(c layout.Cursor) {
	w.lease = min(c.SentBelow, c.Next+w.limits.Records)
	w.renewFrom = w.leasedAt + (w.lease-w.leasedAt)/4
}

// LastCursor returns what to save once sending has ended. It is exact, so that the
// next window repeats no record that was delivered, and doubts none that was not written.
func (w *Window) LastCursor() layout.Cursor {
	w.finishAhead()
	c, marks := layout.Cursor{Next: w.next, SentBelow: w.doubtBelow}, slices.Clone(w.marks)
	for i, m := range marks {
		marks[i] &= done | inDoubt
		if m == ahead {
			marks[i] = inDoubt
		}
		// If there is no room for the marks, SentBelow must cover those that were delivered too.
		if marks[i] == inDoubt || marks[i] == done && !w.limits.Transactional {
			c.SentBelow = max(c.SentBelow, w.next+int64(i)+1)
		}
	}
	if len(marks) > 0 && (c.SentBelow > c.Next || w.done > 0) {
		c.Marks = layout.Pack(marks)
	}
	return c
}
