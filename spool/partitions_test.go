package spool_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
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
