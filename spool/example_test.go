package spool_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir/weir"
	"github.com/weir/weir/spool"
)

func takeOrder(ctx context.Context, dir string, cfg weir.Config, order []byte) error {
	s, err := spool.Open(dir, cfg, spool.Options{MaxBytes: 10 << 30})
	if err != nil {
		return err
	}
	defer s.Close(ctx)

	if err := s.Append(ctx, weir.Record{Topic: "orders", Value: order}); err != nil {
		return err
	}
	return s.Sync(ctx) // after nil, it reaches Kafka, or is set aside if rejected or past its Deadline
}

// One process takes an order while the cluster is down, and the next delivers it.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "orders")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	var network kfake.VirtualNetwork
	cfg := weir.DefaultConfig("127.0.0.1:9092")
	cfg.Dial = network.DialContext

	if err := takeOrder(ctx, dir, cfg, []byte("tea")); err != nil {
		log.Panic(err)
	}
	for record, err := range spool.ReadWaiting(dir) {
		fmt.Printf("waiting: %s %v\n", record.Value, err)
	}

	cluster := kfake.MustCluster(kfake.Ports(9092), kfake.ListenFn(network.Listen), kfake.SeedTopics(1, "orders"))
	defer cluster.Close()
	s, err := spool.Open(dir, cfg, spool.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer s.Close(ctx)
	if err := s.Flush(ctx); err != nil {
		log.Panic(err)
	}
	fmt.Println("delivered:", s.Stats().Delivered)
	// Output:
	// waiting: tea <nil>
	// delivered: 1
}
