package weir_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testcluster"
)

func Example() {
	address, stop := startBroker("orders")
	defer stop()

	producer, err := weir.New(weir.DefaultConfig(address))
	if err != nil {
		log.Panic(err)
	}
	report := func(r weir.Result) { fmt.Println("offset", r.Offset, "error", r.Err) }
	ctx := context.Background()
	for _, order := range []string{"tea", "cake"} {
		record := weir.Record{Topic: "orders", Key: []byte("table 4"), Value: []byte(order)}
		if err := producer.Produce(ctx, record, report); err != nil {
			log.Panic(err)
		}
	}
	// Close sends what is buffered, and waits for the callbacks.
	if err := producer.Close(ctx); err != nil {
		log.Panic(err)
	}
	// Output:
	// offset 0 error <nil>
	// offset 1 error <nil>
}

func ExampleProducer_ProduceSync() {
	address, stop := startBroker("orders")
	defer stop()
	producer, err := weir.New(weir.DefaultConfig(address))
	if err != nil {
		log.Panic(err)
	}
	ctx := context.Background()
	defer producer.Close(ctx)

	results, _ := producer.ProduceSync(ctx,
		weir.Record{Topic: "orders", Value: []byte("tea")},
		weir.Record{Topic: "orders", Value: make([]byte, 2<<20)},
		weir.Record{Topic: "orders", Value: []byte("cake")})
	for _, r := range results {
		fmt.Println("offset", r.Offset, "too large:", errors.Is(r.Err, weir.ErrRecordTooLarge))
	}
	// Output:
	// offset 0 too large: false
	// offset -1 too large: true
	// offset 1 too large: false
}

// A failure names its cause, says whether the record may be in the log, and gives
// the record back.
func ExampleDeliveryError() {
	address, stop := startBroker("orders")
	defer stop()
	cfg := weir.DefaultConfig(address)
	cfg.UnknownTopicWait = 10 * time.Millisecond
	producer, err := weir.New(cfg)
	if err != nil {
		log.Panic(err)
	}
	ctx := context.Background()
	defer producer.Close(ctx)

	results, err := producer.ProduceSync(ctx, weir.Record{Topic: "odors", Value: []byte("tea")})
	if failure, ok := errors.AsType[*weir.DeliveryError](err); ok {
		record, _ := results[0].Record()
		fmt.Printf("%s: cause %v, maybe written: %t\n", record.Value, failure.Cause, failure.MaybeWritten)
	}
	// Output: tea: cause unknown-topic, maybe written: false
}

func ExampleConfig_Set() {
	cfg := weir.DefaultConfig()
	fmt.Println(cfg.Set("linger.ms", "20"), cfg.Linger)
	fmt.Println(cfg.Set("linger.msec", "20"))
	// Output:
	// <nil> 20ms
	// weir: unknown setting "linger.msec"; did you mean linger.ms?
}

// startBroker stands in for a Kafka broker that has one topic.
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
