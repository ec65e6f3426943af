package weir

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/suggest"
	"github.com/weir/weir/wire"
)

// Set changes one setting by its Java or librdkafka property name. It fails, and
// changes nothing, if the name is unknown or the value cannot be read. Whether
// the value is in range is for [New] to say.
func (c *Config) Set(name, value string) error {
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	properties := c.properties()
	set, ok := properties[name]
	if !ok {
		// The value is left out: under an unknown name it may be a secret.
		if near, ok := suggest.Nearest(name, slices.Sorted(maps.Keys(properties))); ok {
			return fmt.Errorf("weir: unknown setting %q; did you mean %s?", name, near)
		}
		return fmt.Errorf("weir: unknown setting %q", name)
	}
	if err := set(value); err != nil {
		return fmt.Errorf("weir: %s is %q: %w", name, value, err)
	}
	return nil
}

type setter func(value string) error

func into[T any](field *T, parse func(string) (T, error)) setter {
	return func(value string) error {
		parsed, err := parse(value)
		if err == nil {
			*field = parsed
		}
		return err
	}
}

func (c *Config) properties() map[string]setter {
	p := map[string]setter{
		"bootstrap.servers": into(&c.Brokers, parseBrokers),
		"client.id":         func(value string) error { c.ClientID = value; return nil },

		"linger.ms":           into(&c.Linger, parseMillis),
		"batching.strategy":   into(&c.Strategy, anyCase(accumulator.ParseStrategy)),
		"batching.ride.along": into(&c.RideAlong, parseBool),
		"batch.size":          into(&c.BatchSize, parseInt),
		"max.request.size":    into(&c.MaxRequestSize, parseInt),
		"compression.type":    into(&c.Compression, anyCase(wire.ParseCodec)),
		"compression.level":   into(&c.CompressionLevel, replacing(parseInt, -1, 0)),

		"buffer.memory": into(&c.BufferMemory, parseInt),
		"max.block.ms":  into(&c.MaxBlock, parseMillis),

		"delivery.timeout.ms": into(&c.DeliveryTimeout, parseMillis),
		"expiry.policy":       into(&c.ExpiryPolicy, anyCase(accumulator.ParsePolicy)),
		"request.timeout.ms":  into(&c.RequestTimeout, parseMillis),

		"acks":                                  into(&c.Acks, anyCase(parseAcks)),
		"enable.idempotence":                    into(&c.Idempotence, parseIdempotence),
		"max.in.flight.requests.per.connection": into(&c.MaxInFlight, parseInt),
		"max.connections.per.broker":            into(&c.MaxConnections, parseInt),
		"retries":                               into(&c.Retries, parseInt),
		"retry.backoff.ms":                      into(&c.RetryBackoff, parseMillis),
		"retry.backoff.max.ms":                  into(&c.RetryBackoffMax, parseMillis),

		"socket.connection.setup.timeout.ms": into(&c.ConnectTimeout, parseMillis),
		"reconnect.backoff.ms":               into(&c.ReconnectBackoff, parseMillis),
		"reconnect.backoff.max.ms":           into(&c.ReconnectBackoffMax, parseMillis),
		"connections.max.idle.ms":            into(&c.ConnectionMaxIdle, replacing(parseMillis, -time.Millisecond, 0)),

		"metadata.max.age.ms":               into(&c.MetadataMaxAge, parseMillis),
		"metadata.max.idle.ms":              into(&c.MetadataMaxIdle, parseMillis),
		"topic.metadata.propagation.max.ms": into(&c.UnknownTopicWait, parseMillis),
		"allow.auto.create.topics":          into(&c.AutoCreateTopics, parseBool),

		// librdkafka's, where the unit or the meaning of 0 differs.
		"message.timeout.ms":         into(&c.DeliveryTimeout, replacing(parseMillis, 0, math.MaxInt64)),
		"queue.buffering.max.kbytes": into(&c.BufferMemory, parseKibibytes),
	}
	for librdkafka, java := range map[string]string{
		"metadata.broker.list":     "bootstrap.servers",
		"queue.buffering.max.ms":   "linger.ms",
		"message.max.bytes":        "max.request.size",
		"compression.codec":        "compression.type",
		"request.required.acks":    "acks",
		"max.in.flight":            "max.in.flight.requests.per.connection",
		"message.send.max.retries": "retries",
	} {
		p[librdkafka] = p[java]
	}
	return p
}

func anyCase[T any](parse func(string) (T, error)) func(string) (T, error) {
	return func(value string) (T, error) { return parse(strings.ToLower(value)) }
}

// replacing translates another client's special value into weir's.
func replacing[T comparable](parse func(string) (T, error), theirs, ours T) func(string) (T, error) {
	return func(value string) (T, error) {
		parsed, err := parse(value)
		if parsed == theirs {
			parsed = ours
		}
		return parsed, err
	}
}

func parseBrokers(value string) ([]string, error) {
	return strings.Fields(strings.ReplaceAll(value, ",", " ")), nil
}

func parseInt(value string) (int, error) {
	n, err := strconv.Atoi(value)
	if errors.Is(err, strconv.ErrRange) {
		return 0, errors.New("the number is too large")
	} else if err != nil {
		return 0, errors.New("give a whole number, without a unit")
	}
	return n, nil
}

func parseKibibytes(value string) (int, error) {
	n, err := parseInt(value)
	return max(min(n, math.MaxInt>>10), math.MinInt>>10) << 10, err
}

// parseMillis takes fractions, as librdkafka does, and Java's Long.MAX_VALUE for "never".
func parseMillis(value string) (time.Duration, error) {
	millis, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsNaN(millis) || math.IsInf(millis, 0) {
		return 0, errors.New("give a number of milliseconds, without a unit")
	}
	nanos := math.Round(millis * float64(time.Millisecond))
	if math.Abs(nanos) >= math.MaxInt64 {
		return time.Duration(math.Copysign(1, nanos)) * math.MaxInt64, nil
	}
	return time.Duration(nanos), nil
}

func parseBool(value string) (bool, error) {
	on, err := strconv.ParseBool(strings.ToLower(value))
	if err != nil {
		return false, errors.New("use true or false")
	}
	return on, nil
}

func parseIdempotence(value string) (Idempotence, error) {
	on, err := parseBool(value)
	if on {
		return IdempotenceOn, nil
	}
	return IdempotenceOff, err
}

func parseAcks(value string) (Acks, error) {
	switch value {
	case "all", "-1":
		return AcksAll, nil
	case "0":
		return AcksNone, nil
	case "1":
		return AcksLeader, nil
	}
	return 0, errors.New("use 0, 1 or all")
}
