package weir

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/core/bytopic"
	"github.com/weir/weir/internal/core/config"
	"github.com/weir/weir/internal/settings/secure"
	"github.com/weir/weir/monitor"
	"github.com/weir/weir/partition"
	"github.com/weir/weir/sender"
)

// Config holds a producer's settings. It must come from [DefaultConfig]; after
// that, zero means zero. Each field names the setting that [Config.Set] knows it by.
//
// Printed, logged or marshalled to JSON, it gives its [Config.Settings], which
// hold no secret.
type Config struct {
	// Brokers lists addresses at which to find the cluster, as HOST:PORT, or as
	// HOST for port 9092 (bootstrap.servers).
	Brokers []string
	// ClientID names this client in the broker's logs and quotas (client.id).
	ClientID string
	// Dial opens a connection. It gets the address unresolved, and must return
	// when its context ends. If it is nil, a [net.Dialer] is used. A wrapper of the
	// socket should have a NetConn or SyscallConn method, or weir sees less of a
	// request's progress on a thin link.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// TLS, if not nil, encrypts every connection. Unless it names a server, each
	// broker's certificate is checked against the host that was dialled. The ssl.*
	// settings apply to a copy of it.
	TLS *tls.Config
	// SASL, if not nil, logs in on every connection, in place of the sasl.* settings.
	SASL sasl.Mechanism
	// Logger is warned of expiries and rejections, of batches that have used half of
	// their time, and of errors that hold records up. If it is nil, nothing is logged
	// but a panic, an exit or a wait in the application's code, which goes to [slog.Default].
	Logger *slog.Logger
	// Hooks are told of each batch, each request and each early warning.
	Hooks monitor.Hooks

	// Partitioner places the records that are not pinned. If it is nil, keys go
	// where the Java client puts them (partitioner).
	Partitioner partition.Partitioner
	// IgnoreKeys places every record as if it had no key. As in Java, it does
	// nothing beside another partitioner (partitioner.ignore.keys).
	//
	// Deprecated: Set Partitioner to [partition.Random], which does the same.
	IgnoreKeys bool
	// RackAware keeps records without a key to the partitions whose leaders are in
	// ClientRack, while one of those is healthy (partitioner.rack.aware).
	RackAware bool
	// ClientRack is this client's rack, as the brokers' broker.rack names it (client.rack).
	ClientRack string

	// Linger is how long a batch waits for more records (linger.ms).
	Linger time.Duration
	// Strategy, if not nil, decides that in place of Linger (batching.strategy).
	Strategy accumulator.Strategy
	// RideAlong lets lingering batches leave with a ready one that goes to the
	// same broker (batching.ride.along).
	RideAlong bool
	// BatchSize is the size at which a batch is full, before compression. It acts
	// as at most MaxRequestSize. A larger record gets a batch of its own (batch.size).
	BatchSize int
	// MaxRequestSize bounds one record, and the batches of one request, before
	// compression (max.request.size).
	MaxRequestSize int
	// Compression is the codec for batches (compression.type).
	Compression Codec
	// CompressionLevel is the codec's level; 0 is its default (compression.level).
	CompressionLevel int

	// BufferMemory bounds the memory that records hold from acceptance until
	// their callbacks have run and their last request has ended (buffer.memory).
	BufferMemory int
	// Overflow says what becomes of a record for which there is no memory (buffer.overflow).
	Overflow Overflow
	// MaxBlock is the longest that Produce waits for memory (max.block.ms).
	MaxBlock time.Duration

	// DeliveryTimeout is the time from a batch's creation to its deadline. It must
	// be longer than Linger (delivery.timeout.ms).
	DeliveryTimeout time.Duration
	// ExpiryPolicy is the rule for expiry, such as [accumulator.PolicyLegacy] for
	// that of old Java clients (expiry.policy).
	ExpiryPolicy accumulator.Policy
	// RequestTimeout is how long a broker may stay silent before its connection
	// is replaced and its requests are sent again. It does not run while bytes are
	// still moving on a thin link (request.timeout.ms).
	RequestTimeout time.Duration

	// Acks says which replicas must have a batch before it counts as written (acks).
	Acks Acks
	// Idempotence keeps retries from doubling or reordering records (enable.idempotence).
	Idempotence Idempotence
	// MaxInFlight is how many requests may await their responses on one
	// connection (max.in.flight.requests.per.connection).
	MaxInFlight int
	// MaxConnections bounds the connections that carry records to one broker. A
	// second one is opened only while MaxInFlight full requests per round trip are
	// too few for a distant broker (max.connections.per.broker).
	MaxConnections int
	// Retries is how often a batch may be sent again before its deadline (retries).
	Retries int
	// RetryBackoff is the wait before the first retry (retry.backoff.ms). It
	// doubles, with jitter, up to RetryBackoffMax (retry.backoff.max.ms).
	RetryBackoff, RetryBackoffMax time.Duration

	// TransactionalID, if not empty, has the producer write in transactions only. It
	// names the producer across restarts: a new one fences the old (transactional.id).
	TransactionalID string
	// TransactionTimeout is how long a transaction may stay open after its first
	// request. DeliveryTimeout acts as at most this (transaction.timeout.ms).
	TransactionTimeout time.Duration

	// ConnectTimeout bounds dialling and the handshake (socket.connection.setup.timeout.ms).
	ConnectTimeout time.Duration
	// ReconnectBackoff is the wait after a failed connection (reconnect.backoff.ms).
	// It doubles, with jitter, up to ReconnectBackoffMax (reconnect.backoff.max.ms).
	ReconnectBackoff, ReconnectBackoffMax time.Duration
	// ConnectionMaxIdle closes a connection that has been idle this long; 0 never
	// does (connections.max.idle.ms).
	ConnectionMaxIdle time.Duration

	// MetadataMaxAge is how often metadata is renewed without a reason (metadata.max.age.ms).
	MetadataMaxAge time.Duration
	// MetadataMaxIdle is how long an unused topic is remembered (metadata.max.idle.ms).
	MetadataMaxIdle time.Duration
	// UnknownTopicWait is how long records wait for a topic that does not exist;
	// 0 is until their deadline (topic.metadata.propagation.max.ms).
	UnknownTopicWait time.Duration
	// AutoCreateTopics lets a broker create a missing topic, if it is set up to
	// (allow.auto.create.topics).
	AutoCreateTopics bool

	// Topics gives some topics settings of their own. A key is a topic's name, or a prefix
	// followed by *. The longest match wins, setting by setting (topics[NAME].SETTING).
	Topics map[string]TopicConfig

	made bool // by DefaultConfig

	// What Set keeps that has no field. A copy of the Config shares nothing that changes.
	security    secure.Settings
	codecLevels [CodecZstd + 1]int // Java has a level for each codec
	ignored     []string
}

// Idempotence is the value of enable.idempotence.
type Idempotence uint8

// The values of Config.Idempotence.
const (
	// IdempotenceAuto is on, unless Acks is not all, Retries is 0 or MaxInFlight is over 5.
	IdempotenceAuto Idempotence = iota
	// IdempotenceOn makes those settings an error.
	IdempotenceOn
	// IdempotenceOff lets a retry double or reorder records.
	IdempotenceOff
)

// DefaultConfig returns the default settings, for a cluster at these addresses.
func DefaultConfig(brokers ...string) Config {
	a, s := accumulator.DefaultConfig(), sender.DefaultConfig(brokers...)
	return Config{
		Brokers: s.Brokers, ClientID: s.ClientID,
		Linger: a.Linger, RideAlong: a.RideAlong, BatchSize: a.BatchSize, MaxRequestSize: a.MaxRequestSize,
		BufferMemory: a.BufferMemory, MaxBlock: time.Minute,
		DeliveryTimeout: a.DeliveryTimeout, RequestTimeout: s.RequestTimeout,
		Acks: s.Acks, MaxInFlight: s.MaxInFlight, MaxConnections: s.MaxConnections,
		Retries: s.Retries, RetryBackoff: s.RetryBackoff, RetryBackoffMax: s.RetryBackoffMax,
		ConnectTimeout: s.ConnectTimeout, ConnectionMaxIdle: s.ConnectionMaxIdle,
		ReconnectBackoff: s.ReconnectBackoff, ReconnectBackoffMax: s.ReconnectBackoffMax,
		MetadataMaxAge: s.MetadataMaxAge, MetadataMaxIdle: s.MetadataMaxIdle, AutoCreateTopics: s.AutoCreateTopics,
		TransactionTimeout: s.TransactionTimeout, made: true,
	}
}

// Parts validates the settings, and returns them as those of the two parts of
// a producer. The error names the first setting that is out of range, or at
// odds with another, and its value. It reads the files that security settings
// name, and the sender's TLS and SASL are what comes of those and of the fields.
func (c *Config) Parts() (accumulator.Config, sender.Config, error) {
	a := accumulator.Config{
		Linger: c.Linger, Strategy: c.Strategy, RideAlong: c.RideAlong,
		BatchSize: c.BatchSize, MaxRequestSize: c.MaxRequestSize, BufferMemory: c.BufferMemory, Overflow: c.Overflow,
		DeliveryTimeout: c.deliveryTimeout(), ExpiryPolicy: c.ExpiryPolicy,
		RequestTimeout: c.RequestTimeout, RetryBackoff: c.RetryBackoff,
	}
	s := sender.Config{
		ClientID: c.ClientID, CompressionLevel: c.compressionLevel(), Dial: c.Dial, Logger: c.Logger, Hooks: c.Hooks,
		Protocol: sender.Protocol{
			Brokers: c.Brokers, Acks: c.Acks, MaxInFlight: c.MaxInFlight, MaxConnections: c.MaxConnections, Compression: c.Compression,
			Retries: c.Retries, RetryBackoff: c.RetryBackoff, RetryBackoffMax: c.RetryBackoffMax,
			RequestTimeout: c.RequestTimeout, ConnectTimeout: c.ConnectTimeout, ConnectionMaxIdle: c.ConnectionMaxIdle,
			ReconnectBackoff: c.ReconnectBackoff, ReconnectBackoffMax: c.ReconnectBackoffMax,
			MetadataMaxAge: c.MetadataMaxAge, MetadataMaxIdle: c.MetadataMaxIdle,
			TransactionalID: c.TransactionalID, TransactionTimeout: c.TransactionTimeout,
			UnknownTopicWait: c.UnknownTopicWait, AutoCreateTopics: c.AutoCreateTopics, Partitioner: c.partitioner(),
			RackAware: c.RackAware, ClientRack: c.ClientRack,
		},
	}
	s.Idempotence = c.idempotent()
	a.Topics, s.Topics = c.topicParts()
	for _, validate := range []func() error{c.validateOwn, a.Validate, s.Validate} {
		if err := validate(); err != nil {
			return accumulator.Config{}, sender.Config{}, fmt.Errorf("weir: %w", err)
		}
	}
	layers, err := c.security.Resolve(c.layers())
	if err != nil {
		return accumulator.Config{}, sender.Config{}, fmt.Errorf("weir: %w", err)
	}
	s.TLS, s.SASL = layers.TLS, layers.SASL
	return a, s, nil
}

func (c *Config) layers() secure.Layers { return secure.Layers{TLS: c.TLS, SASL: c.SASL} }

func (c *Config) idempotent() bool {
	protocol := config.Sending{Acks: c.Acks, Retries: c.Retries, MaxInFlight: c.MaxInFlight}
	return c.Idempotence == IdempotenceOn || c.Idempotence == IdempotenceAuto && protocol.IdempotenceConflict() == nil
}

func (c *Config) deliveryTimeout() time.Duration {
	if c.TransactionalID == "" {
		return c.DeliveryTimeout
	}
	// A record that is stuck then expires with its cause, before its transaction times out without one.
	return min(c.DeliveryTimeout, c.TransactionTimeout)
}

func (c *Config) compressionLevel() int {
	if c.CompressionLevel == 0 && int(c.Compression) < len(c.codecLevels) {
		return c.codecLevels[c.Compression]
	}
	return c.CompressionLevel
}

func (c *Config) partitioner() partition.Partitioner {
	switch {
	case c.Partitioner != nil && c.Partitioner != partition.Java:
		return c.Partitioner
	case c.IgnoreKeys:
		return partition.Random
	}
	return partition.Java
}

func (c *Config) validateOwn() error {
	switch {
	case !c.made:
		return errors.New("a Config must start from DefaultConfig")
	case c.MaxBlock < 0:
		return fmt.Errorf("max.block.ms is %v: it must not be negative", c.MaxBlock)
	case c.TransactionalID != "" && c.TransactionTimeout <= c.Linger:
		return fmt.Errorf("transaction.timeout.ms is %v: it must be longer than linger.ms, which is %v", c.TransactionTimeout, c.Linger)
	case c.TransactionalID != "" && c.Overflow == OverflowDropOldest:
		return errors.New("buffer.overflow is drop-oldest, but a transaction cannot commit without a record: with transactional.id, use block or fail")
	case c.Idempotence > IdempotenceOff:
		return fmt.Errorf("enable.idempotence is %d: use IdempotenceAuto, IdempotenceOn or IdempotenceOff", c.Idempotence)
	}
	return bytopic.Validate(c.Topics, func(pattern string) error { return new(c.ForTopic(pattern)).validateOwn() })
}
