package ledger

import (
	"cmp"
	"slices"
	"time"
)

// With transactions each topic needs a producer of its own, and only so many may be open. While
// there are more topics than that, they take turns. Until then nobody is asked to close.

const (
	// TurnTime is how long a producer stays open at least, which bounds the rate of new connections.
	TurnTime = time.Second
	// stallTime is how long a producer that gets no answer may keep another topic waiting.
	stallTime = 3 * time.Second
)

// A Claim is a topic that has a producer, or has records to send and wants one.
type Claim struct {
	Open bool
	Age  time.Duration // for how long it has had the producer, or has wanted one
	// Failures counts those in a row that the topic had when it asked for the producer, and is 0 after a commit.
	Failures int

	Silent  time.Duration // for how long the producer has waited for an answer
	Idle    bool          // it has nothing to do for now
	Served  bool          // it has been idle, or has ended a transaction with records
	Closing bool

	Order Order // is set by [TakeTurns]
}

// An Order is what to do about a [Claim].
type Order uint8

// The orders.
const (
	Keep      Order = iota // change nothing
	Open                   // open a producer for the topic
	Close                  // close its producer once the open transaction has ended
	Interrupt              // cancel its producer's calls, and close it at once
)

// TakeTurns gives each claim its order, so that no more than most producers are open, and reports
// whether a topic is left waiting. The topic that has waited longest is served first.
//
// Topics that have failed get at most half of the producers, so the others never queue behind
// them. In return their stallTime doubles with each failure, or a slow topic might never commit.
func TakeTurns(claims []*Claim, most int) (someWait bool) {
	claims = slices.Clone(claims)
	slices.SortStableFunc(claims, func(a, b *Claim) int { return cmp.Compare(b.Age, a.Age) })
	var open, failing int
	count := func(c *Claim) { open, failing = open+1, failing+min(c.Failures, 1) }
	for _, c := range claims {
		if c.Open {
			count(c)
		}
	}
	holders := slices.DeleteFunc(slices.Clone(claims), func(c *Claim) bool { return c.rank() == 0 })
	slices.SortStableFunc(holders, func(a, b *Claim) int { return cmp.Compare(b.rank(), a.rank()) })
	for _, c := range claims {
		if c.Open {
			continue
		}
		overHalf := c.Failures > 0 && failing >= max(most/2, 1)
		if open < most && !overHalf {
			c.Order = Open
			count(c)
			continue
		}
		someWait = true
		i := slices.IndexFunc(holders, func(h *Claim) bool { return h.Order == Keep && (h.Failures > 0 || !overHalf) })
		switch {
		case i < 0:
		case holders[i].stalled():
			holders[i].Order = Interrupt
		default:
			holders[i].Order = Close
		}
	}
	return someWait
}

func (c *Claim) stalled() bool { return !c.Idle && c.Silent >= stallTime<<min(c.Failures, 4) }

// rank says which producer to close first for a waiting topic: a stalled one, then an idle one,
// then one that is closing anyway, and then a busy one. It is 0 for one that is to stay open.
func (c *Claim) rank() int {
	switch {
	case !c.Open:
		return 0
	case c.stalled():
		return 4
	case c.Age < TurnTime || !c.Served:
		return 0
	case c.Idle:
		return 3
	case c.Silent >= TurnTime:
		return 0
	case c.Closing:
		return 2
	}
	return 1
}
