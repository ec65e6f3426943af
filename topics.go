package weir

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/core/bytopic"
	"github.com/weir/weir/internal/settings/property"
	"github.com/weir/weir/internal/settings/suggest"
	"github.com/weir/weir/partition"
	"github.com/weir/weir/sender"
)

// TopicConfig holds the settings of [Config] that some topics have for themselves. A nil
// field leaves the setting to a shorter pattern, or else to the Config:
//
//	cfg.Topics = map[string]weir.TopicConfig{
//		"audit":    {DeliveryTimeout: new(10 * time.Minute)},
//		"clicks-*": {Overflow: new(weir.OverflowDropOldest), Acks: new(weir.AcksLeader)},
//	}
type TopicConfig struct {
	Linger    *time.Duration
	Strategy  *accumulator.Strategy
	BatchSize *int
	// A topic that changes the codec inherits no level.
	Compression      *Codec
	CompressionLevel *int
	DeliveryTimeout  *time.Duration
	// A topic whose Acks is not all has no idempotence.
	Acks        *Acks
	Partitioner *partition.Partitioner
	Overflow    *Overflow
	// BufferMemory bounds the part of Config.BufferMemory that each such topic holds.
	BufferMemory *int
}

// A topicField ties a field of a TopicConfig to that of a Config.
type topicField struct {
	name  string
	isSet bool
	apply func() // to the Config
	take  func() // from the Config
}

func tie[T any](name string, own **T, shared *T) topicField {
	return topicField{name, *own != nil, func() { bytopic.Override(shared, *own) }, func() { *own = new(*shared) }}
}

func (t *TopicConfig) fields(c *Config) []topicField {
	return []topicField{
		tie("acks", &t.Acks, &c.Acks),
		tie("batch.size", &t.BatchSize, &c.BatchSize),
		tie("batching.strategy", &t.Strategy, &c.Strategy),
		tie("buffer.memory", &t.BufferMemory, &c.BufferMemory),
		tie("buffer.overflow", &t.Overflow, &c.Overflow),
		tie("compression.level", &t.CompressionLevel, &c.CompressionLevel),
		tie("compression.type", &t.Compression, &c.Compression),
		tie("delivery.timeout.ms", &t.DeliveryTimeout, &c.DeliveryTimeout),
		tie("linger.ms", &t.Linger, &c.Linger),
		tie("partitioner", &t.Partitioner, &c.Partitioner),
	}
}

// ForTopic returns the settings that apply to a topic. Their Topics is nil. Given a key of
// Topics that ends in *, it returns those of the topics for which that is the longest match.
func (c *Config) ForTopic(topic string) Config {
	own := *c
	own.Topics = nil
	for _, t := range bytopic.Matching(c.Topics, topic) {
		if t.Compression != nil && *t.Compression != own.Compression {
			own.CompressionLevel = 0
		}
		own.IgnoreKeys = own.IgnoreKeys && t.Partitioner == nil
		for _, field := range t.fields(&own) {
			field.apply()
		}
	}
	return own
}

// topicParts returns Topics as the two parts of a producer take it, with every field set.
func (c *Config) topicParts() (batching map[string]accumulator.TopicConfig, sending map[string]sender.TopicConfig) {
	if len(c.Topics) == 0 {
		return nil, nil
	}
	batching, sending = make(map[string]accumulator.TopicConfig), make(map[string]sender.TopicConfig)
	for pattern := range c.Topics {
		own := c.ForTopic(pattern)
		batching[pattern] = accumulator.TopicConfig{
			Linger: &own.Linger, Strategy: &own.Strategy, BatchSize: &own.BatchSize, DeliveryTimeout: new(own.deliveryTimeout()),
			Overflow: &own.Overflow, BufferMemory: &own.BufferMemory,
		}
		sending[pattern] = sender.TopicConfig{
			Acks: &own.Acks, Idempotence: new(own.idempotent()), Compression: &own.Compression,
			CompressionLevel: new(own.compressionLevel()), Partitioner: new(own.partitioner()),
		}
	}
	return batching, sending
}

// setForTopics is Set for a name that starts with "topics[". It gets the rest of that.
func (c *Config) setForTopics(rest, value string) error {
	pattern, name, ok := strings.Cut(rest, "].")
	if !ok || strings.ContainsAny(rest, "=: \t") {
		return errors.New("weir: a setting of a topic has the form topics[NAME].SETTING, with the value apart")
	}
	if err := bytopic.Check(pattern); err != nil {
		return fmt.Errorf("weir: %w", err)
	}
	t, own := c.Topics[pattern], c.ForTopic(pattern)
	var names []string
	for _, field := range t.fields(&own) {
		if names = append(names, field.name); field.name != property.Usual(name) {
			continue
		}
		if err := own.Set(name, value); err != nil {
			return fmt.Errorf("weir: topics[%s].%s", pattern, strings.TrimPrefix(err.Error(), "weir: "))
		}
		if !strings.EqualFold(value, "inherit") {
			field.take()
		}
		topics := map[string]TopicConfig{} // a copy of the Config may share the old one
		maps.Copy(topics, c.Topics)
		topics[pattern], c.Topics = t, topics
		return nil
	}
	if near, ok := suggest.Nearest(name, names); ok && c.bindings()[property.Usual(name)].set == nil {
		return fmt.Errorf("weir: topics[%s] has the unknown setting %q; did you mean %s?", pattern, name, near)
	}
	return fmt.Errorf("weir: topics[%s]: %q cannot vary by topic; only %s can", pattern, name, strings.Join(names, ", "))
}

// describeTopics adds the settings that topics have for themselves, as they act.
func (c *Config) describeTopics(shown map[string]string) {
	for pattern, t := range c.Topics {
		own := c.ForTopic(pattern)
		own.DeliveryTimeout, own.CompressionLevel = own.deliveryTimeout(), own.compressionLevel()
		bindings := own.bindings()
		for _, field := range t.fields(&own) {
			if field.isSet {
				value := bindings[field.name].get()
				if field.name == "batching.strategy" {
					value = cmp.Or(value, "fixed")
				}
				shown[fmt.Sprintf("topics[%s].%s", pattern, field.name)] = value
			}
		}
	}
}

// warnOfTopics adds what is risky for some topics and not for the rest.
func (c *Config) warnOfTopics(w *warnings) {
	general := slices.Clone(*w)
	for _, pattern := range slices.Sorted(maps.Keys(c.Topics)) {
		var found warnings
		own := c.ForTopic(pattern)
		own.BufferMemory = c.BufferMemory // under a limit of its own, a topic's batches are smaller
		if own.Acks != AcksAll && own.Idempotence == IdempotenceOn {
			own.Idempotence = IdempotenceOff
		}
		own.warnOfLoss(&found)
		own.warnOfBareNumbers(&found)
		own.warnOfTimes(&found)
		own.warnOfSizes(&found)
		for _, warning := range found {
			w.addIf(!slices.Contains(general, warning), "topics[%s]: %s", pattern, warning)
		}
	}
}
