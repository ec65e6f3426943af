package stress

import (
	"bytes"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/weirtest"
)

// An outcome is what the owner of a transaction was told.
type outcome string

const (
	aborted   outcome = "aborted"
	committed outcome = "committed"
	unknown   outcome = "unknown"
)

// A history holds which transactions each record may belong to, and how those ended.
// Without transactions it is nil, and notes nothing.
type history struct {
	clock              clock
	visible, takenBack int // records, as counted by check

	mu       sync.Mutex
	outcomes []outcome   // of the transactions that have ended, so their count numbers the present one
	endedAt  []time.Time // of the same
	finished bool        // the producer can begin no other
	records  map[string]membership
	failed   map[string]bool
}

// A membership is a range of transactions. It is wider than one only for a call that raced with the end of one.
type membership struct {
	first, last int
	began       time.Time
	accepted    bool // it is false also where the caller cannot know
}

func newHistory(clock clock) *history {
	return &history{clock: clock, records: map[string]membership{}, failed: map[string]bool{}}
}

// nameOf returns the number that starts a record's value.
func nameOf(value []byte) string {
	name, _, _ := bytes.Cut(value, []byte("."))
	return string(name)
}

func (h *history) locked(do func()) {
	if h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		do()
	}
}

func (h *history) beginCall() (call membership) {
	h.locked(func() { call = membership{first: len(h.outcomes), began: time.Now()} })
	return call
}

// note follows the call that offered a record.
func (h *history) note(call membership, value []byte, accepted bool) {
	h.locked(func() {
		call.last, call.accepted = len(h.outcomes), accepted
		// A virtual clock moves only once the call has blocked, and by then it has its transaction.
		for h.clock == inVirtualTime && call.last > call.first && h.endedAt[call.last-1].After(call.began) {
			call.last--
		}
		h.records[nameOf(value)] = call
	})
}

func (h *history) noteFailure(value []byte) { h.locked(func() { h.failed[nameOf(value)] = true }) }

func (h *history) end(o outcome) {
	h.locked(func() { h.outcomes, h.endedAt = append(h.outcomes, o), append(h.endedAt, time.Now()) })
}

func (h *history) finish(inDoubt bool) {
	if inDoubt {
		h.end(unknown)
	}
	h.locked(func() { h.finished = true })
}

func (h *history) isFinished() (finished bool) {
	h.locked(func() { finished = h.finished })
	return finished
}

// check holds the history against what a read_committed consumer gets. Verify has found any record that is stored twice.
func (h *history) check(t *testing.T, cluster *weirtest.Cluster) {
	t.Helper()
	visible := map[string]bool{}
	for _, topic := range topics {
		for _, r := range cluster.Committed(topic) {
			visible[nameOf(r.Value)] = true
		}
		h.takenBack += len(cluster.Records(topic))
	}
	h.visible, h.takenBack = len(visible), h.takenBack-len(visible)

	outcomes := append(slices.Clone(h.outcomes), aborted) // nobody has committed the present one
	if doubted := slices.Index(outcomes, unknown); doubted >= 0 {
		// One visible record of its own shows that it committed, and one that is missing that it did not.
		for name, m := range h.records {
			switch {
			case m.first != doubted || m.last != doubted:
			case visible[name]:
				outcomes[doubted] = committed
			case m.accepted:
				outcomes[doubted] = aborted
			}
		}
	}
	for name, m := range h.records {
		possible := outcomes[m.first : m.last+1]
		mayCommit := slices.ContainsFunc(possible, func(o outcome) bool { return o != aborted })
		mustCommit := !slices.ContainsFunc(possible, func(o outcome) bool { return o != committed })
		if visible[name] && (!mayCommit || h.failed[name]) || !visible[name] && m.accepted && mustCommit {
			t.Errorf("record %s is of the transactions %d to %d, which are %v; failed: %v, visible: %v", name, m.first, m.last, possible, h.failed[name], visible[name])
			return
		}
	}
}
