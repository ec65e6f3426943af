//go:build unix

// Command chaos sends numbered records to three Apache Kafka brokers while it
// kills, freezes and restarts them and breaks connections. Then it reads
// everything back and checks the producer's contract. It is behind "make chaos".
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/interop/internal/cluster"
)

// patience bounds every step, so that a hang ends the run by name.
const patience = 3 * time.Minute

type options struct {
	version string
	seed    uint64
	rounds  int
	records int64
}

func main() {
	var opts options
	flag.StringVar(&opts.version, "version", "", "the Kafka `release` to run (default "+cluster.DefaultVersion+")")
	flag.Uint64Var(&opts.seed, "seed", rand.Uint64N(1e6), "picks the order of the faults and the brokers that they hit")
	flag.IntVar(&opts.rounds, "rounds", 1, "how often each fault comes, at least")
	flag.Int64Var(&opts.records, "records", 0, "go on with more faults until so many records are acknowledged")
	flag.Parse()
	if flag.NArg() > 0 || opts.rounds < 1 {
		fmt.Fprintln(os.Stderr, "usage: chaos [-version RELEASE] [-seed N] [-rounds N] [-records N], with at least one round")
		os.Exit(2)
	}
	log.SetFlags(log.Ltime)
	if err := run(opts); err != nil {
		log.Fatal("FAILED: ", err)
	}
	log.Print("the contract held")
}

func run(opts options) error {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	dir, err := os.MkdirTemp("", "weir-chaos-")
	if err != nil {
		return err
	}
	log.Printf("starting three brokers; the seed is %d", opts.seed)
	c, err := cluster.Start(ctx, cluster.Config{Dir: dir, Version: opts.version, Brokers: 3, Properties: map[string]string{
		"min.insync.replicas":     "2",
		"replica.lag.time.max.ms": "5000",
	}})
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	if err := errors.Join(exercise(ctx, c, opts), c.Close()); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nThe brokers' logs and data are kept in %s", err, dir)
	}
	return errors.Join(context.Cause(ctx), os.RemoveAll(dir))
}

func exercise(ctx context.Context, c *cluster.Cluster, opts options) error {
	wires := new(network)
	var loads []*load
	for _, p := range profiles {
		l, err := newLoad(ctx, c, p, wires.dial)
		if err != nil {
			return err
		}
		defer l.abandon()
		loads = append(loads, l)
	}
	brokers, err := newSaboteur(c, opts.seed)
	if err != nil {
		return err
	}
	defer brokers.client.Close()

	start := time.Now()
	if err := storm(ctx, brokers, wires, loads, opts); err != nil {
		return err
	}
	lasted := time.Since(start)

	log.Print("all is healed; flushing, and reading back")
	for _, l := range loads {
		if err := l.finish(ctx); err != nil {
			return fmt.Errorf("%s: %w", l.name, err)
		}
	}
	wires.settle()
	var violations []error
	for _, l := range loads {
		if err := l.verify(ctx, c); err != nil {
			violations = append(violations, fmt.Errorf("%s: %w", l.name, err))
		}
	}
	return errors.Join(append(violations, report(os.Stdout, lasted, brokers, wires, loads))...)
}

// storm runs the loads and both kinds of fault together, until there has been enough.
func storm(ctx context.Context, brokers *saboteur, wires *network, loads []*load, opts options) error {
	group, ctx := errgroup.WithContext(ctx)
	over := make(chan struct{})
	for _, l := range loads {
		for source := range int32(sources) {
			group.Go(func() error { return l.send(ctx, source, over) })
		}
	}
	group.Go(func() error {
		wires.disturb(opts.seed, over)
		return nil
	})
	group.Go(func() error {
		defer close(over)
		for n := 0; n < opts.rounds*len(brokerFaults) || acknowledged(loads) < opts.records; n++ {
			before := acknowledged(loads)
			if err := brokers.strike(ctx); err != nil {
				return err
			}
			if acknowledged(loads) == before {
				return errors.New("no record was acknowledged from before a fault until after it had healed")
			}
		}
		return nil
	})
	return group.Wait()
}

func acknowledged(loads []*load) (n int64) {
	for _, l := range loads {
		n += l.producer.Stats().Delivered
	}
	return n
}
