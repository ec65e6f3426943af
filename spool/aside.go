package spool

import (
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/spool/internal/layout"
	"github.com/weir/weir/spool/internal/ledger"
)

// An asideBlock collects records of one topic that are to be set aside for one reason.
type asideBlock struct {
	layout.Builder
	topic        *topic
	numbers      []int64
	verdict      ledger.Verdict
	reason       string
	failure      error
	maybeWritten bool
}

// refuse copies a record that was taken, for the keeper to set aside. The caller holds mu.
func (s *Spool) refuse(t *topic, n int64, r *weir.Record, verdict ledger.Verdict, failure error, maybeWritten bool) {
	now := time.Now().UnixMilli()
	maybeWritten = maybeWritten || t.window.InDoubt(n)
	b := t.filling
	//nolint:errorlint // the records of a batch share one error, whose text is then made only once
	if b == nil || b.failure != failure && b.reason != failure.Error() || b.maybeWritten != maybeWritten ||
		int64(b.Size())+layout.MaxRecordSize(r) > s.budget().BlockSize() {
		b = &asideBlock{topic: t, verdict: verdict, reason: failure.Error(), failure: failure, maybeWritten: maybeWritten}
		note := layout.Note{Cause: layout.Rejected, Error: b.reason, MaybeWritten: maybeWritten}
		if verdict == ledger.Expired {
			note.Cause = layout.Expired
		}
		b.Begin(t.name, note.Encode(), now)
		t.filling, s.leaving = b, append(s.leaving, b)
		s.leavingBytes += int64(b.Size())
	}
	r.Deadline = time.Time{} // so that it can be sent again
	before := b.Size()
	b.Add(r, now)
	s.leavingBytes += int64(b.Size() - before)
	b.numbers = append(b.numbers, n)
	t.window.Refuse()
	s.wakeKeeper.send()
}

// waitsForAside reports whether a topic must read no further, as it has records to be set aside, and
// so many of all topics wait in memory for that. It holds up no other. The caller holds mu.
func (s *Spool) waitsForAside(t *topic) bool {
	return t.window.Leaving() > 0 && s.leavingBytes >= s.budget().SegmentSize()
}

// setAside writes up to a segment's worth of the records that wait for that, oldest first. So in
// a full spool, the space that they took in their log is freed before more is needed.
func (s *Spool) setAside() (more bool, err error) {
	var (
		builders []*layout.Builder
		size     int64
	)
	s.mu.Lock()
	for _, b := range s.leaving {
		if size >= s.budget().SegmentSize() {
			break
		}
		if b.topic.filling == b {
			b.topic.filling = nil
		}
		builders, size = append(builders, &b.Builder), size+int64(b.Size())
	}
	s.mu.Unlock()
	if len(builders) == 0 {
		return false, nil
	}

	done, err := s.store.SetAside(builders...)
	reasons := map[string]string{} // by topic
	s.mu.Lock()
	for _, b := range s.leaving[:done] {
		for _, n := range b.numbers {
			b.topic.window.SetAside(n, b.verdict)
		}
		s.leavingBytes -= int64(b.Size())
		reasons[b.topic.name] = b.reason
	}
	s.leaving = slices.Delete(s.leaving, 0, done)
	more = len(s.leaving) > 0
	s.noteChange()
	s.mu.Unlock()
	for topic, reason := range reasons {
		s.log.Warn("The spool has set records aside", "topic", topic, "error", reason)
	}
	return more, err
}
