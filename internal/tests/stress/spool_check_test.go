package stress

import (
	"slices"

	"github.com/weir/weir/internal/testcluster"
	"github.com/weir/weir/spool"
)

func sumOf(all []spool.Stats) (sum spool.Stats) {
	for _, s := range all {
		sum.Appended += s.Appended
		sum.Delivered += s.Delivered
		sum.Rejected += s.Rejected
		sum.Expired += s.Expired
		sum.Damaged += s.Damaged
		sum.Dropped += s.Dropped
		sum.Evicted += s.Evicted
		sum.PossibleRepeats += s.PossibleRepeats
	}
	return sum
}

// check holds the log and what was set aside against the offers. Close syncs, so each accepted record counts as synced.
func (r *spoolRound) check() {
	r.must(r.cluster.Violations())
	r.readAside()
	log, counted := r.delivered(), sumOf(r.closed)
	copies := make([]int64, len(r.offers))
	for _, e := range log {
		copies[r.indexOf(e.Topic, e.Value)]++
	}
	var accepted, repeats, dropped, evicted int64
	for i, o := range r.offers {
		entry, isAside := r.aside[i]
		if o.accepted {
			accepted++
		}
		repeats += max(copies[i]-1, 0)
		switch {
		case !o.accepted:
			if copies[i] > 0 || isAside {
				r.t.Errorf("record %d was refused, and has %d copies; set aside: %v", i, copies[i], isAside)
			}
		case isAside:
			deserved := entry.Cause == spool.CauseRejected && o.unsendable || entry.Cause == spool.CauseExpired && !o.Deadline.IsZero()
			if !deserved || copies[i] > 0 && !entry.MaybeWritten {
				r.t.Errorf("record %d has %d copies, and was set aside as %s, maybe written %v: %s", i, copies[i], entry.Cause, entry.MaybeWritten, entry.Error)
			}
		case copies[i] > 0:
		case o.maySetAside() && evicted < counted.Evicted:
			evicted++
		case r.drops(o.Topic):
			dropped++
		default:
			r.t.Errorf("record %d is lost", i)
		}
	}
	if accepted != counted.Appended || dropped > counted.Dropped+counted.Evicted-evicted || counted.Damaged > 0 {
		r.t.Errorf("%d records were accepted and %d are gone; Stats has %d appended, %d dropped and %d damaged",
			accepted, dropped, counted.Appended, counted.Dropped, counted.Damaged)
	}
	if repeats > counted.PossibleRepeats || repeats > 0 && r.cfg.TransactionalID != "" {
		r.t.Errorf("%d records are repeated, and Stats allows for %d", repeats, counted.PossibleRepeats)
	}
	if left := r.closed[len(r.closed)-1].Waiting; left != 0 {
		r.t.Errorf("%d records wait after the last Flush", left)
	}
	r.checkOrder(log, counted.Dropped > 0)
}

// checkOrder demands that in each partition the last copies of a caller's records are in order.
func (r *spoolRound) checkOrder(log []testcluster.Entry, someDropped bool) {
	type lane struct {
		topic     string
		partition int32
		caller    int
	}
	lanes, newest := map[lane][]int{}, map[lane]int{}
	for _, e := range log {
		i := r.indexOf(e.Topic, e.Value)
		partition, own := lane{e.Topic, e.Partition, -1}, lane{e.Topic, e.Partition, r.offers[i].caller}
		newest[partition] = max(newest[partition], e.Origin)
		// Without transactions, a request of an earlier opening may land at any time, as may a record that expired in flight.
		mayBeLate := e.Origin < newest[partition] || !r.offers[i].Deadline.IsZero() || someDropped && r.drops(e.Topic)
		if r.cfg.TransactionalID != "" || !mayBeLate {
			lanes[own] = append(slices.DeleteFunc(lanes[own], func(earlier int) bool { return earlier == i }), i)
		}
	}
	for lane, order := range lanes {
		if !slices.IsSorted(order) {
			r.t.Errorf("%+v is out of order: %v", lane, order)
		}
	}
}
