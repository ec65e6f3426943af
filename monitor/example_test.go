package monitor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/monitor"
)

// withoutNetwork returns settings under which every record expires after a second.
func withoutNetwork() weir.Config {
	cfg := weir.DefaultConfig("kafka:9092")
	cfg.DeliveryTimeout = time.Second
	cfg.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no route") }
	return cfg
}

func ExampleHooks() {
	cfg := withoutNetwork()
	cfg.Hooks = monitor.Hooks{
		Warning: func(w monitor.Warning) { fmt.Println("warning:", w.Topic, w.Cause, w.Err) },
		Batch:   func(e accumulator.Event) { fmt.Println("batch:", e.Topic, e.Kind, e.Records) },
	}
	producer, err := weir.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	defer producer.Close(ctx) // it returns when every hook has run

	_, _ = producer.ProduceSync(ctx, weir.Record{Topic: "orders"})
	// Output:
	// warning: orders unreachable no route
	// batch: orders failed 1
}

func ExampleStats() {
	producer, err := weir.New(withoutNetwork())
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	defer producer.Close(ctx)
	_, _ = producer.ProduceSync(ctx, weir.Record{Topic: "orders"}, weir.Record{Topic: "refunds"})

	s := producer.Stats()
	fmt.Println(s.Delivered, "delivered,", s.Expired, "expired:", s.Causes)
	// Output: 0 delivered, 2 expired: map[unreachable:2]
}
