package ledger

import "slices"

// suspects is how a [Window] finds the invalid records among several that failed together.
//
// They are sent again in order: one alone, and then one more at a time for each that gets through.
// So a record is set aside only if it fails by itself, and a few bad ones in a large batch cost few round trips.
//
// Later records of their partition may have been delivered meanwhile. Those are marked as ahead, and
// are sent again only if a suspect before them proves good. So invalid records alone repeat nothing.
type suspects struct {
	suspected   map[int32]int64   // the first suspect of each partition since the last rewind
	suspectIn   map[int64]int32   // the partition in which each suspect failed; Rewind removes those below next
	cleared     int               // how many have got through since a record last failed as invalid
	tookSuspect bool              // the last record that was taken is a suspect
	aheadIn     map[int32][]int64 // by partition, the records marked as ahead; Rewind removes those below next

	// These describe the records taken since the producer last had none, as only those can share
	// a batch: whether there is more than one, and whether any has a deadline of its own.
	several, mayExpire bool
}

// NoteDeadline notes that the record just taken has a deadline of its own.
func (w *Window) NoteDeadline() { w.mayExpire = true }

// BesideExpired reports whether a record in the producer may share its batch with one that has expired.
func (w *Window) BesideExpired() bool { return w.several && w.mayExpire }

// Suspect is [Window.Fail] for a record whose verdict is [Suspect]. Such a record
// was certainly not written.
func (w *Window) Suspect(n int64, partition int32) {
	if n < w.next {
		w.Fail(n, partition, false)
		return
	}
	w.unanswered--
	w.exit(false)
	w.marks[n-w.next] = w.marks[n-w.next]&^away | suspect
	w.suspected, w.cleared = withFailure(w.suspected, n, partition), 0
	if w.suspectIn == nil {
		w.suspectIn = make(map[int64]int32)
	}
	w.suspectIn[n] = partition
}

// trying reports whether suspects are in the producer. No other record may follow them there.
func (w *Window) trying() bool { return w.tookSuspect && w.unanswered > 0 }

func (w *Window) suspectsAllow() bool {
	if w.nextMark()&suspect != 0 {
		return w.unanswered <= w.cleared
	}
	return !w.trying()
}

// markAhead notes that a record was delivered before a suspect of its partition.
func (w *Window) markAhead(n int64, partition int32) {
	if w.aheadIn == nil {
		w.aheadIn = make(map[int32][]int64)
	}
	w.marks[n-w.next], w.aheadIn[partition] = ahead, append(w.aheadIn[partition], n)
}

// clear notes that a suspect is good, so that the records which got in ahead of it must follow it again.
// Those of other partitions must not, as newer ones may have been delivered behind them.
func (w *Window) clear(n int64) {
	partition := w.suspectIn[n]
	w.marks[n-w.next] &^= suspect
	w.cleared++
	for _, later := range w.aheadIn[partition] {
		if later > n && w.marks[later-w.next] == ahead {
			w.marks[later-w.next] = inDoubt
			w.PossibleRepeats++
		}
	}
	w.forgetAhead(partition, func(later int64) bool { return later > n })
}

// finishAhead counts as delivered the records that are ahead of no suspect any more. It runs
// once sending has ended. To send them again would put them behind newer records.
func (w *Window) finishAhead() {
	var open map[int32]int64
	for n, partition := range w.suspectIn {
		if n >= w.next && w.marks[n-w.next]&(suspect|away) == suspect {
			open = withFailure(open, n, partition)
		}
	}
	for partition, records := range w.aheadIn {
		for _, n := range records {
			if n >= w.next && w.marks[n-w.next] == ahead && !overtakes(open, n, partition) {
				w.Delivered++
				w.finish(n)
			}
		}
	}
}

func (w *Window) forgetAhead(partition int32, which func(n int64) bool) {
	if rest := slices.DeleteFunc(w.aheadIn[partition], which); len(rest) > 0 {
		w.aheadIn[partition] = rest
	} else {
		delete(w.aheadIn, partition)
	}
}
