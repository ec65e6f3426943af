package accumulator

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/core/bytopic"
	"github.com/weir/weir/internal/core/list"
	"github.com/weir/weir/internal/core/planted"
	"github.com/weir/weir/internal/core/timerqueue"
)

// An Accumulator holds records from their acceptance to their callbacks.
//
// It has two kinds of lock. A queue's lock guards the batch that is filling, and is all
// that a caller takes to start that batch and add to it. The accumulator's lock guards
// everything else. It comes first.
type Accumulator struct {
	cfg            Config
	start          time.Time
	classes        *bytopic.Table[*class]
	longestTimeout time.Duration // of all classes
	hasStrategy    bool          // in any class
	intake
	handoff
	pools pools

	mu     sync.Mutex // never held across a record's callback
	now    time.Duration
	lastID uint64
	stats  counters

	topics          map[string]*topic
	destinations    map[int32]*destination
	destinationList []*destination // the same, by creation, with unrouted first
	unrouted        destination
	addedConns      int32 // the calls of AddConn so far

	ready              list.List[destination]  // those with a ready queue
	needsAddPartitions list.List[Queue]        // those with a batch behind the gate of that name
	timers             timerqueue.Queue[Queue] // when each queue's head ends its linger or backoff
	legacy             timerqueue.Queue[Queue] // when it expires under PolicyLegacy
	ownTimers          timerqueue.Queue[Batch] // when the next of each batch's records reaches its own deadline
	unsettled          int                     // batches without an outcome
	queuesThatMayStart *Queue                  // the first of those whose mayStart is set

	onOutcome func(Event)
	user      userCode

	callbackQueue
	flushing
	budget
}

const cacheLine = 64

type topic struct {
	// These never change, and every append reads them.
	acc     *Accumulator
	class   *class
	openFor time.Duration // the class's
	name    string
	_       [cacheLine]byte

	allowance atomic.Int64 // the memory that callers may yet take by themselves; see credit.go
	_         [cacheLine]byte

	// The accumulator's lock guards the rest.
	allowed     int // the memory that it holds, and its allowance
	overShare   line
	dominant    dominant
	hasHeld     bool   // a batch, ever
	firstUsed   *Queue // the first of its partitions that held a batch
	usesSeveral bool   // another has since
	lingering   int    // queues
	placement
	routedUnassigned bool // Route was called on the queue whose partition is Unassigned
	queues           map[int32]*Queue
	sorted           []*Queue // the same, as of the last TopicStats
	unassigned       *Queue   // the entry of queues for Unassigned, once there is one
	batches          int
	used             bool // it has held a batch, or a caller has one of its queues
	lastUsed         time.Duration
}

// New returns an empty accumulator. Every time passed to its methods counts
// from start, and a record without a timestamp gets start plus that time. A
// time earlier than one already passed counts as that one.
func New(cfg Config, start time.Time) (*Accumulator, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	a := &Accumulator{
		cfg:          cfg.effective(),
		start:        start,
		topics:       make(map[string]*topic),
		destinations: make(map[int32]*destination),
		unrouted:     destination{id: NoDestination, broker: NoDestination},
		user:         userCode{observer: cfg.Observe},
	}
	a.cfg.Topics, a.queueLines = maps.Clone(cfg.Topics), make(map[*Queue]*line)
	a.classes = bytopic.NewTable(a.newClass(cfg), cfg.Topics, func(pattern string) *class { return a.newClass(cfg.ForTopic(pattern)) })
	a.reportedWake.Store(int64(timerqueue.Never))
	a.destinations[NoDestination] = &a.unrouted
	a.destinationList = append(a.destinationList, &a.unrouted)
	return a, nil
}

// Config returns the settings as they act: BatchSize is at most MaxRequestSize.
func (a *Accumulator) Config() Config { return a.cfg }

// Start returns the moment from which the accumulator's time counts.
func (a *Accumulator) Start() time.Time { return a.start }

// lock takes the lock, collects new batches and moves time forward. Callers on different
// goroutines read their clocks in one order and arrive here in another.
func (a *Accumulator) lock(now time.Duration) {
	a.mu.Lock()
	a.collect()
	if now > a.now {
		a.now = now
		a.latest.Store(int64(now))
	}
}

// anyTime is the time for a call that is told none.
const anyTime time.Duration = 0

// unlock first passes on what was freed under the lock, which is cheaper than doing so for each batch.
func (a *Accumulator) unlock() {
	defer a.mu.Unlock()
	if a.hasFreed {
		a.hasFreed = false
		a.pools.publish()
		if !planted.Is(planted.WaiterNotWoken) {
			a.serveWaiters()
			a.serveSticky()
		}
	}
}

// Queue returns the queue of a partition, creating it if need be.
func (a *Accumulator) Queue(topic string, partition int32) *Queue {
	a.lock(anyTime)
	defer a.unlock()
	t := a.topic(topic)
	t.used = true
	return a.queue(t, partition)
}

func (a *Accumulator) topic(name string) *topic {
	t := a.topics[name]
	if t == nil {
		// The clone keeps the caller's record off the heap.
		t = &topic{acc: a, name: strings.Clone(name), queues: make(map[int32]*Queue), lastUsed: a.now}
		t.class = a.classes.For(t.name)
		t.openFor = t.class.openFor
		a.topics[t.name] = t
	}
	return t
}

func (a *Accumulator) queue(t *topic, partition int32) *Queue {
	q := t.queues[partition]
	if q == nil {
		q = &Queue{topic: t, partition: partition, dest: &a.unrouted, limit: int32(t.class.batchSize)}
		t.queues[partition] = q
		if partition == Unassigned {
			t.unassigned = q
		}
	}
	return q
}

// Forget drops a topic's queues if it has held no batch for the idle time;
// appending to one of them then gives [ErrForgotten]. Otherwise it returns the
// earliest time at which it could succeed.
func (a *Accumulator) Forget(now time.Duration, topic string, idle time.Duration) (retryAt time.Duration, ok bool) {
	a.lock(now)
	defer a.unlock()
	t := a.topics[topic]
	if t != nil && t.batches == 0 && a.now >= t.lastUsed+idle {
		a.forbidStarts()
	}
	switch {
	case t == nil:
	case t.batches > 0:
		return a.now + idle, false
	case a.now < t.lastUsed+idle:
		return t.lastUsed + idle, false
	default:
		t.queues = nil
		delete(a.topics, topic)
	}
	return 0, true
}
