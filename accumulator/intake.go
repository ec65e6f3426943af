package accumulator

import "sync/atomic"

// intake says whether records are accepted at all.
type intake struct {
	refusing atomic.Bool     // whether refusal is set, for appends without the lock
	_        [cacheLine]byte // they must not feel writes to the rest

	refusal      error
	closed       bool
	watching     bool // for the first failure
	firstFailure Result
}

// Close refuses all further records with [ErrClosed], and wakes every [Waiter].
// The records already accepted go on as before.
func (a *Accumulator) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refuse(ErrClosed)
	a.closed = true
}

// Refuse is [Accumulator.Close] with another error, until Accept.
// The two draw the bounds of a transaction.
func (a internals) Refuse(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refuse(err)
}

func (a *Accumulator) refuse(err error) {
	if a.closed {
		return
	}
	a.refusal = err
	a.refusing.Store(true)
	// Sealing waits out every append that missed the flag.
	for b := a.unsettled.Front(); b != nil; b = b.inUnsettled.Next() {
		b.queue.seal(b)
	}
	for _, d := range a.inOrder {
		d.wakeAll()
	}
}

// Accept ends Refuse, and starts FirstFailure afresh.
func (a internals) Accept() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.watching, a.firstFailure = true, Result{}
	if !a.closed {
		a.refusal = nil
		a.refusing.Store(false)
	}
}

// FirstFailure returns the result of the first record that has failed since Accept.
func (a internals) FirstFailure() (Result, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.firstFailure, a.firstFailure.Err != nil
}

func (a *Accumulator) noteFirstFailure(b *Batch) {
	if a.watching {
		a.watching = false
		for _, a.firstFailure = range b.failures {
			break
		}
	}
}
