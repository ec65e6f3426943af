package ledger

// A stamp says when the records before end were appended.
type stamp struct{ end, time int64 }

// Stamp notes the time, in milliseconds, of a block whose records are those before
// end. Blocks within 100 ms of each other share a stamp, which keeps the list short.
func (w *Window) Stamp(end, time int64) {
	const precision = 100
	w.Oldest()
	switch last := len(w.stamps) - 1; {
	case last >= 0 && end <= w.stamps[last].end:
	case last >= 0 && time-w.stamps[last].time < precision:
		w.stamps[last].end = end
	default:
		w.stamps = append(w.stamps, stamp{end, time})
	}
}

// Oldest returns when the first record that is still needed was appended, if a stamp tells.
func (w *Window) Oldest() (time int64, known bool) {
	for len(w.stamps) > 0 && w.stamps[0].end <= w.next {
		w.stamps = w.stamps[1:]
	}
	if len(w.stamps) == 0 {
		return 0, false
	}
	return w.stamps[0].time, true
}
