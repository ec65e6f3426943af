package ledger

import (
	"slices"
	"testing"

	"github.com/weir/weir/spool/internal/layout"
)

// newWindow returns a window, and a function that takes the records which must be its next.
func newWindow(t *testing.T) (*Window, func(...int64)) {
	t.Helper()
	w := NewWindow(layout.Cursor{}, Limits{Records: 100, Bytes: 1 << 20})
	return w, func(want ...int64) {
		t.Helper()
		for _, n := range want {
			for w.PassOver() {
			}
			if w.Read() != n {
				t.Fatalf("record %d is next, want %d", w.Read(), n)
			}
			w.Take(1)
		}
	}
}

// Repeating the record that was ahead would put it behind a newer one of its partition.
func TestAGoodSuspectRepeatsNothingInAnotherPartition(t *testing.T) {
	w, take := newWindow(t)
	take(0, 1, 2)
	w.Suspect(0, 0)
	w.Fail(1, 1, false)
	w.Acknowledge(2, 0)
	w.Rewind()

	take(0)
	w.Refuse()
	w.SetAside(0, Rejected)
	take(1, 3)
	w.Suspect(1, 1)
	w.Acknowledge(3, 0)
	w.Rewind()

	take(1)
	w.Acknowledge(1, 1)
	if w.Next() != 4 || w.PossibleRepeats != 0 {
		t.Errorf("record %d is still needed, with %d possible repeats", w.Next(), w.PossibleRepeats)
	}
}

func TestTheNextWindowRepeatsOnlyWhatIsAheadOfASuspect(t *testing.T) {
	w, take := newWindow(t)
	take(0, 1, 2, 3, 4, 5)
	w.Fail(0, 2, false)
	w.Suspect(1, 0)
	w.Suspect(2, 1)
	w.Acknowledge(3, 0)
	w.Acknowledge(4, 1)
	w.Acknowledge(5, 3)
	w.Rewind()

	take(0)
	w.Fail(0, 2, false)
	take(1)
	w.Refuse()
	w.SetAside(1, Rejected)
	got, want := w.LastCursor().Marks.Unpack(6), []layout.Mark{layout.Unsent, done, layout.Unsent, done, inDoubt, done}
	if !slices.Equal(got, want) {
		t.Errorf("got the marks %v, want %v", got, want)
	}
}
