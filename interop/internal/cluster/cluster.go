//go:build unix

// Package cluster runs real Apache Kafka brokers, in KRaft mode on loopback,
// and kills, freezes, resumes and restarts them.
//
// No broker outlives the process that started it, however that process ends.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/interop/internal/jvm"
)

// DefaultVersion is the Kafka release that runs unless another is asked for.
const DefaultVersion = "4.4.0"

// startTimeout is generous because the machine may be small and busy. A node
// that fails to start is noticed at once.
const startTimeout = 2 * time.Minute

// Config describes a cluster. Only Dir is required.
type Config struct {
	// Dir holds each node's settings, data and log. It belongs to the caller.
	Dir string
	// Version is a Kafka release on Maven Central. Empty means DefaultVersion.
	Version string
	// Brokers is the number of brokers; zero means one. A single broker is its
	// own controller. Several share a separate one, so that any of them can
	// fail without taking the quorum along.
	Brokers int
	// Port is the first broker's port. Zero, as for all others, picks a free one.
	Port int
	// Properties are broker settings that add to this package's or override them.
	Properties map[string]string
	// Listeners gives every broker more listeners beside the plain one: for each
	// name, a security protocol such as SASL_SSL. See [Node.Listeners].
	Listeners map[string]string
	// FormatArgs are more arguments for Kafka's storage tool, such as
	// "--feature", "transaction.version=1".
	FormatArgs []string
	// Lifeline, if set, replaces the tie to this process: a node lives until it
	// reads a line or the end from this file.
	Lifeline *os.File
}

// A Cluster is a set of running brokers.
type Cluster struct {
	// Brokers holds the broker with ID i+1 at index i.
	Brokers []*Node

	nodes []*Node    // the brokers and the controller
	pipe  []*os.File // both ends of the default lifeline
}

// Start fetches Kafka if need be, formats and starts a cluster, and returns
// once every broker serves clients. The context bounds only the start.
func Start(ctx context.Context, cfg Config) (_ *Cluster, err error) {
	if cfg.Dir == "" || cfg.Brokers < 0 {
		return nil, fmt.Errorf("a cluster needs a directory and a broker, not %q and %d", cfg.Dir, cfg.Brokers)
	}
	cfg.Brokers = max(cfg.Brokers, 1)
	jars, err := jvm.Resolve(ctx, jvm.Broker, cmp.Or(cfg.Version, DefaultVersion))
	if err != nil {
		return nil, err
	}

	c := new(Cluster)
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	if cfg.Lifeline == nil {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		cfg.Lifeline, c.pipe = r, []*os.File{r, w}
	}
	if c.nodes, err = layOut(ctx, cfg, jars); err != nil {
		return nil, err
	}
	c.Brokers = c.nodes[:cfg.Brokers]

	group, ctx := errgroup.WithContext(ctx)
	for _, node := range c.nodes {
		group.Go(func() error {
			if err := node.format(ctx, cfg.FormatArgs); err != nil {
				return err
			}
			return node.start(ctx, len(c.Brokers))
		})
	}
	return c, group.Wait()
}

// Addrs returns the brokers' addresses, for use as bootstrap servers.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.Brokers))
	for i, broker := range c.Brokers {
		addrs[i] = broker.Addr
	}
	return addrs
}

// Close kills every node and waits until they are gone.
func (c *Cluster) Close() error {
	var errs []error
	for _, node := range c.nodes {
		errs = append(errs, node.Kill())
	}
	for _, end := range c.pipe {
		errs = append(errs, end.Close())
	}
	c.pipe = nil
	return errors.Join(errs...)
}
