//go:build unix

package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/interop/internal/cluster"
)

// A brokerFault does something to some brokers, and undoes it after a while.
// The controller gives a silent broker's partitions to others after 4 s.
type brokerFault struct {
	name       string
	brokers    int
	lasts      time.Duration
	begin, end func(*cluster.Node, context.Context) error
}

var brokerFaults = []brokerFault{
	{"kill one", 1, 3 * time.Second, atOnce((*cluster.Node).Kill), (*cluster.Node).Restart},
	{"kill two", 2, 3 * time.Second, atOnce((*cluster.Node).Kill), (*cluster.Node).Restart},
	{"restart one", 1, 0, (*cluster.Node).Stop, (*cluster.Node).Restart},
	{"freeze one briefly", 1, 2500 * time.Millisecond, atOnce((*cluster.Node).Freeze), atOnce((*cluster.Node).Resume)},
	{"freeze one", 1, 7 * time.Second, atOnce((*cluster.Node).Freeze), atOnce((*cluster.Node).Resume)},
	{"freeze two", 2, 7 * time.Second, atOnce((*cluster.Node).Freeze), atOnce((*cluster.Node).Resume)},
}

func atOnce(act func(*cluster.Node) error) func(*cluster.Node, context.Context) error {
	return func(n *cluster.Node, _ context.Context) error { return act(n) }
}

// A saboteur brings about brokerFaults one at a time, in rounds that have each once.
type saboteur struct {
	brokers []*cluster.Node
	client  *kgo.Client
	random  *rand.Rand
	round   []brokerFault // what is left of it
	counts  map[string]int
}

func newSaboteur(c *cluster.Cluster, seed uint64) (*saboteur, error) {
	client, err := c.Connect()
	return &saboteur{brokers: c.Brokers, client: client, random: rand.New(rand.NewPCG(seed, 0)), counts: map[string]int{}}, err
}

// strike plays the next fault, and returns when the cluster is whole again.
func (s *saboteur) strike(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if len(s.round) == 0 {
		s.round = shuffled(s.random, brokerFaults)
	}
	fault := s.round[0]
	s.round = s.round[1:]
	victims := shuffled(s.random, s.brokers)[:fault.brokers]

	const calm = 2 * time.Second // in which the producers fill their pipelines again
	if err := sleep(ctx, calm); err != nil {
		return err
	}
	log.Printf("%s: broker %v", fault.name, cluster.IDs(victims))
	s.counts[fault.name]++
	if err := each(ctx, victims, fault.begin); err != nil {
		return fmt.Errorf("%s: %w", fault.name, err)
	}
	if err := sleep(ctx, fault.lasts); err != nil {
		return err
	}
	if err := each(ctx, victims, fault.end); err != nil {
		return fmt.Errorf("after %s: %w", fault.name, err)
	}
	return cluster.Await(ctx, "every replica is in sync, and every first one leads", func() bool { return s.rebalance(ctx) })
}

// rebalance asks for the leaders to be spread as at the start, so that the next
// victim has partitions to lose. It reports whether all brokers see it done.
func (s *saboteur) rebalance(ctx context.Context) bool {
	for _, broker := range s.brokers {
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, s.client.Broker(int(broker.ID)))
		if err != nil {
			return false
		}
		var misled kadm.TopicsSet
		for _, topic := range metadata.Topics {
			for _, p := range topic.Partitions {
				if len(p.ISR) < len(s.brokers) {
					return false
				}
				if p.Leader != p.Replicas[0] {
					misled.Add(*topic.Topic, p.Partition)
				}
			}
		}
		if len(misled) > 0 {
			_, _ = kadm.NewClient(s.client).ElectLeaders(ctx, kadm.ElectPreferredReplica, misled) // the next look will tell
			return false
		}
	}
	return true
}

func each(ctx context.Context, nodes []*cluster.Node, act func(*cluster.Node, context.Context) error) error {
	var group errgroup.Group
	for _, node := range nodes {
		group.Go(func() error { return act(node, ctx) })
	}
	return group.Wait()
}

func shuffled[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
