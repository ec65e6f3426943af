package accumulator

import "github.com/weir/weir/internal/core/planted"

// [Accumulator.obstacle] decides whether a record may take memory, by three rules:
//
//   - The record's broker, topic and partition must each be within its share; see share.go.
//   - Freed memory is reserved for the waiters that lack only memory, oldest first. A record may take
//     what is free and is not reserved.
//   - A destination that holds less than its floor ignores what is reserved for other destinations, so
//     a waiter that cannot be served does not stop the other brokers.

// An obstacle is what keeps a record out, as a set of flags. It is zero if nothing does.
type obstacle uint8

const (
	byMemory obstacle = 1 << iota
	byBrokerShare
	byTopicShare
	byQueueShare
	// inQueueLine adds that the record must wait in its own partition's line, because
	// that partition may get room before the others of its topic or broker do.
	inQueueLine
)

// An account is one destination's memory, as it bears on the admission of one record.
type account struct {
	held int
	// These are the bytes that are reserved for older waiters: its own, and those of other accounts.
	reservedForOwn, reservedForOthers int
}

// admit returns what keeps a record for q from taking this much memory, or 0. Before it
// refuses one, it takes back all unspent credit and looks again. The caller holds both locks.
func (a *Accumulator) admit(q *Queue, need int, opts *AppendOptions) obstacle {
	w := opts.Waiter
	a.mustOwn(w)
	if w != nil && w.dest != q.dest {
		a.removeWaiter(w)
	}
	if need <= opts.dropped {
		return 0
	}
	a.noteDominant(q)
	by := a.obstacle(q, need, w)
	if by != 0 && a.lent > 0 {
		a.reclaimCredit()
		a.noteDominant(q)
		by = a.obstacle(q, need, w)
	}
	if by != 0 && a.mayOverdraw(q, need, opts) {
		return 0
	}
	return by
}

// obstacle applies the rules above to a record for q. w is the record's Waiter, or nil if it has none.
func (a *Accumulator) obstacle(q *Queue, need int, w *Waiter) obstacle {
	if q.awaitingFirstMetadata() {
		if a.mayTakeFirst(need, w) {
			return 0
		}
		return byMemory
	}
	s, ownLine := a.sharesOf(q, need), inQueueLine
	if !s.isOutside {
		s.broker, s.topic, ownLine = s.broker-q.dest.overShare.neededBefore(w, need), s.topic-q.topic.overShare.neededBefore(w, need), 0
	}
	own := a.queueLines[q].neededBefore(w, need)
	switch {
	case s.queue <= own:
		return byQueueShare | inQueueLine
	case s.broker <= 0 || s.isOutside && s.broker <= own:
		return byBrokerShare | ownLine
	case s.topic <= 0 || s.isOutside && s.topic <= own:
		return byTopicShare | ownLine
	case !a.mayTake(a.accountOf(q.dest, w), need):
		return byMemory
	}
	return 0
}

func (a *Accumulator) mayTake(acct account, need int) bool {
	reserved := acct.reservedForOwn
	if acct.reservedForOthers > 0 && acct.held+need > a.floor(acct.reservedForOthers) {
		reserved += acct.reservedForOthers
	}
	if a.held == 0 && reserved == 0 {
		return true // any valid record fits an empty buffer, though the overhead may overdraw
	}
	return need <= a.free()-reserved || planted.Is(planted.BudgetIgnored) && reserved == 0
}

// floor is an equal part of half the memory that is not reserved, so that the floors
// of all accounts together cannot keep a waiter out.
func (a *Accumulator) floor(reserved int) int {
	return (a.cfg.BufferMemory - reserved) / 2 / len(a.destinationList)
}

// mayTakeFirst is for the first record of a topic. Metadata is requested only once a
// record is accepted, so a topic that is stuck must not keep that one out.
func (a *Accumulator) mayTakeFirst(need int, w *Waiter) bool {
	acct := a.accountOf(&a.unrouted, w)
	acct.held, acct.reservedForOwn = 0, 0
	if first := a.unrouted.waiters.Front(); first != nil && first != w {
		acct.reservedForOwn = first.need
	}
	return a.free() > a.unrouted.held/(2*shareFactor) && a.mayTake(acct, need)
}

// awaitingFirstMetadata reports whether the queue's topic is empty, and may have no metadata yet.
func (q *Queue) awaitingFirstMetadata() bool {
	return q.topic.batches == 0 && q.dest.id == NoDestination
}

// accountOf returns d's account for a record whose Waiter is w, or nil. Unless w is the first in d's
// line, what that whole line needs is reserved. Of each other destination only the first waiter
// counts, and only if it is older than w and is not kept out by what its own destination holds.
func (a *Accumulator) accountOf(d *destination, w *Waiter) account {
	acct := account{held: d.held}
	if a.waiterCount == 0 {
		return acct
	}
	if d.waiters.Front() != w {
		acct.reservedForOwn = d.neededBytes
	}
	for _, other := range a.destinationList {
		first := other.waiters.Front()
		if other == d || first == nil || w != nil && w.ticket != 0 && w.ticket < first.ticket {
			continue
		}
		if a.withinShare(other) && min(first.need, a.cfg.BufferMemory) <= a.cfg.BufferMemory-other.held {
			acct.reservedForOthers += min(first.need, a.cfg.BufferMemory-acct.reservedForOthers)
		}
	}
	return acct
}
