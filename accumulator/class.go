package accumulator

import (
	"time"

	"github.com/weir/weir/internal/core/bytopic"
	"github.com/weir/weir/internal/core/spi/decl"
	"github.com/weir/weir/internal/core/timerqueue"
)

// TopicConfig holds the settings of [Config] that some topics have for themselves.
// A nil field leaves the setting to a shorter pattern, or else to the Config.
type TopicConfig struct {
	Linger          *time.Duration
	Strategy        *Strategy
	BatchSize       *int
	DeliveryTimeout *time.Duration
	Overflow        *Overflow
	// BufferMemory bounds the part of Config.BufferMemory that each such topic holds.
	BufferMemory *int
}

// ForTopic returns the settings that apply to a topic. Their Topics is nil. Given a key of
// Topics that ends in *, it returns those of the topics for which that is the longest match.
func (c *Config) ForTopic(topic string) Config {
	own := *c
	own.Topics = nil
	for _, t := range bytopic.Matching(c.Topics, topic) {
		bytopic.Override(&own.Linger, t.Linger)
		bytopic.Override(&own.Strategy, t.Strategy)
		bytopic.Override(&own.BatchSize, t.BatchSize)
		bytopic.Override(&own.DeliveryTimeout, t.DeliveryTimeout)
		bytopic.Override(&own.Overflow, t.Overflow)
		bytopic.Override(&own.BufferMemory, t.BufferMemory)
	}
	return own
}

// A class is the topics that match one pattern of Config.Topics, or none. They share
// a timeout, so their batches expire in the order in which they were started.
type class struct {
	linger, timeout time.Duration
	lifetime        time.Duration // of a batch that cannot be sent; under PolicyLegacy it can be shorter
	openFor         time.Duration // a batch that is older takes no more records
	strategy        Strategy      // or the driver's wrapper of it
	batchSize       int
	memory          int // that each topic may hold, or 0 if it has no limit of its own
	overflow        Overflow

	_         [cacheLine]byte // callers read the above
	deadlines deadlines       // under the accumulator's lock
}

func (a *Accumulator) newClass(cfg Config) *class {
	cfg = cfg.effective()
	c := &class{
		linger: cfg.Linger, timeout: cfg.DeliveryTimeout, lifetime: cfg.DeliveryTimeout, openFor: timerqueue.Never,
		strategy: cfg.Strategy, overflow: cfg.Overflow,
	}
	switch cfg.ExpiryPolicy {
	case PolicyRecord:
		c.openFor = max(c.linger, c.timeout/32)
	case PolicyLegacy:
		c.lifetime = min(c.timeout, c.linger+cfg.RequestTimeout)
	default:
	}
	// A record that fits a batch must also be one that checkContent allows.
	memory := min(cfg.BufferMemory, a.cfg.BufferMemory)
	c.batchSize = min(cfg.BatchSize, memory)
	if memory < a.cfg.BufferMemory {
		c.memory, c.batchSize = memory, min(c.batchSize, memory/2) // so that one batch can fill while another is sent
	}
	if c.overflow == OverflowDropOldest {
		c.batchSize = min(c.batchSize, memory/16) // whole batches are dropped, and most records should stay
	}
	a.longestTimeout, a.hasStrategy = max(a.longestTimeout, c.timeout), a.hasStrategy || c.strategy != nil
	return c
}

// Limits returns the times and the batch size that apply to a topic. It takes no lock.
func (a internals) Limits(topic string) decl.Limits { return a.classes.For(topic).limits() }

// AllLimits is Limits for each class, and first for the topics that match no pattern.
func (a internals) AllLimits() (all []decl.Limits) {
	for _, c := range a.classes.All() {
		all = append(all, c.limits())
	}
	return all
}

func (c *class) limits() decl.Limits {
	return decl.Limits{Linger: c.linger, Timeout: c.timeout, Lifetime: c.lifetime, BatchSize: c.batchSize, Drops: c.overflow == OverflowDropOldest}
}

// unsettledBatches yields all batches that have no outcome, class by class. The one that
// it has yielded may be given an outcome, but no other.
func (a *Accumulator) unsettledBatches(yield func(*Batch) bool) {
	for _, c := range a.classes.All() {
		for b := c.deadlines.Front(); b != nil; {
			next := b.inDeadlines.Next()
			if !yield(b) {
				return
			}
			b = next
		}
	}
}

// nextToExpire returns the batch with the earliest deadline, or nil.
func (a *Accumulator) nextToExpire() (first *Batch) {
	for _, c := range a.classes.All() {
		if b := c.deadlines.Front(); b != nil && (first == nil || a.deadline(b) < a.deadline(first)) {
			first = b
		}
	}
	return first
}
