package weirsarama

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/eapache/go-resiliency/breaker"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/monitor"
)

// A topic chooses the partitions of one topic's messages.
type topic struct {
	isKnown        atomic.Bool // its last lookup found partitions, so the next should not wait
	hasFailed      atomic.Bool // a message has failed since its metadata was last renewed
	usesAppendTime atomic.Bool // a broker has replaced a record's timestamp

	mu          sync.Mutex // sarama's partitioners are not safe for concurrent use
	partitioner sarama.Partitioner
	dynamic     sarama.DynamicConsistencyPartitioner // the same, or nil
	// lookups fails messages at once after three failed lookups, as sarama does.
	// Otherwise each message for a missing topic would wait for its own.
	lookups *breaker.Breaker
}

func (p *producer) topic(name string) *topic {
	found, ok := p.topics.Load(name)
	if !ok {
		p.userCodeMu.Lock()
		defer p.userCodeMu.Unlock()
		if found, ok = p.topics.Load(name); !ok {
			t := &topic{partitioner: p.conf.Producer.Partitioner(name), lookups: breaker.New(3, 1, 10*time.Second)}
			t.dynamic, _ = t.partitioner.(sarama.DynamicConsistencyPartitioner)
			p.topics.Store(name, t)
			return t
		}
	}
	return found.(*topic)
}

// assign sets msg.Partition. It waits for the cluster if the client does not know the topic.
func (t *topic) assign(client sarama.Client, msg *sarama.ProducerMessage) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var candidates []int32
	err := t.lookups.Run(func() (err error) {
		if t.requiresConsistency(msg) {
			candidates, err = client.Partitions(msg.Topic)
		} else {
			candidates, err = client.WritablePartitions(msg.Topic)
		}
		return err
	})
	if isKnown := len(candidates) > 0; isKnown != t.isKnown.Load() {
		t.isKnown.Store(isKnown)
	}
	if err != nil {
		return err
	}
	if len(candidates) == 0 {
		return sarama.ErrLeaderNotAvailable
	}
	index, err := t.partitioner.Partition(msg, int32(len(candidates)))
	if err != nil {
		return err
	}
	if index < 0 || int(index) >= len(candidates) {
		return sarama.ErrInvalidPartition
	}
	msg.Partition = candidates[index]
	return nil
}

func (t *topic) requiresConsistency(msg *sarama.ProducerMessage) bool {
	if t.dynamic != nil {
		return t.dynamic.MessageRequiresConsistency(msg)
	}
	return t.partitioner.RequiresConsistency()
}

// watchForStaleMetadata has weir's troubles renew the client's metadata, as those of sarama's
// producer do. That is how a partitioner comes to pass over a partition without a leader.
func (p *producer) watchForStaleMetadata(cfg *weir.Config) {
	dial, hooks := cfg.Dial, cfg.Hooks
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	cfg.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			if !errors.Is(err, context.Canceled) { // weir has stopped waiting, which says nothing of the network
				p.watch.networkErr.Store(&err)
			}
			p.stale.raise()
		}
		return conn, err
	}
	cfg.Hooks.Request = both(hooks.Request, func(r monitor.Request) {
		if r.Err != nil {
			p.stale.raise()
		}
	})
}

// both returns a hook that calls first, unless that is nil, and then second.
func both[Event any](first, second func(Event)) func(Event) {
	if first == nil {
		return second
	}
	return func(e Event) {
		first(e)
		second(e)
	}
}

// renewMetadata runs until the producer is closed. Close does not wait for it, since a
// request of sarama's cannot be cut short.
func (p *producer) renewMetadata() {
	for {
		select {
		case <-p.stale:
		case <-p.closed:
			return
		}
		if names := p.troubledTopics(); len(names) > 0 { // none would mean all
			if err := p.client.RefreshMetadata(names...); err != nil {
				sarama.Logger.Printf("weirsarama: renewing metadata: %v", err)
			}
		}
		select {
		case <-time.After(max(p.conf.Metadata.Retry.Backoff, 100*time.Millisecond)):
		case <-p.closed:
			return
		}
	}
}

// troubledTopics returns those with a message that has failed or still waits. To ask
// for any other could have the broker create a topic again that has been deleted.
func (p *producer) troubledTopics() (names []string) {
	isWaiting := make(map[string]bool)
	for _, t := range p.watch.current.Load().Stats().Topics {
		isWaiting[t.Topic] = slices.ContainsFunc(t.Partitions, func(s accumulator.PartitionStats) bool { return s.BufferedBytes > 0 })
	}
	for key, value := range p.topics.Range {
		if name, t := key.(string), value.(*topic); (t.hasFailed.Swap(false) || isWaiting[name]) && t.isKnown.Load() {
			names = append(names, name)
		}
	}
	return names
}
