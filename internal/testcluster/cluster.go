// Package testcluster is the cluster behind package weirtest and behind "weir broker":
// see [Service]. It has controls that only weir's own tests need: see [Config] and [Probe].
//
// Each broker is a front that stands before one node of kfake. The front reads a
// request, applies the faults, checks the encoding and notes what was stored;
// kfake decides leadership, sequences and offsets. Because the front owns the
// connection, it can store a request and lose the answer, or handle one whose
// connection is long gone. A node of a real cluster can take the place of kfake's.
package testcluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir/internal/testcluster/budget"
	"github.com/weir/weir/internal/testcluster/decode"
)

// MaxBrokers bounds Config.Brokers.
const MaxBrokers = 100

// An Option is a change to a Config. It is opaque, as package weirtest hands it to users.
type Option struct{ change func(*Config) }

// With makes an Option.
func With(change func(*Config)) Option { return Option{change} }

// Apply makes the changes, in order.
func (c *Config) Apply(opts []Option) {
	for _, opt := range opts {
		if opt.change != nil {
			opt.change(c)
		}
	}
}

// Config describes a cluster.
type Config struct {
	Brokers  int
	Racks    int // that the brokers take in turn, or 0 for none
	Loopback bool
	// AutoCreate is the number of partitions of a topic that a metadata request
	// creates. With 0, none is created.
	AutoCreate int

	// MaxVersions lowers the highest version that brokers speak of some requests.
	MaxVersions map[kmsg.Key]int16
	// EpochPerProducer keeps kfake's habit of fencing a producer's old epoch in
	// every partition once one has seen the new. Kafka does so per partition.
	EpochPerProducer bool
	// AnswerAcksNone answers Produce requests with acks 0, as some services do.
	AnswerAcksNone bool
	// Discard neither decodes nor keeps records, so that the heap shows the producer alone.
	Discard bool
	// KeepInboxes holds on to the receive buffers of closed connections, so that their memory does not seem to go with a producer.
	KeepInboxes bool
	// Probe, if not nil, sees every request and may divert it.
	Probe *Probe
	// TLS, if not nil, is the brokers' side of it. In memory they are broker-0.invalid and so on.
	TLS *tls.Config
	// SASL, if not nil, makes brokers demand a login.
	SASL *SASL
	// Service, if not nil, makes the cluster fit for any client and any length of time.
	Service *Service
}

// A Cluster is a set of brokers in this process. It is safe for concurrent use.
type Cluster struct {
	cfg      Config
	kfake    *kfake.Cluster // nil with an upstream cluster
	brokers  []*broker
	decoder  *decode.Decoder
	routines sync.WaitGroup
	life     context.Context // ends at Close
	end      context.CancelFunc
	inHand   atomic.Int64   // the bytes that count against maxInHand
	budget   *budget.Budget // heeded only by a service

	examiner     *kfake.Cluster // nil without SASL
	examinerNode *nodeListener

	// mu guards what follows, and the brokers' faults and sessions. It is held
	// while kfake handles a request that reads or changes a topic, so that both
	// agree. kfake answers those at once, so this never stops a synctest clock.
	mu         sync.Mutex
	changed    chan struct{} // closed and replaced when a fault changes or a session is cut
	closed     bool
	topics     map[string]*topic
	topicsByID map[[16]byte]*topic
	log        []Entry
	violations []error
	origins    map[ends]int
	conns      int
	partitions int // of all topics
	retained   retention
	aliased    []int64  // the producer ID for each alias, from alias 1 on; only appended to
	inboxes    []*inbox // see Config.KeepInboxes
}

// Start returns a running cluster without topics.
func Start(cfg Config) (*Cluster, error) {
	if cfg.Brokers < 1 || cfg.Brokers > MaxBrokers {
		return nil, fmt.Errorf("a cluster has from 1 to %d brokers, not %d", MaxBrokers, cfg.Brokers)
	}
	if cfg.Racks < 0 || cfg.Racks > cfg.Brokers {
		return nil, fmt.Errorf("%d broker(s) cannot fill %d racks", cfg.Brokers, cfg.Racks)
	}
	if cfg.AutoCreate != 0 {
		if err := checkPartitions(0, cfg.AutoCreate); err != nil {
			return nil, err
		}
	}
	depth := decode.Strict
	if cfg.Discard {
		depth = decode.HeadersOnly
	} else if cfg.Service != nil {
		depth = decode.Lenient
	}
	decoder, err := decode.New(depth)
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		cfg: cfg, decoder: decoder, budget: budget.New(maxKept), changed: make(chan struct{}),
		topics: map[string]*topic{}, topicsByID: map[[16]byte]*topic{}, origins: map[ends]int{},
	}
	c.life, c.end = context.WithCancel(context.Background())
	if c.proxies() {
		err = c.addUpstreamBrokers()
	} else if c.kfake, err = kfake.NewCluster(c.kfakeOptions()...); err == nil && cfg.SASL != nil {
		err = c.startExaminer()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	for _, b := range c.brokers {
		if b.socket != nil {
			b.socket.Serve(func(conn net.Conn) { c.accept(b, conn) })
		}
	}
	return c, nil
}

func (c *Cluster) kfakeOptions() []kfake.Opt {
	// The front applies each topic's limit.
	settings := map[string]string{"message.max.bytes": strconv.Itoa(math.MaxInt32)}
	if c.cfg.Service != nil {
		settings["log.segment.bytes"] = strconv.Itoa(segmentBytes)
	}
	opts := []kfake.Opt{
		kfake.NumBrokers(c.cfg.Brokers),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return c.addNode() }),
		kfake.BrokerConfigs(settings),
	}
	if c.cfg.Discard {
		opts = append(opts, kfake.BlackholeProduce())
	}
	if len(c.cfg.MaxVersions) > 0 {
		versions := kversion.Stable()
		for key, highest := range c.cfg.MaxVersions {
			versions.SetMaxKeyVersion(key.Int16(), highest)
		}
		opts = append(opts, kfake.MaxVersions(versions))
	}
	return opts
}

// Close stops the cluster and drops the requests that it had not handled.
func (c *Cluster) Close() {
	c.mu.Lock()
	c.closed = true
	for _, b := range c.brokers {
		b.cutLocked()
	}
	c.announceLocked()
	c.mu.Unlock()
	c.end()
	for _, b := range c.brokers {
		if b.socket != nil {
			b.socket.Close()
		}
	}
	if c.kfake != nil {
		c.kfake.Close()
	}
	if c.examiner != nil {
		c.examiner.Close()
	}
	c.routines.Wait()
	c.decoder.Close()
}

// Violations returns, once, the ways in which clients have broken the protocol.
func (c *Cluster) Violations() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := errors.Join(c.violations...)
	c.violations = nil
	return err
}

func (s *session) violate(err error) {
	const listed = 5
	c := s.cluster
	c.observer().Objected(s.client.RemoteAddr().String(), err)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.violations) < listed {
		c.violations = append(c.violations, err)
	}
}

func (c *Cluster) announceLocked() {
	close(c.changed)
	c.changed = make(chan struct{})
}

var errClosed = errors.New("the cluster is closed")
