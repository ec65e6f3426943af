package stress

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/core/transaction"
	"github.com/weir/weir/txn"
)

// One goroutine begins and ends transactions, and the callers take no notice of that.
func TestStormOfTransactionsCommitsAllOrNothing(t *testing.T) {
	var (
		total              totals
		committed, aborted int
	)
	eachSeed(t, rounds(16), chosenClock(), func(t *testing.T, seed uint64) {
		t.Helper()
		r := newRound(t, seed, chosenClock(), transactional)
		total.add(r.run())
		committed, aborted = committed+r.history.visible, aborted+r.history.takenBack
	})
	t.Logf("%+v; %d records committed, %d stored and aborted", total, committed, aborted)
	if total.rounds >= 16 && min(committed, aborted) == 0 {
		t.Error("the storm was too mild or too wild to show anything")
	}
}

// inTransactions replaces the settings that transactions refuse.
func inTransactions(random *rand.Rand, cfg weir.Config) weir.Config {
	choose(random, &cfg, [][]string{
		{"transactional.id", "storm"},
		{"transaction.timeout.ms", "60", "60000", "60000"},
		{"acks", "all"},
		{"topics[payments].acks", "all"},
		{"topics[pay*].buffer.overflow", "block", "fail"},
		{"topics[orders].buffer.overflow", "block"},
	})
	return cfg
}

func (r *round) ofTransaction(err error) bool {
	return r.history != nil && (errors.Is(err, weir.ErrTransactionState) || errors.As(err, new(*weir.TransactionError)))
}

var errChangedMind = errors.New("the owner wants an abort")

// ownTransactions runs one after another, until ctx ends or the producer is finished.
func (r *round) ownTransactions(ctx context.Context) {
	owner := caller{round: r, random: r.random(ownerStream)}
	work := func(context.Context) error {
		time.Sleep(time.Duration(pick(owner.random, 0, 1, 3, 3, 10, 10, 30)) * time.Millisecond)
		return pick(owner.random, nil, nil, nil, errChangedMind)
	}
	for ctx.Err() == nil && !r.history.isFinished() {
		limited, cancel := context.WithTimeout(context.Background(), time.Duration(pick(owner.random, 3, 10, 30, 1000))*time.Millisecond)
		var err error
		if owner.random.IntN(2) == 0 {
			err = r.producer.Transact(limited, work)
		} else if err = r.producer.BeginTransaction(limited); err == nil {
			if err = work(limited); err == nil {
				err = r.producer.CommitTransaction(limited)
			}
		}
		cancel()
		r.expect("a transaction", owner.conclude(err), is(errChangedMind), r.ofTransaction)
		time.Sleep(time.Duration(pick(owner.random, 0, 0, 0, 1)) * time.Millisecond)
	}
}

// conclude does what the error of a transaction asks for until that has ended, and notes how.
// It returns nil if it committed.
func (c *caller) conclude(err error) error {
	first, inDoubt := err, false
	for start := time.Now(); err != nil; time.Sleep(time.Millisecond) {
		failure, failed := errors.AsType[*weir.TransactionError](err)
		if failed {
			inDoubt = failure.OutcomeUnknown
		}
		switch {
		case failed && failure.Recovery == txn.Close:
			// A late request, or the coordinator's timeout, can fence a producer that has no rival.
			c.expect("the last transaction", err, c.closed, is(weir.ErrFenced))
			c.history.finish(inDoubt)
			return first
		case time.Since(start) > time.Minute:
			c.t.Errorf("a transaction does not end: %v", err)
			c.history.finish(true)
			return first
		case inDoubt:
			err = c.producer.CommitTransaction(c.t.Context())
		default:
			if err = c.producer.AbortTransaction(c.t.Context()); err == nil || transaction.HadEnded(err) {
				c.history.end(aborted)
				return first
			}
		}
	}
	c.history.end(committed)
	return nil
}

// interfere makes a transaction's call beside those of its owner.
func (c *caller) interfere(ctx context.Context) {
	if c.takesRisk() {
		c.expect("AbortTransaction", c.producer.AbortTransaction(ctx), c.ofTransaction)
		return
	}
	c.expect("AddOffsets", c.producer.AddOffsets(ctx, weir.Group{ID: "readers"}, weir.Offset{Topic: topics[0], Offset: c.calls.Load()}), c.ofTransaction)
}
