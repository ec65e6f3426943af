package weirkgo_test

import (
	"context"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
)

func (r *rig) canceledAfter(d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(r.Context())
	time.AfterFunc(d, cancel)
	return ctx
}

func maybeWritten(err error) bool {
	failure, ok := errors.AsType[*weir.DeliveryError](err)
	return ok && failure.MaybeWritten
}

// unbuffered counts the calls of its hook for each record.
type unbuffered map[*kgo.Record]int

func (u unbuffered) OnProduceRecordUnbuffered(r *kgo.Record, _ error) { u[r]++ }

func TestACanceledProduceSyncDoesNotWaitOutAnOutage(t *testing.T) {
	for name, c := range map[string]struct {
		fault           fault.Fault
		others, inDoubt bool
		took            time.Duration
	}{
		"unsent and alone":     {fault: fault.Refuse(), took: time.Second},
		"unsent beside others": {fault: fault.Refuse(), others: true, inDoubt: true, took: 2 * time.Second},
		"in flight":            {fault: fault.Slow(20 * time.Second), inDoubt: true, took: 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				told := unbuffered{}
				r.options.Hooks, r.options.ManualPartitions = []kgo.Hook{told}, true
				client := r.client()
				must(r.T, client.ProduceSync(r.Context(), new(kgo.Record)).FirstErr())
				r.Inject(c.fault)
				time.Sleep(time.Second)
				want := 1
				if c.others {
					want++
					client.Produce(r.Context(), new(kgo.Record), func(_ *kgo.Record, err error) { wantError(r.T, err, nil) })
				}
				began := time.Now()
				record, err := client.ProduceSync(r.canceledAfter(time.Second), new(kgo.Record)).First()
				wantError(r.T, err, context.Canceled)
				if time.Since(began) != c.took || maybeWritten(err) != c.inDoubt || strings.Contains(err.Error(), "may still be sent") != c.inDoubt {
					r.Errorf("after %v: %v", time.Since(began), err)
				}
				if buffered := client.Stats().BufferedBytes; (buffered > 0) != c.inDoubt {
					r.Errorf("%d bytes are buffered", buffered)
				}
				returned := *record
				r.Inject(fault.Heal())
				must(r.T, client.Flush(r.Context()))
				if c.inDoubt {
					want++
				}
				if stored := len(r.Records("orders")); stored != want || told[record] != 1 || record.Offset != -1 || !reflect.DeepEqual(*record, returned) {
					r.Errorf("%d are stored; the hook ran %d times for %+v", stored, told[record], record)
				}
			})
		})
	}
}

func TestACanceledProduceSyncHasTheAnswerOfAHealthyCluster(t *testing.T) {
	inRig(t, func(r *rig) {
		r.options.ManualPartitions = true
		c := r.client()
		must(r.T, c.ProduceSync(r.Context(), new(kgo.Record)).FirstErr())
		r.Inject(fault.Slow(200 * time.Millisecond))
		if record, err := c.ProduceSync(r.canceledAfter(50*time.Millisecond), new(kgo.Record)).First(); err != nil || record.Offset != 1 {
			r.Error(record, err)
		}
	})
}

func TestARecordsOwnContextEndsOnlyItsWait(t *testing.T) {
	inRig(t, func(r *rig) {
		c := r.client()
		r.Inject(fault.Refuse())
		time.AfterFunc(time.Minute, func() { r.Inject(fault.Heal()) })
		results := c.ProduceSync(r.Context(), new(kgo.Record), &kgo.Record{Topic: "not valid"},
			&kgo.Record{Context: r.canceledAfter(time.Second)}, &kgo.Record{Context: r.canceledAfter(10 * time.Second)})
		if results[0].Err != nil || maybeWritten(results[1].Err) || !maybeWritten(results[2].Err) || !maybeWritten(results[3].Err) {
			r.Error(results)
		}
	})
}

// Entries are used again while calls give up, and some give up at the moment when the outage ends.
func TestEveryCanceledProduceSyncTellsTheTruth(t *testing.T) {
	inRig(t, func(r *rig) {
		const callers, calls = 8, 30
		r.options.MaxBufferedRecords = 40
		c := r.client()
		var (
			calling sync.WaitGroup
			errs    [callers * calls]error
		)
		for caller := range callers {
			calling.Go(func() {
				for n := caller * calls; n < (caller+1)*calls; n++ {
					record := kgo.StringRecord(strconv.Itoa(n))
					errs[n] = c.ProduceSync(r.canceledAfter(time.Duration(n%7+1)*250*time.Millisecond), record).FirstErr()
					*record = kgo.Record{} // the race detector shows any later use
					time.Sleep(250 * time.Millisecond)
				}
			})
		}
		for range 5 {
			r.Inject(fault.Refuse())
			time.Sleep(4 * time.Second)
			r.Inject(fault.Heal())
			time.Sleep(2 * time.Second)
		}
		calling.Wait()
		must(r.T, c.Flush(r.Context()))
		stored, inDoubt := map[string]int{}, 0
		for _, s := range r.Records("orders") {
			stored[string(s.Value)]++
		}
		for n, err := range errs {
			switch times := stored[strconv.Itoa(n)]; {
			case maybeWritten(err) && times <= 1:
				inDoubt++
			case err == nil && times != 1, err != nil && times != 0:
				r.Errorf("record %d is stored %d times after %v", n, times, err)
			}
		}
		if inDoubt == 0 || len(stored) == 0 {
			r.Errorf("%d are in doubt, and %d stored", inDoubt, len(stored))
		}
	})
}
