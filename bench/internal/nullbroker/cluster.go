// Package nullbroker is a Kafka cluster that keeps nothing. It reads the header
// of each batch, counts its records and acknowledges it, so that a benchmark
// measures the producer and not the broker.
//
// It does not check sequences or checksums, and a batch sent twice counts
// twice. Run it in a process of its own with GOMAXPROCS=1.
package nullbroker

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// MaxPartitions is the most partitions that a topic may have.
const MaxPartitions = 100_000

// Config describes a cluster.
type Config struct {
	Brokers    int // broker p % Brokers leads partition p
	Topics     []string
	Partitions int // of each topic

	// Delay holds back each Produce response while later requests are read,
	// as a network would, so pipelining can hide it.
	Delay time.Duration
	// NewLink, if not nil, is called for each connection. The function that it returns
	// is told of each Produce request as it is read, and gives a further delay.
	NewLink func() func(size, batches int) time.Duration `json:"-"`

	// Listen defaults to net.Listen. It is asked for a free port on loopback.
	Listen func(network, address string) (net.Listener, error) `json:"-"`
}

// Counts is what a cluster has received in well-formed Produce requests.
type Counts struct {
	Records, Batches int64 // those accepted
	Requests         int64
	WireBytes        int64 // whole requests, with their framing
}

// Cluster is a running set of brokers.
type Cluster struct {
	delay       time.Duration
	newLink     func() func(size, batches int) time.Duration
	listeners   []net.Listener // by node ID
	topics      []*topic
	byName      map[string]*topic
	byID        map[[16]byte]*topic
	producerIDs atomic.Int64
	running     sync.WaitGroup

	mu     sync.Mutex // guards the fields below
	conns  map[net.Conn]struct{}
	closed bool
	counts Counts
	fault  error // the first request that was not understood
}

type topic struct {
	name string
	id   [16]byte
	ends []atomic.Int64 // the next offset of each partition
}

// Start starts a cluster.
func Start(cfg Config) (*Cluster, error) {
	switch {
	case cfg.Brokers < 1:
		return nil, fmt.Errorf("null broker: %d brokers; want at least 1", cfg.Brokers)
	case cfg.Partitions < 1 || cfg.Partitions > MaxPartitions:
		return nil, fmt.Errorf("null broker: %d partitions; want 1 to %d", cfg.Partitions, MaxPartitions)
	case cfg.Delay < 0:
		return nil, fmt.Errorf("null broker: negative delay %v", cfg.Delay)
	}
	if cfg.Listen == nil {
		cfg.Listen = net.Listen
	}
	c := &Cluster{
		delay:   cfg.Delay,
		newLink: cfg.NewLink,
		byName:  map[string]*topic{},
		byID:    map[[16]byte]*topic{},
		conns:   map[net.Conn]struct{}{},
	}
	for i, name := range cfg.Topics {
		t := &topic{name: name, ends: make([]atomic.Int64, cfg.Partitions)}
		copy(t.id[:], fmt.Sprintf("%016d", i))
		c.topics = append(c.topics, t)
		c.byName[name], c.byID[t.id] = t, t
	}
	for range cfg.Brokers {
		l, err := cfg.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, errors.Join(fmt.Errorf("null broker: %w", err), c.Close())
		}
		c.listeners = append(c.listeners, l)
	}
	for node := range c.listeners {
		c.running.Go(func() { c.accept(node) })
	}
	return c, nil
}

// Addrs returns the brokers' addresses, by node ID.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.listeners))
	for node, l := range c.listeners {
		addrs[node] = l.Addr().String()
	}
	return addrs
}

// Counts returns the totals so far. A request is counted before it is answered.
func (c *Cluster) Counts() Counts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts
}

// Close stops the cluster. Its error is the first fault that the cluster met,
// such as a request that it could not understand.
func (c *Cluster) Close() error {
	c.mu.Lock()
	c.closed = true
	for _, l := range c.listeners {
		_ = l.Close()
	}
	for nc := range c.conns {
		_ = nc.Close()
	}
	c.mu.Unlock()
	c.running.Wait()
	return c.fault
}

func (c *Cluster) leader(partition int) int { return partition % len(c.listeners) }

func (c *Cluster) accept(node int) {
	for {
		nc, err := c.listeners[node].Accept()
		if err != nil {
			c.report(err)
			return
		}
		c.mu.Lock()
		c.conns[nc] = struct{}{}
		if c.closed {
			_ = nc.Close()
		}
		c.mu.Unlock()
		c.running.Go(func() {
			c.serve(nc, node)
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.conns, nc)
		})
	}
}

func (c *Cluster) report(fault error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fault == nil && !c.closed {
		c.fault = fmt.Errorf("null broker: %w", fault)
	}
}

func (c *Cluster) count(n Counts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts.Records += n.Records
	c.counts.Batches += n.Batches
	c.counts.Requests += n.Requests
	c.counts.WireBytes += n.WireBytes
}
