package dispatch

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/agenda"
	"github.com/weir/weir/internal/list"
	"github.com/weir/weir/wire"
)

// A topic is what the cluster has said of one topic that is in use.
type topic struct {
	name  string
	id    [16]byte
	count int // of its partitions; 0 until metadata has come
	// partitions outlasts count, in case the topic is made again with fewer.
	partitions []*partition
	// strays are queues that held records, and had no leader, when last seen.
	strays []*accumulator.Queue

	err          error // from the latest metadata
	answered     bool
	warned       bool // of records that wait for a leader
	answeredAt   time.Duration
	unknownSince time.Duration // or Never
	history      history       // of errors in its metadata

	node   list.Node[topic]
	wanted list.Node[topic] // in control.wanted
	timer  agenda.Entry[topic]
}

var noTopicID [16]byte

// topic returns the named topic, and starts to track it if it is new.
func (d *Dispatcher) topic(name string) *topic {
	if t := d.lastTopic; t != nil && t.name == name {
		return t
	}
	t := d.topics[name]
	if t == nil {
		t = &topic{name: name, unknownSince: Never}
		d.topics[name] = t
		d.topicList.PushBack(&t.node, t)
		d.topicTimers.Set(&t.timer, t, d.now+d.cfg.MetadataMaxIdle)
	}
	d.lastTopic = t
	return t
}

// partition returns nil for one that the topic has never been known to have.
func (t *topic) partition(index int32) *partition {
	if index < 0 || int(index) >= len(t.partitions) {
		return nil
	}
	return t.partitions[index]
}

// partitions yields those of all topics. It is for rare events.
func (d *Dispatcher) partitions() iter.Seq[*partition] {
	return func(yield func(*partition) bool) {
		for t := d.topicList.Front(); t != nil; t = t.node.Next() {
			for _, p := range t.partitions {
				if !yield(p) {
					return
				}
			}
		}
	}
}

func (d *Dispatcher) grow(t *topic, count int) {
	for index := len(t.partitions); index < count; index++ {
		t.partitions = append(t.partitions, &partition{
			topic: t, queue: d.acc.Queue(t.name, int32(index)), leaderEpoch: -1, next: wire.NoSequence(),
		})
		d.noteNewPartition(t.partitions[index])
	}
}

// routeStrays looks after the queues that have records and no destination, and
// reports whether any may have become ready.
func (d *Dispatcher) routeStrays() (routed bool) {
	d.unrouted = d.acc.Unrouted(d.unrouted[:0])
	for _, q := range d.unrouted {
		t := d.topic(q.Topic())
		if q.Partition() == accumulator.Unassigned && t.count > 0 {
			// These were appended to the accumulator itself, not through the router.
			d.reassign(d.now, t)
			routed = true
			continue
		}
		if t.partition(q.Partition()) == nil && !slices.Contains(t.strays, q) {
			t.strays = append(t.strays, q)
		}
		d.control.newTopic = d.control.newTopic || !t.answered && !t.wanted.Linked()
		d.refresh(t)
		d.haveIdentity()
	}
	clear(d.unrouted)
	return routed
}

// stranded returns the queues that hold records and still have no leader. That of
// the records without a partition comes last: any pinned ones in it are younger
// than those in their own queues.
func (d *Dispatcher) stranded(t *topic) []*accumulator.Queue {
	t.strays = slices.DeleteFunc(t.strays, func(q *accumulator.Queue) bool {
		return t.partition(q.Partition()) != nil || q.Load(d.now).Held == 0
	})
	queues := slices.Clone(t.strays)
	for _, p := range t.partitions {
		if p.leader == nil && p.queue.Load(d.now).Held > 0 {
			queues = append(queues, p.queue)
		}
	}
	slices.SortFunc(queues, func(x, y *accumulator.Queue) int { return cmp.Compare(y.Partition(), x.Partition()) })
	return queues
}

func (t *topic) whyStranded(index int32) error {
	if int(index) >= t.count {
		return fmt.Errorf("the topic has %d partition(s), and so no partition %d: %w", t.count, index, kerr.UnknownTopicOrPartition)
	}
	return fmt.Errorf("partition %d: %w", index, kerr.LeaderNotAvailable)
}

// forgetSoonIfUnknown is for when a topic's records fail. One that never had
// partitions holds nothing worth keeping, and such names can come without end.
func (d *Dispatcher) forgetSoonIfUnknown(t *topic) {
	const timeForCallbacks = 10 * time.Millisecond
	if t.count == 0 {
		d.topicTimers.Set(&t.timer, t, d.now+timeForCallbacks)
	}
}

func (d *Dispatcher) forgetIfIdle(t *topic) {
	idle := d.cfg.MetadataMaxIdle
	if t.count == 0 {
		idle = 0
	} else if d.txn.underWay() {
		d.txn.postponed = append(d.txn.postponed, t)
		return
	}
	if retryAt, ok := d.forget(d.now, t.name, idle); !ok {
		if idle == 0 {
			retryAt = d.now + min(d.cfg.MetadataMaxIdle, d.timeout)
		}
		d.topicTimers.Set(&t.timer, t, retryAt)
		return
	}
	// If the topic comes back its sequences start at 0, which in the same epoch
	// the broker could take for duplicates and drop.
	for _, p := range t.partitions {
		d.identity.retire(p.next)
		d.lead(p, nil)
	}
	d.control.wanted.Remove(&t.wanted)
	delete(d.topics, t.name)
	d.topicList.Remove(&t.node)
	d.lastTopic = nil
	if len(d.topics) == 0 {
		d.control.renewAt, d.identity.wanted = Never, false
	}
}
