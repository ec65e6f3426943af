package accumulator

import (
	"slices"
	"sync/atomic"

	"github.com/weir/weir/internal/core/planted"
)

// intake says whether records are accepted at all.
type intake struct {
	// refusing turns the fast path off, because that checks neither refusal nor a Waiter's
	// transaction. It is set while there is a refusal or a waiter from an earlier transaction.
	refusing    atomic.Bool
	transaction atomic.Uint64 // the number of the latest, from 1; written under the lock
	// The padding keeps those two, which every append reads, off the cache lines that others write.
	_ [cacheLine]byte

	refusal      error
	ended        error // refuses the calls of earlier transactions
	closed       bool
	refusalFor   func(failed Result) error // nil unless firstFailure is still to be recorded
	firstFailure Result

	// bound counts the waiters that belong to a transaction, and stale those of them
	// whose transaction is not the latest.
	bound, stale int
}

// Close refuses all further records with [ErrClosed], and wakes every [Waiter].
// The records already accepted go on as before.
func (a *Accumulator) Close() {
	a.lock(anyTime)
	defer a.unlock()
	a.refuse(ErrClosed)
	a.closed = true
}

// Refuse is [Accumulator.Close] with another error, until Accept.
// Records are thus accepted only inside a transaction.
func (a internals) Refuse(err error) {
	a.lock(anyTime)
	defer a.unlock()
	a.refuse(err)
}

func (a *Accumulator) refuse(err error) {
	if a.closed {
		return
	}
	a.refusal = err
	a.refusing.Store(true)
	a.forbidStarts()
	// Sealing takes each queue's lock, so it waits for any append that read refusing before it was set.
	for b := range a.unsettledBatches {
		b.queue.seal(b)
	}
	for l := range a.lines {
		a.wakeLine(l)
	}
}

// Accept opens a transaction. It ends Refuse, and starts FirstFailure afresh.
// Calls that began in an earlier one fail with the error ended. Once a record
// has failed, appends fail with what refusalFor makes of its result.
func (a internals) Accept(ended error, refusalFor func(failed Result) error) {
	a.lock(anyTime)
	defer a.unlock()
	a.refusalFor, a.firstFailure, a.ended = refusalFor, Result{}, ended
	if !a.closed {
		a.refusal = nil
	}
	// Refuse woke every waiter, but one that has yet to run must not hold up a line.
	var lines []*line
	if a.waiterCount > 0 {
		lines = slices.Collect(a.lines)
	}
	for _, l := range lines {
		for !l.waiters.Empty() {
			a.removeWaiter(l.waiters.Front())
		}
	}
	a.transaction.Add(1)
	a.stale = a.bound
	a.refusing.Store(a.refusal != nil || a.stale > 0 && !planted.Is(planted.WaiterTakesFastPath))
}

// Transaction returns the number of the latest transaction, or 0 if there has been none. It takes no lock.
func (a internals) Transaction() uint64 { return a.transaction.Load() }

// InTransaction adds that the call began in the latest transaction, if there has been one. No later one takes its record.
func (a internals) InTransaction(opts AppendOptions) AppendOptions {
	opts.transaction = a.transaction.Load()
	return opts
}

// Bind is for a call whose first append, without a Waiter, was refused. It ties the
// Waiter to the transaction in which that call began, until [Accumulator.EndWait].
// Without Bind, a waiter belongs to the transaction in which it first joins a line.
func (a internals) Bind(opts AppendOptions) {
	opts.Waiter.hasTried = true
	if opts.transaction != 0 {
		a.lock(anyTime)
		defer a.unlock()
		a.bind(opts.Waiter, opts.transaction)
	}
}

func (a *Accumulator) bind(w *Waiter, transaction uint64) {
	if w.transaction != 0 || transaction == 0 {
		return
	}
	w.transaction = transaction
	if a.bound++; a.isStale(w) {
		a.stale++
		a.refusing.Store(true)
	}
}

func (a *Accumulator) unbind(w *Waiter) {
	if w.transaction == 0 {
		return
	}
	if a.bound--; a.isStale(w) {
		a.stale--
		a.refusing.Store(a.refusal != nil || a.stale > 0)
	}
	w.transaction = 0
}

func (a *Accumulator) isStale(w *Waiter) bool { return w != nil && a.hasEnded(w.transaction) }

func (a *Accumulator) hasEnded(transaction uint64) bool {
	return transaction != 0 && transaction != a.transaction.Load()
}

// FirstFailure returns the result of the first record that has failed since Accept.
func (a internals) FirstFailure() (Result, bool) {
	a.lock(anyTime)
	defer a.unlock()
	return a.firstFailure, a.firstFailure.Err != nil
}

// noteFirstFailure comes before the results of b. It refuses records at once, since a caller
// that has such a result may append again before the driver has looked at FirstFailure.
func (a *Accumulator) noteFirstFailure(b *Batch) {
	if a.refusalFor == nil {
		return
	}
	for _, failed := range b.failures {
		if a.refusal == nil {
			a.refusal = a.refusalFor(failed)
			a.refusing.Store(true)
		}
		a.firstFailure, a.refusalFor = failed, nil
		return
	}
}
