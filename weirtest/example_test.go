package weirtest_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/weirtest"
)

func Example() {
	t := new(fakeT) // a test has its *testing.T
	defer t.end()

	cluster := weirtest.New(t, weirtest.Brokers(2))
	cluster.CreateTopic("orders", 1)
	producer := cluster.NewProducer(cluster.Config())

	ctx := context.Background()
	for _, item := range []string{"tea", "cake"} {
		if _, err := producer.ProduceSync(ctx, weir.Record{Topic: "orders", Value: []byte(item)}); err != nil {
			t.Fatalf("%v", err)
		}
		cluster.Inject(fault.MoveLeader(1))
	}

	cluster.Verify()
	for _, r := range cluster.Records("orders") {
		fmt.Println(r.Offset, string(r.Value))
	}
	fmt.Println("failures:", t.failures)
	// Output:
	// 0 tea
	// 1 cake
	// failures: []
}

func ExampleCluster_Inject() {
	t := new(fakeT) // a test has its *testing.T
	defer t.end()

	cluster := weirtest.New(t)
	cluster.CreateTopic("orders", 1)
	cfg := cluster.Config()
	cfg.Retries = 0
	producer := cluster.NewProducer(cfg)

	for _, name := range []string{"NOT_ENOUGH_REPLICAS", "NOT_ENOUGH_REPLICAS_AFTER_APPEND"} {
		cluster.Inject(fault.Error(name).In("orders"))
		_, err := producer.ProduceSync(context.Background(), weir.Record{Topic: "orders"})
		if failure, ok := errors.AsType[*weir.DeliveryError](err); ok {
			fmt.Println("maybe written:", failure.MaybeWritten, "stored:", len(cluster.Records("orders")))
		}
	}
	// Output:
	// maybe written: false stored: 0
	// maybe written: true stored: 1
}
