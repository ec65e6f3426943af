//go:build unix

package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Connect returns a franz-go client: a view of the cluster that owes nothing to weir.
func (c *Cluster) Connect(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(c.Addrs()...), kgo.MetadataMinAge(10*time.Millisecond))...)
}

// CreateTopic makes a topic with a partition for each list of replicas, whose
// first is the leader, and returns once all are served. Settings are pairs of a
// name and a value.
func (c *Cluster) CreateTopic(ctx context.Context, name string, replicas [][]*Node, settings ...string) error {
	client, err := c.Connect()
	if err != nil {
		return err
	}
	defer client.Close()

	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for partition, nodes := range replicas {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(partition), Replicas: IDs(nodes)})
	}
	for i := 0; i < len(settings); i += 2 {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: settings[i], Value: &settings[i+1]})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("creating topic %s: %w", name, err)
	}
	return Await(ctx, "topic "+name+" is served", func() bool {
		ends, err := kadm.NewClient(client).ListEndOffsets(ctx, name)
		return err == nil && ends.Error() == nil && len(ends[name]) == len(replicas)
	})
}

// Read shows visit every record that the topics hold now, each partition's in order.
func (c *Cluster) Read(ctx context.Context, visit func(*kgo.Record), topics ...string) error {
	client, err := c.Connect(kgo.ConsumeTopics(topics...), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	var ends kadm.ListedOffsets
	if err := Await(ctx, "every partition tells its end", func() bool {
		ends, err = kadm.NewClient(client).ListEndOffsets(ctx, topics...)
		return err == nil && ends.Error() == nil
	}); err != nil {
		return err
	}

	var left int64
	ends.Each(func(end kadm.ListedOffset) { left += end.Offset })
	for left > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("with %d records left to read: %w", left, err)
		}
		for r := range fetches.RecordsAll() {
			if r.Offset < ends[r.Topic][r.Partition].Offset {
				visit(r)
				left--
			}
		}
	}
	return nil
}

// Await polls for a state that brokers reach in their own time.
func Await(ctx context.Context, what string, holds func() bool) error {
	for !holds() {
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting until %s: %w", what, context.Cause(ctx))
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

// IDs returns the nodes' IDs.
func IDs(nodes []*Node) []int32 {
	ids := make([]int32, len(nodes))
	for i, node := range nodes {
		ids[i] = node.ID
	}
	return ids
}
