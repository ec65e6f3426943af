package weirtest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/internal/sim/contract"
	"github.com/weir/weir/internal/testcluster"
)

// Verify fails the test unless the producers from [Cluster.NewProducer] have kept
// their contract. It flushes them, heals the cluster, lets held-up requests land,
// and then checks that
//
//   - each accepted record had one result, in order within its partition unless it was
//     withdrawn or dropped, and no two callbacks ran at once;
//   - in virtual time, each callback came by its record's deadline;
//   - a delivered record is in the log, unchanged, where its result says;
//   - a record that was refused, or reported as not written, is not;
//   - with idempotence, no record is stored twice or out of order.
//
// The failure of a record without a callback fails the test too, unless a Flush or
// Close has returned it. Call Verify while nothing else produces; the test may go
// on afterwards.
func (c *Cluster) Verify() {
	c.t.Helper()
	c.mu.Lock()
	producers := slices.Clone(c.producers)
	c.mu.Unlock()
	for _, p := range producers {
		c.report(p.Flush(context.Background()))
	}
	c.Inject(fault.Heal())
	c.brokers.Settle()
	c.report(c.brokers.Violations())
	history := c.brokers.History()
	for _, p := range producers {
		own := slices.DeleteFunc(slices.Clone(history), func(e testcluster.Entry) bool { return e.Origin != p.origin })
		c.report(p.journal.check(own))
	}
}

func (j *journal) check(log []testcluster.Entry) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	ledger := contract.Ledger{RulesOf: j.rules}
	for _, o := range j.offers {
		id := ledger.Offer(o.source, o.at)
		if ledger.Limit(id, o.deadline); o.refused {
			ledger.Refuse(id)
		}
	}
	wrong := j.broken
	results := make([]*weir.Result, len(j.offers))
	for _, o := range j.outcomes {
		ledger.Result(uint64(o.id), o.at, o.result)
		results[o.id] = &o.result
		if given := j.offers[o.id]; wrong == nil && (given.tag != o.result.Tag || given.topic != o.result.Topic) {
			wrong = fmt.Errorf("record %d has tag %d and topic %q, and its result has %d and %q",
				o.id, given.tag, given.topic, o.result.Tag, o.result.Topic)
		}
	}
	for i, id := range j.identify(log, results) {
		e := log[i]
		ledger.Stored(e.Topic, e.Partition, e.Offset, uint64(id))
		if wrong == nil && id < len(results) {
			wrong = checkTimestamp(id, j.offers[id], results[id], e)
		}
	}
	return errors.Join(wrong, ledger.Check())
}

func checkTimestamp(id int, given offer, result *weir.Result, e testcluster.Entry) error {
	if result == nil || result.Err != nil || result.Offset != e.Offset {
		return nil // it may be another record with the same content
	}
	stored := e.Timestamp.UnixMilli()
	if result.Timestamp.UnixMilli() != stored || !given.stamp.IsZero() && given.stamp.UnixMilli() != stored {
		return fmt.Errorf("record %d was given the time %v, is stored with %v, and its result says %v",
			id, given.stamp, e.Timestamp, result.Timestamp)
	}
	return nil
}

// identify returns the number of the record that each entry is a copy of, or one
// past the last if there is none. Entries are known by their content. Among equal
// records it picks one that keeps the contract if it can: the one acknowledged at
// that offset, or else the oldest that may be in that partition and has no copy yet.
func (j *journal) identify(log []testcluster.Entry, results []*weir.Result) []int {
	type spot struct {
		content   uint64
		partition int32 // -1: any
		offset    int64 // -1: any
	}
	const anywhere = -1
	sure, unsure := map[spot][]int{}, map[spot][]int{}
	// A further copy is blamed on a record that was written, or failing that on any.
	blamed := map[spot]int{}
	for id, o := range j.offers {
		blamed[spot{o.content, anywhere, anywhere}] = id
		r := results[id]
		if r == nil || r.Err != nil && !maybeWritten(r.Err) {
			continue
		}
		claims, at := unsure, spot{o.content, r.Partition, r.Offset}
		if r.Err == nil {
			claims = sure
		}
		claims[at] = append(claims[at], id)
		blamed[spot{o.content, r.Partition, anywhere}] = id
	}
	take := func(claims map[spot][]int, at spot) (int, bool) {
		ids := claims[at]
		if len(ids) == 0 {
			return 0, false
		}
		claims[at] = ids[1:]
		return ids[0], true
	}
	ids := make([]int, len(log))
	for i, e := range log {
		content := j.hash(e.Topic, e.Key, e.Value, headersOf(e))
		partition, topic := spot{content, e.Partition, anywhere}, spot{content, anywhere, anywhere}
		id, ok := take(sure, spot{content, e.Partition, e.Offset})
		if !ok {
			id, ok = take(sure, partition)
		}
		if !ok {
			id, ok = take(unsure, partition)
		}
		if !ok {
			id, ok = take(unsure, topic)
		}
		if !ok {
			id, ok = blamed[partition]
		}
		if !ok {
			id, ok = blamed[topic]
		}
		if !ok {
			id = len(j.offers)
		}
		ids[i] = id
	}
	return ids
}
