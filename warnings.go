package weir

import (
	"fmt"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/partition"
)

// Warnings lists the settings that are valid but risky, alone or together. Each
// says what can go wrong and what to change. The defaults have none.
func (c *Config) Warnings() []string {
	w := warnings(c.security.Warnings(c.layers()))
	c.warnOfLoss(&w)
	c.warnOfBareNumbers(&w)
	c.warnOfTimes(&w)
	c.warnOfSizes(&w)
	w.addIf(c.IgnoreKeys && c.partitioner() != partition.Random,
		"partitioner.ignore.keys does nothing beside the partitioner %s: remove one of them", formatValue(c.Partitioner))
	c.warnOfTopics(&w)
	return w
}

type warnings []string

func (w *warnings) addIf(risky bool, format string, args ...any) {
	if risky {
		*w = append(*w, fmt.Sprintf(format, args...))
	}
}

func (c *Config) warnOfLoss(w *warnings) {
	w.addIf(c.Acks == AcksNone, "acks=0 counts a record as delivered once it is sent, so a lost one is never reported: set acks=all")
	w.addIf(c.Acks == AcksLeader, "acks=1 loses acknowledged records if a leader fails before its followers have them: set acks=all")
	if c.idempotent() || c.Retries == 0 || c.Acks == AcksNone {
		return
	}
	harm := "write a record twice"
	if c.MaxInFlight > 1 {
		harm += ", or out of order"
	}
	w.addIf(true, "idempotence is off, so a retry can %s: set enable.idempotence=true, which needs acks=all and max.in.flight.requests.per.connection of at most 5", harm)
}

// warnOfBareNumbers looks for a number of milliseconds that was assigned to a time.Duration without
// a unit. RequestTimeout and its like need no warning: so short a one is refused.
func (c *Config) warnOfBareNumbers(w *warnings) {
	const wait, age = 100 * time.Microsecond, 10 * time.Millisecond
	for _, d := range []struct {
		name         string
		value, least time.Duration
	}{
		{"linger.ms", c.Linger, 2 * time.Microsecond},
		{"max.block.ms", c.MaxBlock, time.Millisecond},
		{"delivery.timeout.ms", c.DeliveryTimeout, time.Millisecond},
		{"socket.connection.setup.timeout.ms", c.ConnectTimeout, time.Millisecond},
		{"retry.backoff.ms", c.RetryBackoff, wait},
		{"retry.backoff.max.ms", c.RetryBackoffMax, wait},
		{"reconnect.backoff.ms", c.ReconnectBackoff, wait},
		{"reconnect.backoff.max.ms", c.ReconnectBackoffMax, wait},
		{"connections.max.idle.ms", c.ConnectionMaxIdle, age},
		{"metadata.max.age.ms", c.MetadataMaxAge, age},
		{"metadata.max.idle.ms", c.MetadataMaxIdle, age},
		{"topic.metadata.propagation.max.ms", c.UnknownTopicWait, age},
	} {
		w.addIf(0 < d.value && d.value < d.least && d.value%time.Millisecond != 0,
			"%s is %v: a time.Duration counts nanoseconds, so multiply it by time.Millisecond", d.name, d.value)
	}
}

func (c *Config) warnOfTimes(w *warnings) {
	const (
		election   = 10 * time.Second // about what a cluster takes to replace a leader that has died
		silentDrop = 4 * time.Minute  // of an idle connection, by Azure's load balancers
	)
	timeout := c.deliveryTimeout()
	w.addIf(c.Acks != AcksNone && timeout-c.Linger <= c.RequestTimeout,
		"delivery.timeout.ms (%v) leaves no time for a retry after linger.ms (%v) and request.timeout.ms (%v), so one dead connection expires records: lower request.timeout.ms or raise delivery.timeout.ms",
		timeout, c.Linger, c.RequestTimeout)
	w.addIf(c.Linger > timeout/2,
		"linger.ms (%v) uses up over half of delivery.timeout.ms (%v) before a batch is sent: lower linger.ms", c.Linger, timeout)
	w.addIf(c.Retries > 0 && c.RetryBackoff >= timeout,
		"retry.backoff.ms (%v) outlasts delivery.timeout.ms (%v), so records expire before their first retry: lower retry.backoff.ms", c.RetryBackoff, timeout)
	enough := min(election, timeout)
	w.addIf(c.Acks != AcksNone && c.retriesEndWithin(enough),
		"retries=%d can be used up in under %v, while a leader is still being replaced: leave retries unset, and bound the wait with delivery.timeout.ms", c.Retries, enough)
	w.addIf(c.ConnectionMaxIdle == 0 || c.ConnectionMaxIdle >= silentDrop,
		"connections.max.idle.ms keeps idle connections beyond the %v after which some load balancers drop them without a word, and the next request then waits for request.timeout.ms: set it to 180000", silentDrop)
	w.addIf(c.ExpiryPolicy == accumulator.PolicyLegacy,
		"expiry.policy=legacy expires a queued batch after request.timeout.ms (%v), whatever delivery.timeout.ms says: set expiry.policy=record", c.RequestTimeout)
}

// retriesEndWithin reports whether the pauses before all retries add up to less than limit.
func (c *Config) retriesEndWithin(limit time.Duration) bool {
	pause := c.RetryBackoff
	for range c.Retries {
		pause = max(min(pause, max(c.RetryBackoff, c.RetryBackoffMax)), time.Millisecond)
		if limit -= pause; limit <= 0 {
			return false
		}
		pause *= 2
	}
	return true
}

func (c *Config) warnOfSizes(w *warnings) {
	const (
		brokerLimit = 1_048_588 // the default of a broker's message.max.bytes
		tinyBatch   = 1024
	)
	batch := min(c.BatchSize, c.MaxRequestSize)
	w.addIf(c.BatchSize > c.MaxRequestSize && c.BatchSize != accumulator.DefaultConfig().BatchSize,
		"batch.size (%d) acts as max.request.size (%d): raise that, or lower batch.size", c.BatchSize, c.MaxRequestSize)
	w.addIf(batch > brokerLimit && c.Compression == CodecNone,
		"batch.size (%d) is over the %d bytes that a broker takes by default, so full batches are refused, split and sent again: lower it, unless the topic's max.message.bytes is as large", c.BatchSize, brokerLimit)
	w.addIf(c.BatchSize < tinyBatch,
		"batch.size (%d) counts bytes, not records, and so nearly every record is sent alone: raise it, or leave it unset", c.BatchSize)
	w.addIf(c.BufferMemory/2 < batch,
		"buffer.memory (%d) does not hold two batches of %d bytes, so Produce waits while one is in flight: raise buffer.memory or lower batch.size", c.BufferMemory, batch)
}
