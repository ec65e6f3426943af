package sim

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/dispatch"
	"github.com/weir/weir/internal/sim/model"
	"github.com/weir/weir/txn"
)

// Transactions puts all traffic into transactions, one after another. One begins
// when a record is due, and records that come due while it ends wait for the next.
// Failed work is not done again.
type Transactions struct {
	// Length is how long each takes records before it is committed. With 0 there are none.
	Length time.Duration
	// AbortEvery has every nth aborted instead.
	AbortEvery int
	// Group, if not empty, is a consumer group whose offset each adds.
	Group string
	// Patience ends the context of each call's first attempt; 0 never does.
	Patience time.Duration
}

// A Transaction is what became of one.
type Transaction struct {
	Fate Fate
	// Records counts those that it accepted, and Visible those that a read_committed
	// consumer finds once every fault is healed.
	Records, Visible int
	// Steps has its calls in order. Of one that is repeated, it has the first two attempts and the last.
	Steps []TransactionStep
}

// A Fate is how a transaction ended, as far as the program was told.
type Fate string

// The fates.
const (
	FateCommitted Fate = "committed"
	FateAborted   Fate = "aborted" // or it could not begin
	FateUnknown   Fate = "unknown" // the commit's outcome was never learned
)

// A TransactionStep is one call of a [Transaction].
type TransactionStep struct {
	// Call is "begin", "add-offsets", "commit" or "abort".
	Call string
	// At is when it was made, and Done when it returned Err.
	At, Done time.Duration
	Err      error
}

var callNames = [...]string{
	dispatch.CallBegin: "begin", dispatch.CallAddOffsets: "add-offsets", dispatch.CallCommit: "commit", dispatch.CallAbort: "abort",
}

// maxTransactions keeps a run short of the last epoch, which the model leaves out.
const maxTransactions = 5000

func (s *Scenario) validateTransactions() error {
	t := &s.Transactions
	switch version := s.Cluster.produceVersion(); {
	case *t == Transactions{}:
		return nil
	case t.Length == 0:
		return in("length", errors.New("it is missing: say for how long each transaction takes records"))
	case version < model.VerifiesFrom:
		return fmt.Errorf("they are modelled from Kafka 3.7 on: raise cluster.produce-version from %d to %d or more", version, model.VerifiesFrom)
	}
	return cmp.Or(
		within("length", t.Length, 0, maxTime), within("abort-every", t.AbortEvery, 0, maxTransactions),
		within("patience", t.Patience, 0, maxTime), within("group", len(t.Group), 0, 1<<15-1),
	)
}

// An owner is the goroutine that makes a transaction's calls, as Transact does.
type owner struct {
	Transactions
	run       *run
	lastFault time.Duration

	active  bool     // a transaction is under way
	open    bool     // it takes records
	closing bool     // it is due to commit, once no stream waits for memory
	blocked int      // streams that do
	waiting []func() // streams that have a record for the next
	stopped error    // why there will be no further transaction
}

// admits reports whether a stream may offer a record now. If not, resume runs when it may.
func (o *owner) admits(resume func()) bool {
	if o.Length == 0 || o.open || o.stopped != nil {
		return true
	}
	if o.waiting = append(o.waiting, resume); !o.active {
		o.begin()
	}
	return false
}

func (o *owner) release() {
	waiting := o.waiting
	o.waiting = nil
	for _, resume := range waiting {
		resume()
	}
}

func (o *owner) current() *Transaction {
	all := o.run.report.Transactions
	return &all[len(all)-1]
}

func (o *owner) begin() {
	report, p := o.run.report, o.run.producer
	o.active, report.Transactions = true, append(report.Transactions, Transaction{Fate: FateAborted})
	o.call(dispatch.CallBegin, func(err error) {
		if err != nil {
			o.finish(err)
			return
		}
		o.open = true
		o.run.check.begun()
		p.DoAt(p.Now()+o.Length, o.close)
		o.release()
	})
}

func (o *owner) close() {
	if o.open = false; o.AbortEvery > 0 && len(o.run.report.Transactions)%o.AbortEvery == 0 {
		o.abort()
		return
	}
	o.closing = true
	o.addBlocked(0)
}

// addBlocked counts streams that start or cease to wait for memory.
func (o *owner) addBlocked(n int) {
	if o.blocked += n; o.closing && o.blocked == 0 {
		o.closing = false
		o.run.producer.DoAt(o.run.clock.Now(), o.addOffsets)
	}
}

func (o *owner) addOffsets() {
	if o.Group == "" {
		o.commit()
		return
	}
	o.call(dispatch.CallAddOffsets, func(error) { o.commit() }) // the commit has the last word
}

func (o *owner) commit() {
	o.call(dispatch.CallCommit, func(err error) {
		failure, _ := errors.AsType[*txn.Error](err)
		switch {
		case err == nil:
			o.current().Fate = FateCommitted
			o.run.check.concluded()
		case failure == nil:
		case failure.OutcomeUnknown:
			o.current().Fate = FateUnknown
		case failure.Recovery != txn.Close:
			o.abort()
			return
		}
		o.finish(err)
	})
}

func (o *owner) abort() {
	o.call(dispatch.CallAbort, func(err error) {
		if failure, ok := errors.AsType[*txn.Error](err); err == nil {
			o.run.check.concluded()
		} else if ok && failure.Recovery == txn.Retry {
			err = nil // it goes on, and the next begin waits for it
		}
		o.finish(err)
	})
}

func (o *owner) finish(err error) {
	o.active, o.stopped = false, err
	o.release()
}

// call makes a call. It repeats a begin, and a commit whose outcome is unknown,
// until the faults have long stood still.
func (o *owner) call(kind dispatch.CallKind, then func(error)) {
	const leastAttempts, longAfter, keptAttempts = 10, 10 * time.Minute, 3
	var attempt func(n int, patience time.Duration)
	attempt = func(n int, patience time.Duration) {
		r, c := o.run, &dispatch.Call{Kind: kind}
		if kind == dispatch.CallAddOffsets {
			c.Group, c.Offsets = txn.Group{ID: o.Group}, []txn.Offset{{Topic: "input", Offset: int64(len(r.report.Transactions))}}
		}
		step := TransactionStep{Call: callNames[kind], At: r.clock.Now()}
		r.check.calling(step.Call)
		r.producer.Call(c, patience, func(err error) {
			r.check.returned(err)
			t := o.current()
			if step.Done, step.Err = r.clock.Now(), err; n > keptAttempts {
				t.Steps = t.Steps[:len(t.Steps)-1]
			}
			t.Steps = append(t.Steps, step)
			failure, _ := errors.AsType[*txn.Error](err)
			again := failure != nil && failure.Recovery == txn.Retry && (kind == dispatch.CallBegin || failure.OutcomeUnknown)
			if again && (n < leastAttempts || step.At < o.lastFault+longAfter) {
				attempt(n+1, 0)
			} else {
				then(err)
			}
		})
	}
	attempt(1, o.Patience)
}
