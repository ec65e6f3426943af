package weirkgo

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// cancelGrace is how long ProduceSync waits for the true outcome of a canceled record. A healthy
// cluster answers within it, so that there, as in franz-go, no cancellation leaves a record in doubt.
const cancelGrace = time.Second

// ProduceSync is [kgo.Client.ProduceSync]: it calls [Client.Produce] for each record, ends the linger,
// and waits for the promises. The results are in the order of the records.
//
// A deadline ends the wait on time. A cancellation ends it at once if the record can be withdrawn, and
// otherwise after at most a second. Unlike in franz-go, a record that fails with the error of a context
// may have been written, or may still be: then the error has a [*weir.DeliveryError] with MaybeWritten.
// Such a record counts as buffered, and Flush waits for it, until it has an outcome, which is not reported.
func (c *Client) ProduceSync(ctx context.Context, rs ...*kgo.Record) kgo.ProduceResults {
	results := make(kgo.ProduceResults, len(rs))
	if len(rs) == 0 {
		return results
	}
	waiting, finish := context.WithCancel(context.Background())
	defer finish()
	var (
		left   = len(rs) // belongs to the promises, as results does
		tags   = make([]uint64, len(rs))
		ending = withEnding(ctx, nil)
	)
	for i, r := range rs {
		ending = withEnding(r.Context, ending)
		tags[i] = c.produce(ctx, r, func(r *kgo.Record, err error) {
			results[i] = kgo.ProduceResult{Record: r, Err: err}
			if left--; left == 0 {
				finish()
			}
		}, true)
	}
	for _, ctx := range ending {
		defer context.AfterFunc(ctx, func() {
			select {
			case <-waiting.Done():
			case <-time.After(cancelGrace):
				c.outcomes.addTask(func() {
					if left > 0 { // or results is the caller's by now
						c.stopWaiting(tags, results)
					}
				})
			}
		})()
	}
	_ = c.producer.Flush(waiting) // only to end the linger
	<-waiting.Done()
	return results
}

// withEnding appends ctx to list if it can end, unless it ends together with the last one.
func withEnding(ctx context.Context, list []context.Context) []context.Context {
	if ctx == nil || ctx.Done() == nil || len(list) > 0 && list[len(list)-1].Done() == ctx.Done() {
		return list
	}
	return append(list, ctx)
}

// stopWaiting runs the promises of those records of a call that have no result, and whose contexts
// have ended. It empties their entries, which stay reserved until weir has the outcomes.
// It runs as a task, after the promises of any that were refused, so each has its tag.
func (c *Client) stopWaiting(tags []uint64, results kgo.ProduceResults) {
	var ended []uint64 // are found first, since the last promise gives results to the caller
	pages := c.pending.snapshot()
	for i, tag := range tags {
		if results[i].Record == nil && pages[tag/pageSize].contexts.err() != nil {
			ended = append(ended, tag)
		}
	}
	for _, tag := range ended {
		pg := pages[tag/pageSize]
		e := pg.entries[tag%pageSize]
		pg.entries[tag%pageSize] = entry{}
		err := stillBuffered(e.record.Topic, pg.contexts.err())
		c.fillIn(e.record, &outcome{partition: -1, err: err})
		c.tell(e, err)
	}
}
