package sender_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/testcluster"
	"github.com/weir/weir/sender"
)

func Example() {
	address, stop := startBroker("orders")
	defer stop()

	acc, err := accumulator.New(accumulator.DefaultConfig(), time.Now())
	if err != nil {
		log.Panic(err)
	}
	s, err := sender.New(acc, sender.DefaultConfig(address))
	if err != nil {
		log.Panic(err)
	}
	report := func(r accumulator.Result) { fmt.Println("offset", r.Offset, "error", r.Err) }
	record := accumulator.Record{Topic: "orders", Value: []byte("tea")}
	if err := s.Append(&record, accumulator.AppendOptions{Done: report}); err != nil {
		log.Panic(err)
	}
	if err := s.Close(context.Background()); err != nil {
		log.Panic(err)
	}
	// Output: offset 0 error <nil>
}

func startBroker(topic string) (address string, stop func()) {
	cluster, err := testcluster.Start(testcluster.Config{Brokers: 1, Loopback: true})
	if err == nil {
		err = cluster.CreateTopic(topic, 1)
	}
	if err != nil {
		log.Panic(err)
	}
	return cluster.Addrs()[0], cluster.Close
}
