package accumulator

import (
	"math"
	"time"
)

// Each broker, topic and partition has a share of the memory, so that one which is
// stuck leaves room for the others. It is within its share while it holds less
// than four times what is free, and so it stops at four fifths of the buffer.
//
// The shares overlap: a stuck partition also fills those of its topic and its broker, which
// would block the healthy partitions there. So a partition, topic or broker that holds over
// half of a topic's or broker's memory is called dominant in it, and its memory is not counted
// against the other partitions. Those may be stuck too, so each may take only a small amount
// that way, unless its batches are being acknowledged promptly while memory is short.

const (
	shareFactor = 4
	// loneShareFactor is for the only topic or partition in use, which leaves a sixteenth for one that may yet come.
	loneShareFactor = 15
)

// dominant holds the parts of a broker or of a topic that were dominant when they were last seen.
type dominant struct {
	queue *Queue
	topic *topic       // of a broker
	dest  *destination // of a topic
}

// shares says about how many more bytes a queue's broker, its topic and the queue itself may each take.
type shares struct {
	broker, topic, queue int
	// isOutside says that the queue is no part of what dominates its topic or its broker.
	isOutside bool
}

// freeForShares is positive even when a large record has overdrawn the buffer. An account that holds
// nothing is then still within its share, and so memory is reserved for its waiters.
func (a *Accumulator) freeForShares() int { return max(a.free(), 1) }

// dominates reports whether part is over half of whole. It must also exceed the
// free memory, so that nothing is dominant while the whole is far from its share.
func (a *Accumulator) dominates(part, whole int) bool { return part > whole/2 && part > a.free() }

// noteDominant checks whether q, its topic or its broker has become dominant. It
// runs before and after each admission under the accumulator's lock. That is often
// enough, because no share can be used up on credit alone.
func (a *Accumulator) noteDominant(q *Queue) {
	t, d := q.topic, q.dest
	inTopic, onBroker := t.held(), d.brokerHeld()
	ofTopic := dominant{
		queue: dominantOf(a, t.dominant.queue, q, (*Queue).knownHeld, inTopic),
		dest:  dominantOf(a, t.dominant.dest, d, (*destination).brokerHeld, inTopic),
	}
	ofBroker := dominant{
		queue: dominantOf(a, d.dominant.queue, q, (*Queue).knownHeld, onBroker),
		topic: dominantOf(a, d.dominant.topic, t, (*topic).held, onBroker),
	}
	// A change may let in waiters against whom the dominant part no longer counts.
	if t.dominant != ofTopic {
		t.dominant = ofTopic
		a.wakeLine(&t.overShare)
	}
	if d.dominant != ofBroker {
		d.dominant = ofBroker
		a.wakeLine(&d.overShare)
	}
}

// dominantOf returns which of last and candidate is dominant, or nil. It prefers last unless
// candidate holds twice as much. Otherwise the choice could flip with each append, since it
// compares totals: several topics can each hold more than half of what one broker does.
func dominantOf[T Queue | topic | destination](a *Accumulator, last, candidate *T, held func(*T) int, whole int) *T {
	switch {
	case last != nil && a.dominates(held(last), whole) && held(last) >= held(candidate)/2:
		return last
	case a.dominates(held(candidate), whole):
		return candidate
	}
	return nil
}

// sharesOf is for a record that needs this much memory.
func (a *Accumulator) sharesOf(q *Queue, need int) shares {
	t, d := q.topic, q.dest
	ofTopic, ofBroker := a.heldByDominant(q)
	s := shares{broker: math.MaxInt, queue: math.MaxInt, isOutside: ofTopic > 0 || ofBroker > 0}
	if floor := a.free() / 2 / max(len(a.topics), 1) / max(len(t.queues), 1); !a.flows(q) && q.knownHeld() >= max(floor, 1) {
		ofTopic, ofBroker = 0, 0
	}
	if !a.isOnlyBroker(d) {
		s.broker = min(a.headroom(d)+ofBroker/shareFactor, a.freeForShares())
	}
	s.topic = min(a.topicHeadroom(t.held()-ofTopic), t.capRoom(need))
	if !s.isOutside && min(need, a.cfg.BufferMemory) > a.cfg.BufferMemory-t.held() {
		s.topic = 0 // only its own topic can make room, so nothing is to be reserved for it yet
	}
	if q.partition != Unassigned && t.partitionQueues() > 1 {
		s.queue = min(a.freeForShares(), t.capRoom(1)) - q.knownHeld()/factorFor(t.usesSeveral)
	}
	return s
}

// flows reports whether q's batches are being acknowledged promptly while memory is short.
func (a *Accumulator) flows(q *Queue) bool {
	const slack = 100 * time.Millisecond
	return q.ackedWhileShort && (q.unsettled == nil || a.now-q.unsettled.created < q.topic.class.linger+4*q.dest.path.ResponseTime+slack)
}

// heldByDominant returns the bytes of q's topic and of q's broker that are not to be counted
// against q, because they may belong to a dominant partition, topic or broker other than q's own.
func (a *Accumulator) heldByDominant(q *Queue) (ofTopic, ofBroker int) {
	t, d := q.topic, q.dest
	if other := t.dominant.queue; other != nil && other != q {
		ofTopic = other.knownHeld()
	}
	if other := t.dominant.dest; other != nil && other.broker != d.broker {
		ofTopic = max(ofTopic, other.brokerHeld())
	}
	if other := d.dominant.queue; other != nil && other != q && other.dest == d {
		ofBroker = other.knownHeld()
	}
	if other := d.dominant.topic; other != nil && other != t {
		ofBroker = max(ofBroker, other.held())
	}
	return ofTopic, ofBroker
}

// brokerHeld includes the other connections to d's broker.
func (d *destination) brokerHeld() int {
	held := d.held
	for _, sibling := range d.siblings {
		held += sibling.held
	}
	return held
}

func (a *Accumulator) topicHeadroom(held int) int {
	return a.freeForShares() - max(held, 0)/factorFor(len(a.topics) > 1)
}

func factorFor(hasOthers bool) int {
	if hasOthers {
		return shareFactor
	}
	return loneShareFactor
}

// capRoom is positive if the topic's own buffer.memory allows it this much more. An empty topic takes any record.
func (t *topic) capRoom(need int) int {
	if held := t.held(); t.class.memory > 0 && held > 0 {
		return t.class.memory - held - need + 1
	}
	return math.MaxInt
}

func (t *topic) partitionQueues() int {
	if t.unassigned != nil {
		return len(t.queues) - 1
	}
	return len(t.queues)
}

// knownHeld is heldLocked without the queue's lock. It lacks what callers have added
// to the open batch by themselves, which is at most a sixteenth of the buffer.
func (q *Queue) knownHeld() int { return q.sealedHeld + q.openHeld }

func (a *Accumulator) withinShare(d *destination) bool { return a.headroom(d) > 0 || a.isOnlyBroker(d) }

// isOnlyBroker reports whether d is the only destination. Records without a leader must leave
// room even before any leader is known.
func (a *Accumulator) isOnlyBroker(d *destination) bool {
	return d != &a.unrouted && len(a.destinationList) <= 2
}

// headroom returns about how much d can take before it is over its share.
func (a *Accumulator) headroom(d *destination) int {
	if a.isOnlyBroker(d) {
		return a.freeForShares()
	}
	held := d.held
	if otherBrokers := len(a.destinationList) - len(d.siblings) - 2; otherBrokers > 0 {
		held = d.brokerHeld()
	}
	return a.freeForShares() - held/shareFactor
}
