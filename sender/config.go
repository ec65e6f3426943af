package sender

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/weir/weir/internal/core/bytopic"
	"github.com/weir/weir/internal/core/config"
	"github.com/weir/weir/monitor"
	"github.com/weir/weir/wire"
)

// Config holds a sender's settings. Start from [DefaultConfig].
type Config struct {
	Protocol

	// ClientID names this client in the broker's logs and quotas (client.id).
	ClientID string
	// CompressionLevel is the codec's level; 0 is its default (compression.level).
	CompressionLevel int
	// Dial opens a connection. It gets the address unresolved, and must return
	// when its context ends. If it is nil, a [net.Dialer] is used.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// TLS, if not nil, encrypts every connection. Unless it names a server, each
	// broker's certificate is checked against the host that was dialled.
	TLS *tls.Config
	// SASL, if not nil, logs in on every connection.
	SASL sasl.Mechanism
	// Logger is warned of expiries and rejections, of batches that have used half of
	// their time, and of errors that hold records up. If it is nil, nothing is logged
	// but a panic, an exit or a wait in the application's code, which goes to [slog.Default].
	Logger *slog.Logger
	// Hooks are told of each batch, each request and each early warning.
	Hooks monitor.Hooks
}

// Protocol holds the settings that decide what is sent, where and when. It is a
// struct, and each field has the same name, type and meaning in the Config of
// package weir, except that Idempotence is a bool:
//
//   - The cluster: Brokers, MetadataMaxAge, MetadataMaxIdle, UnknownTopicWait, AutoCreateTopics.
//   - Requests: Acks, Idempotence, MaxInFlight, RequestTimeout, Compression.
//   - Placement: Partitioner, RackAware, ClientRack.
//   - Retries: Retries, RetryBackoff, RetryBackoffMax.
//   - Connections: MaxConnections, ConnectTimeout, ReconnectBackoff, ReconnectBackoffMax, ConnectionMaxIdle.
//   - Transactions: TransactionalID, TransactionTimeout.
//
// Its field Topics is a map of [TopicConfig], by a topic's name or a prefix followed by *.
type Protocol config.Sending

// TopicConfig holds the settings that some topics have for themselves. It is a struct of
// pointers, of which a nil one inherits: Acks, Idempotence, Compression, CompressionLevel and Partitioner.
type TopicConfig = config.Topic

// DefaultConfig returns the settings that a producer has by default.
func DefaultConfig(brokers ...string) Config {
	return Config{
		ClientID: "weir",
		Protocol: Protocol{
			Brokers:             brokers,
			Acks:                wire.AcksAll,
			Idempotence:         true,
			MaxInFlight:         5,
			MaxConnections:      4,
			Retries:             math.MaxInt32,
			RetryBackoff:        100 * time.Millisecond,
			RetryBackoffMax:     time.Second,
			RequestTimeout:      30 * time.Second,
			ConnectTimeout:      10 * time.Second,
			ReconnectBackoff:    50 * time.Millisecond,
			ReconnectBackoffMax: time.Second,
			ConnectionMaxIdle:   3 * time.Minute, // under the 4 minutes at which Azure's load balancers drop one
			MetadataMaxAge:      5 * time.Minute,
			MetadataMaxIdle:     5 * time.Minute,
			AutoCreateTopics:    true,
			TransactionTimeout:  time.Minute,
		},
	}
}

// Validate returns an error that names the first setting that is out of range,
// or at odds with another.
func (c *Config) Validate() error {
	if len(c.ClientID) > math.MaxInt16 {
		return fmt.Errorf("client.id has %d bytes: the limit is %d", len(c.ClientID), math.MaxInt16)
	}
	if err := c.Compression.CheckLevel(c.CompressionLevel); err != nil {
		return err
	}
	protocol := (*config.Sending)(&c.Protocol)
	return cmp.Or(protocol.Validate(), bytopic.Validate(c.Topics, func(pattern string) error {
		own, level := protocol.ForTopic(pattern, c.CompressionLevel)
		return own.Compression.CheckLevel(level)
	}))
}
