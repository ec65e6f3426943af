package ledger

import "time"

// A flow bounds the bytes that one topic has in memory, as TCP's slow start does. The
// bound starts low and grows with each record that is delivered or set aside, so a topic
// that is stuck from the start takes little of the producer's buffer from the others.
type flow struct {
	records, bytes int64 // taken, and not yet done or failed
	allowed, most  int64 // the bound on bytes now, and the most that it may grow to
	// While it is paused, nothing more is sent until bytes is down to resumeAt.
	paused   bool
	resumeAt int64
	probing  bool
}

const (
	firstAllowance = 256 << 10
	recordOverhead = 16 // about what the producer needs beside a record's contents
)

func newFlow(most int64) flow { return flow{allowed: min(firstAllowance, most), most: most} }

func (f *flow) enter(size int) {
	f.records++
	f.bytes += int64(size) + recordOverhead
	if f.bytes >= f.allowed {
		f.Pause()
	}
}

// exit notes that a record has left memory. It assumes the mean size, so that no
// size need be kept for each record.
func (f *flow) exit(gotThrough bool) {
	size := f.bytes / f.records
	f.records, f.bytes = f.records-1, f.bytes-size
	if gotThrough {
		if f.probing {
			size = firstAllowance
		}
		f.allowed, f.probing = min(f.allowed+size, f.most), false
	}
	f.paused = f.paused && f.bytes > f.resumeAt
}

// Pause stops sending until a quarter of what is in memory has left. It reports false if nothing is there.
func (f *flow) Pause() bool {
	f.paused, f.resumeAt = f.records > 0, f.bytes/4*3
	return f.paused
}

// Probe allows only one record at a time, until one gets through. If several were in flight when a
// broker stopped refusing the topic, a later one could be written after an earlier one had failed.
func (f *flow) Probe() { f.allowed, f.probing = 1, true }

// Limit sets the most that may ever be allowed.
func (f *flow) Limit(most int64) { f.allowed, f.most = min(f.allowed, most), most }

// Halve allows half as much as before, and at least one record.
func (f *flow) Halve() { f.allowed = max(f.allowed/2, 1) }

// Backoff returns the wait after the nth failure in a row.
func Backoff(n int) time.Duration { return min(50*time.Millisecond<<min(n, 10), 10*time.Second) }
