package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/weir/weir/bench/internal/nullbroker"
)

// A cluster is where one trial's records go.
type cluster struct {
	brokers, topics []string
	// finish returns what has arrived, and clears everything away.
	finish func() (records, bytes int64, err error)
}

func topicNames(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

// startNullCluster starts a null broker for one trial, in its own process, on one thread.
func startNullCluster(ctx context.Context, w workload) (cluster, error) {
	c := cluster{topics: topicNames("bench-", w.Topics)}
	cfg := nullbroker.Config{Brokers: w.Brokers, Topics: c.topics, Partitions: w.Partitions, Delay: w.Delay}
	process, err := startChild(ctx, "broker", cfg, "GOMAXPROCS=1")
	if err != nil {
		return c, err
	}
	c.finish = func() (int64, int64, error) {
		counts, err := finishChild[nullbroker.Counts](ctx, process)
		return counts.Records, counts.WireBytes, err
	}
	if err := process.stdout.Decode(&c.brokers); err != nil {
		_, _, cause := c.finish()
		return c, errors.Join(err, cause)
	}
	return c, nil
}

// brokerRole answers with the brokers' addresses, and with their counts when its input ends.
func brokerRole() error {
	var cfg nullbroker.Config
	if err := json.NewDecoder(os.Stdin).Decode(&cfg); err != nil {
		return err
	}
	c, err := nullbroker.Start(cfg)
	if err != nil {
		return err
	}
	answers := json.NewEncoder(os.Stdout)
	if err := answers.Encode(c.Addrs()); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, c.Close(), answers.Encode(c.Counts()))
}
