package spool

import (
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/spool/internal/layout"
	"github.com/weir/weir/spool/internal/ledger"
)

// An asideBlock collects records of one topic that are to be set aside for one
// reason. The spool's lock guards it. Once it is no longer its topic's filling,
// nothing is added, and a checkpoint writes it unlocked.
type asideBlock struct {
	layout.Builder
	topic        *topic
	numbers      []int64
	verdict      ledger.Verdict
	reason       string
	failure      error
	maybeWritten bool
}

// refuse copies record n, which the window has taken, into a block that the next
// checkpoint sets aside. The caller holds mu.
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

// agreeing makes the text of a [weir.DeliveryError] agree with the spool's flag. The producer knows only its own try,
// and the spool also knows of earlier ones, and that a transaction was aborted. The stored text stays the producer's.
func agreeing(text string, maybeWritten bool) string {
	if maybeWritten {
		return strings.Replace(text, " The records were not written (", " The records may have been written before this try (", 1)
	}
	return strings.Replace(text, " The records may have been written (", " The records were not committed (", 1)
}

// waitsForAside bounds the memory of the records that wait to be set aside. Once those of all topics fill
// a segment, a topic that has any must read no further; the other topics go on. The caller holds mu.
func (s *Spool) waitsForAside(t *topic) bool {
	return t.window.Leaving() > 0 && s.leavingBytes >= s.budget().SegmentSize()
}

// setAside writes the oldest of the waiting blocks to the log of what was set aside, and reports
// whether more wait. It stops at a segment's worth, so that in a full spool the checkpoint frees
// their space in their own logs before more is needed. The caller holds checkpointMu.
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
	last, records := map[string]*asideBlock{}, map[string]int{} // by topic
	s.mu.Lock()
	for _, b := range s.leaving[:done] {
		for _, n := range b.numbers {
			b.topic.window.SetAside(n, b.verdict)
		}
		s.leavingBytes -= int64(b.Size())
		last[b.topic.name] = b
		records[b.topic.name] += len(b.numbers)
	}
	s.leaving = slices.Delete(s.leaving, 0, done)
	more = len(s.leaving) > 0
	s.noteChange()
	s.mu.Unlock()
	for topic, b := range last {
		s.log.Warn("The spool has set records aside", "topic", topic, "records", records[topic], "error", agreeing(b.reason, b.maybeWritten))
	}
	return more, err
}
