package main

import (
	"sync/atomic"
	"time"
)

// A tally observes the outcome of every record of a trial.
type tally struct {
	// The padding keeps completions off the cache lines that senders read.
	_         [128]byte
	completed atomic.Int64
	_         [128]byte

	failure atomic.Pointer[error] // the first

	// times is nil unless records are timed. Entry i holds when record i was
	// meant to leave, as time since epoch, and then how long it took.
	times []time.Duration
	epoch time.Time
}

func (t *tally) timed() bool { return t.times != nil }

// done takes the outcome of record i. The number matters only if records are timed.
func (t *tally) done(i int, err error) {
	if t.timed() {
		t.times[i] = time.Since(t.epoch) - t.times[i]
	}
	t.doneMany(1, err)
}

// doneMany takes the shared outcome of n records that are not timed.
func (t *tally) doneMany(n int, err error) {
	if err != nil {
		first := err // only a failure may cost an allocation
		t.failure.CompareAndSwap(nil, &first)
	}
	t.completed.Add(int64(n))
}

// await returns when n records are complete, or one has failed. It polls, so
// that a completion costs a client no more than an addition.
func (t *tally) await(n int64) error {
	for {
		reached := t.completed.Load() >= n
		if err := t.failure.Load(); err != nil {
			return *err
		}
		if reached {
			return nil
		}
		time.Sleep(200 * time.Microsecond)
	}
}
