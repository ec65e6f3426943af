package accumulator_test

import (
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/weir/weir/accumulator"
)

// The whole driving loop, in virtual time. A real one sleeps until the next
// wake, or until an append makes Changed true.
func Example() {
	cfg := accumulator.DefaultConfig()
	cfg.Linger = 20 * time.Millisecond
	acc, err := accumulator.New(cfg, time.Now())
	if err != nil {
		log.Fatal(err)
	}
	const broker = 1
	acc.Queue("orders", 0).Route(0, broker)

	for tag := range uint64(3) {
		record := accumulator.Record{Topic: "orders", Partition: accumulator.To(0), Value: []byte("an order"), Tag: tag}
		if err := acc.Append(0, record, func(r accumulator.Result) { fmt.Println("record", r.Tag, "is at offset", r.Offset) }); err != nil {
			log.Fatal(err)
		}
	}

	for now, busy := time.Duration(0), true; busy; now, busy = acc.NextWake() {
		acc.Expire(now, nil)
		// NextWake does not count what is ready, so leave none of that behind.
		for ready := acc.Ready(now, nil); len(ready) > 0; ready = acc.Ready(now, nil) {
			for _, batch := range acc.Drain(now, ready[0], nil) {
				fmt.Printf("%v: sending %d records (%v)\n", now, batch.Len(), batch.Reason())
				if batch.Attempts() == 1 {
					acc.Retry(now, batch, accumulator.Attempt{Err: errors.New("busy"), Unwritten: true}, 100*time.Millisecond)
				} else {
					acc.Ack(now, batch, 500, -1)
				}
			}
		}
		for acc.RunCallbacks() {
		}
	}
	// Output:
	// 20ms: sending 3 records (linger)
	// 120ms: sending 3 records (linger)
	// record 0 is at offset 500
	// record 1 is at offset 501
	// record 2 is at offset 502
}

// Two minutes pass at once, and the record comes back for a dead-letter queue.
func ExampleAccumulator_Expire() {
	acc, err := accumulator.New(accumulator.DefaultConfig(), time.Now())
	if err != nil {
		log.Fatal(err)
	}
	record := accumulator.Record{Topic: "orders", Partition: accumulator.To(0), Value: []byte("an order")}
	if err := acc.Append(0, record, func(r accumulator.Result) {
		failed, _ := r.Record()
		fmt.Printf("%q: %v\n", failed.Value, r.Err)
	}); err != nil {
		log.Fatal(err)
	}

	deadline, _ := acc.NextWake() // the partition has no route, so nothing else is due
	acc.Expire(deadline, nil)
	acc.RunCallbacks()
	// Output:
	// "an order": Expiring 1 record(s) for orders-0:120000 ms has passed since batch creation. Cause: no-leader. The records were not written (0 attempt(s); 120000 ms awaiting metadata).
}

// Records may come before their topic's partitions are known.
func ExampleAccumulator_Assign() {
	acc, err := accumulator.New(accumulator.DefaultConfig(), time.Now())
	if err != nil {
		log.Fatal(err)
	}
	for _, key := range []string{"ant", "bear", "cat"} {
		if err := acc.Append(0, accumulator.Record{Topic: "animals", Key: []byte(key)}, nil); err != nil {
			log.Fatal(err)
		}
	}

	const now, broker = time.Second, 1
	acc.Assign(now, "animals", func(key []byte, _ int) (int32, error) { return int32(len(key) % 2), nil })
	for _, queue := range acc.Unrouted(nil) {
		queue.Route(now, broker)
	}
	for _, batch := range acc.Drain(now, broker, nil) {
		for record := range batch.Records() {
			fmt.Printf("%s goes to partition %d\n", record.Key, batch.Partition())
		}
		acc.Ack(now, batch, 0, -1)
	}
	// Output:
	// ant goes to partition 1
	// cat goes to partition 1
	// bear goes to partition 0
}

// whileBusy holds batches back only while a request awaits its response.
type whileBusy struct{}

func (whileBusy) Wait(batch accumulator.BatchInfo, path accumulator.Path) time.Duration {
	if path.InFlight == 0 {
		return 0
	}
	return 50*time.Millisecond - batch.Age
}

func ExampleStrategy() {
	cfg := accumulator.DefaultConfig()
	cfg.Strategy = whileBusy{}
	acc, err := accumulator.New(cfg, time.Now())
	if err != nil {
		log.Fatal(err)
	}
	const broker = 1
	acc.Queue("orders", 0).Route(0, broker)
	acc.SetPath(0, broker, accumulator.Path{InFlight: 1})
	if err := acc.Append(0, accumulator.Record{Topic: "orders", Partition: accumulator.To(0)}, nil); err != nil {
		log.Fatal(err)
	}

	const now = 10 * time.Millisecond
	fmt.Println("ready while busy:", acc.Ready(now, nil))
	acc.SetPath(now, broker, accumulator.Path{InFlight: 0})
	fmt.Println("ready when idle:", acc.Ready(now, nil))
	// Output:
	// ready while busy: []
	// ready when idle: [1]
}
