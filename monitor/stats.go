package monitor

import (
	"time"

	"github.com/weir/weir/accumulator"
)

// Stats is a snapshot of a producer. Counts and times are totals, so the
// difference of two snapshots gives a rate, and a quotient a mean.
type Stats struct {
	accumulator.Stats // records, batches and memory
	Traffic           // with all brokers, past and present

	// TimeLeft is the time until the oldest record expires. With none outstanding
	// it is DeliveryTimeout, which under the legacy policy is the request timeout and the linger.
	TimeLeft, DeliveryTimeout time.Duration
	// MetadataAge is the time since the cluster last gave metadata, or 0 if it never has.
	MetadataAge time.Duration

	BlockedTime time.Duration // that callers have spent waiting for memory
	Refused     int64         // records that got ErrBufferFull

	Commits, Aborts int64 // transactions

	// DroppedEvents counts those that [Hooks] missed by falling too far behind.
	DroppedEvents int64

	Brokers []BrokerStats            // in order of ID
	Topics  []accumulator.TopicStats // in order of name
}

// Traffic counts Produce requests, and the connections that carry them.
type Traffic struct {
	Requests  int64 // made
	WireBytes int64 // their size, after compression
	InFlight  int   // those that await a response

	Responses    int64         // with acks 0, a completed write counts as one
	ResponseTime time.Duration // from those requests to their responses
	ThrottleTime time.Duration // that the responses imposed under a quota

	Connections        int   // that are ready now
	ConnectionFailures int64 // the producer's total includes the connection for metadata
}

// BrokerStats describes one broker.
type BrokerStats struct {
	Broker  int32
	Address string
	Traffic

	Partitions int  // that it leads, in the topics that are in use
	Down       bool // its last connection failed, and no new one is ready
}
