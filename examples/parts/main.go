// Parts puts an accumulator and a sender together by hand, to watch each step in
// the life of a batch, which a weir.Producer keeps to itself.
//
//	go run ./examples/parts HOST:PORT TOPIC
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/sender"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: parts HOST:PORT TOPIC")
	}
	if err := run(context.Background(), sender.DefaultConfig(os.Args[1]), os.Args[2], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, sending sender.Config, topic string, out io.Writer) error {
	var events []accumulator.Event
	batching := accumulator.DefaultConfig()
	batching.Linger = 250 * time.Millisecond
	batching.DeliveryTimeout = 10 * time.Second
	// This runs under the accumulator's lock, so it leaves the printing for later.
	batching.Observe = func(e accumulator.Event) { events = append(events, e) }

	acc, err := accumulator.New(batching, time.Now())
	if err != nil {
		return err
	}
	// From here on the sender routes, drains, expires and calls back.
	s, err := sender.New(acc, sending)
	if err != nil {
		return err
	}

	for i := 0; i < 5 && err == nil; i++ {
		record := accumulator.Record{Topic: topic, Partition: accumulator.To(0), Value: fmt.Append(nil, "reading ", i)}
		// Append never waits: with a full buffer it fails with accumulator.ErrBufferFull.
		err = s.Append(&record, accumulator.AppendOptions{})
		time.Sleep(100 * time.Millisecond)
	}
	// The records have no callback, so Close reports any that failed.
	err = errors.Join(err, s.Close(ctx))

	for _, e := range events {
		fmt.Fprintf(out, "%4d ms  batch %d %v", e.At.Milliseconds(), e.Batch, e.Kind)
		if e.Kind == accumulator.EventSent {
			fmt.Fprintf(out, ": %d records, for %v", e.Records, e.Reason)
		}
		fmt.Fprintln(out)
	}
	return err
}
