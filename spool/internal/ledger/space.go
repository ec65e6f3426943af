// Package ledger makes a spool's decisions: what to admit, send, send again, set aside and
// delete, and where to go on after a crash. It does no I/O, reads no clock and never waits.
package ledger

import "github.com/weir/weir/internal/core/planted"

// MinBytes is the smallest budget in which the files can be kept apart.
const MinBytes = 16 << 10

// A Budget is the most bytes that a spool's files may take. The sizes of its files follow from it.
type Budget int64

// SegmentSize is the size at which a segment takes no more blocks. Space is freed by whole segments.
func (b Budget) SegmentSize() int64 { return min(int64(b)/64, 8<<20) }

// BlockSize is the largest size of a block with several records.
func (b Budget) BlockSize() int64 { return min(b.SegmentSize(), 256<<10) }

// ReserveSize is the space that is held back on the disk, so that a block can be set aside when that is full.
func (b Budget) ReserveSize() int64 { return min(int64(b)/32, 320<<10) }

// SyncAfter is how much may be appended before a sync is due, whatever the time.
// Only what is synced can be sent, so this keeps a fast caller from filling the spool.
func (b Budget) SyncAfter() int64 { return min(int64(b)/8, 32<<20) }

// MaxRecord is the size of the largest record for which room can always be made.
func (b Budget) MaxRecord() int64 { return int64(b) / 2 }

// AsideShare is how much of what was set aside is kept even if an append must wait for that.
func (b Budget) AsideShare() int64 { return int64(b) / 4 }

// Ceiling returns the size up to which the files may grow to set records aside, given their size at Open.
// It is the budget, unless MaxBytes has been lowered below that size: such a directory must still drain.
func (b Budget) Ceiling(used int64) int64 {
	if used > int64(b) {
		return used + used/16
	}
	return int64(b)
}

// Admits reports whether a topic whose log has held bytes may append more, while
// all files together have used.
//
// A sixteenth of the budget is left for setting records aside, which must come before
// they can be deleted. And a topic may hold only 15 times what it leaves free, so that
// however many topics are stuck, there is room for one that holds little.
func (b Budget) Admits(used, held, more int64) bool {
	left := int64(b) - int64(b)/16 - used - more
	return left >= 0 && (held == 0 || (held+more)/15 <= left) || planted.Is(planted.MaxBytesIgnored)
}
