package spool_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/internal/testcluster"
)

// hideSecondPartitions has the brokers answer for a while as they did before partition 1 was added.
func (r *rig) hideSecondPartitions(d time.Duration) {
	caughtUp := time.Now().Add(d)
	isSecond := func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition == 1 }
	r.probe.DivertNext(1000, kmsg.Metadata, testcluster.Detour{Edit: func(resp kmsg.Response) {
		topics := resp.(*kmsg.MetadataResponse).Topics
		for i := range topics {
			if time.Now().Before(caughtUp) {
				topics[i].Partitions = slices.DeleteFunc(topics[i].Partitions, isSecond)
			}
		}
	}})
}

func (r *rig) addTo(topic string, partition int32, n int) {
	record := numbered(topic, n)
	record.Partition = weir.To(partition)
	r.must(r.Append(r.t.Context(), record))
}

func TestABrokerThatIsBehindWithItsMetadataCostsNoRecord(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.cluster.CreateTopic("grown", 2)
		r.hideSecondPartitions(4 * time.Second)
		r.open()
		r.addTo("grown", 1, 0)
		r.flush()
		r.expect("grown", span(0, 1))

		// Once the partition is known, no answer makes the spool forget it.
		r.hideSecondPartitions(20 * time.Second)
		r.addTo("grown", 7, -1)
		r.addTo("grown", 1, 1)
		r.flush()
		r.expect("grown", span(0, 2))
	})
}

func TestAMissingPartitionHoldsUpNoTopicThatTakesTurns(t *testing.T) {
	withRig(t, "id", func(r *rig) {
		r.opts.MaxProducers = 1
		r.probe.Divert(func(testcluster.Request) testcluster.Detour {
			time.Sleep(150 * time.Millisecond)
			return testcluster.Detour{}
		})
		r.open()
		r.addTo("a", 7, -1)
		r.add("a", 0, 10)
		for n := 0; n < 60 && len(r.delivered("a")) < 10; n++ {
			r.add("b", n, n+1)
			time.Sleep(500 * time.Millisecond)
		}
		r.expect("a", span(0, 10))
	})
}

func TestATopicThatIsMadeAgainWithFewerPartitionsGoesOn(t *testing.T) {
	for _, inFlight := range []bool{false, true} {
		inBothModes(t, func(r *rig) {
			addKeyed := func(from, to int) {
				for n := from; n < to; n++ {
					record := numbered("shrunk", n)
					record.Key = record.Value
					r.must(r.Append(r.t.Context(), record))
				}
			}
			r.cluster.CreateTopic("shrunk", 4)
			r.open()
			r.addTo("shrunk", 3, 0)
			addKeyed(1, 20)
			r.flush()
			if inFlight {
				r.cluster.Inject(fault.Error("NOT_ENOUGH_REPLICAS").In("shrunk"))
			}
			addKeyed(20, 30)
			time.Sleep(time.Second)
			r.cluster.DeleteTopic("shrunk")
			r.cluster.CreateTopic("shrunk", 1)
			r.cluster.Inject(fault.Heal())
			r.addTo("shrunk", 3, -1)
			addKeyed(30, 60)
			r.must(r.flushWithin(5 * time.Minute))

			first := map[bool]int{false: 30, true: 20}[inFlight]
			got, stats := r.delivered("shrunk"), r.Stats()
			if last := slices.Sorted(slices.Values(lastCopies(got))); !slices.Equal(last, span(first, 60)) || int64(len(got)-len(last)) > stats.PossibleRepeats {
				r.t.Errorf("got %v, with %d possible repeats", got, stats.PossibleRepeats)
			}
			r.equal("rejected", stats.Rejected, 1)
			if stats.Producer.Delivered < 60 {
				r.t.Errorf("the producers have delivered %d", stats.Producer.Delivered)
			}
		})
	}
}
