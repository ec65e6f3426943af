package accumulator

import (
	"cmp"
	"math"
)

// Credit lets an append take memory without the accumulator's lock. It is memory that admit would give
// a destination anyway, lent to it in advance. Credit counts as held, so spending it changes no other
// figure. All unspent credit is taken back before a record is refused, and so it never keeps one out.

// spend takes memory for b, or for a new batch if b is nil, if that needs no decision. It needs the queue's lock.
func (q *Queue) spend(b *Batch, bytes int) bool {
	if bytes == 0 {
		return true
	}
	if q.isOverShare || b != nil && b.held+bytes > q.topic.acc.cfg.BufferMemory/16 {
		return false // the partition's share is at stake
	}
	// Callers on several partitions may pass this check together, and so overshoot a topic's own limit
	// by one allocation each. Taking first and giving back could turn away a waiter whom nothing would wake.
	if q.topic.allowance.Load() < int64(bytes) || !q.dest.spend(bytes) {
		return false
	}
	q.topic.allowance.Add(-int64(bytes))
	return true
}

// held returns the topic's part of the memory budget.
func (t *topic) held() int { return t.allowed - int(t.allowance.Load()) }

// lendToTopic sets t's allowance: how much its appends may take without the accumulator's
// lock. Unlike credit, an allowance is only a limit, and does not count as held.
func (a *Accumulator) lendToTopic(t *topic) {
	headroom := a.topicHeadroom(t.held())
	if a.isHalfFull() { // by now, lending credit would take the allowance that is needed to spend it
		headroom += a.held - a.used()
	}
	wanted := max(min(headroom/2, t.capRoom(1), cmp.Or(t.class.memory, math.MaxInt))-t.overShare.neededBytes, 0)
	more := wanted - int(t.allowance.Load())
	t.allowed += more
	t.allowance.Add(int64(more))
}

// spend takes bytes from d's credit, if that has so many. It needs no lock.
func (d *destination) spend(bytes int) bool {
	for {
		credit := d.credit.Load()
		if credit < int64(bytes) {
			return false
		}
		if d.credit.CompareAndSwap(credit, credit-int64(bytes)) {
			return true
		}
	}
}

// lend tops up d's credit. All destinations together get about half of what is free.
func (a *Accumulator) lend(d *destination) {
	a.noteLent(d, int(d.credit.Load()))
	if a.lent > a.free() {
		a.reclaimCredit()
	}
	if d == &a.unrouted || d.hasWaiters() {
		return
	}
	wanted := min(a.headroom(d)/2, (a.free()+d.lent)/2/(len(a.destinationList)-1), a.cfg.BufferMemory/8)
	if more := wanted - d.lent; more > d.lent && a.headroom(d) > 0 && a.mayTake(a.accountOf(d, nil), more) {
		d.held, a.held = d.held+more, a.held+more
		d.credit.Add(int64(more))
		a.noteLent(d, wanted)
	}
}

func (a *Accumulator) noteLent(d *destination, bytes int) {
	a.lent, d.lent = a.lent+bytes-d.lent, bytes
	if bytes == 0 {
		a.borrowers.Remove(&d.inBorrowers)
	} else if !d.inBorrowers.Linked() {
		a.borrowers.PushBack(&d.inBorrowers, d)
	}
}

// reclaimCredit takes back all that is unspent, which makes the counts of held memory exact.
func (a *Accumulator) reclaimCredit() {
	for d := a.borrowers.Front(); d != nil; d = a.borrowers.Front() {
		unspent := int(d.credit.Swap(0))
		d.held, a.held = d.held-unspent, a.held-unspent
		a.noteLent(d, 0)
	}
}

// used returns the bytes that batches hold.
func (a *Accumulator) used() int {
	used := a.held
	for d := a.borrowers.Front(); d != nil; d = d.inBorrowers.Next() {
		used -= int(d.credit.Load())
	}
	return used
}
