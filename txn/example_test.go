package txn_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir/weir"
	"github.com/weir/weir/txn"
)

// inMemory returns a broker with the topic "orders", and a transactional producer for it.
func inMemory() (*kfake.Cluster, *weir.Producer) {
	var network kfake.VirtualNetwork
	cluster := kfake.MustCluster(kfake.Ports(9092), kfake.ListenFn(network.Listen), kfake.SeedTopics(1, "orders"),
		kfake.BrokerConfigs(map[string]string{"message.max.bytes": "1000"}))
	cfg := weir.DefaultConfig(cluster.ListenAddrs()...)
	cfg.Dial, cfg.TransactionalID = network.DialContext, "orders-1"
	producer, err := weir.New(cfg)
	if err != nil {
		log.Panic(err)
	}
	return cluster, producer
}

// The broker rejects the first record as too large, so its transaction cannot
// commit. After the abort, the same producer goes on.
func ExampleError() {
	ctx := context.Background()
	cluster, producer := inMemory()
	defer cluster.Close()
	defer producer.Close(ctx)

	for _, size := range []int{5000, 50} {
		err := producer.BeginTransaction(ctx)
		if err == nil {
			err = producer.Produce(ctx, weir.Record{Topic: "orders", Value: make([]byte, size), Tag: uint64(size)}, nil)
		}
		if err == nil {
			err = producer.CommitTransaction(ctx)
		}
		if failure, ok := errors.AsType[*txn.Error](err); ok && failure.Recovery == txn.Abort {
			fmt.Println("record", failure.Failed.Tag, "is too large:", errors.Is(failure, weir.ErrRecordTooLarge))
			err = producer.AbortTransaction(ctx)
		}
		if err != nil {
			log.Panic(err)
		}
	}
	s := producer.Stats()
	fmt.Println(s.Aborts, "aborted,", s.Commits, "committed")
	// Output:
	// record 5000 is too large: true
	// 1 aborted, 1 committed
}

// A pipeline has read up to offset 41, and commits that with what it writes.
func ExampleOffset() {
	ctx := context.Background()
	cluster, producer := inMemory()
	defer cluster.Close()
	defer producer.Close(ctx)

	err := producer.Transact(ctx, func(ctx context.Context) error {
		if err := producer.Produce(ctx, weir.Record{Topic: "orders", Value: []byte("paid")}, nil); err != nil {
			return err
		}
		return producer.AddOffsets(ctx, txn.Group{ID: "billing"}, txn.Offset{Topic: "orders", Partition: 0, Offset: 42})
	})
	fmt.Println("committed:", err == nil)
	// Output: committed: true
}
