// Embed shows the producer inside a program: it sends each line of its input, and
// prints those that fail.
//
//	go run ./examples/embed HOST:PORT TOPIC < README.md
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/weir/weir"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: embed HOST:PORT TOPIC < FILE")
	}
	cfg := weir.DefaultConfig(os.Args[1])
	cfg.DeliveryTimeout = 30 * time.Second
	cfg.Logger = slog.Default()
	if err := send(context.Background(), cfg, os.Args[2], os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func send(ctx context.Context, cfg weir.Config, topic string, in io.Reader, out io.Writer) error {
	producer, err := weir.New(cfg)
	if err != nil {
		return err
	}

	// One callback serves every record, and the tag tells them apart. Callbacks never
	// overlap, so this one needs no lock.
	var delivered, failed int
	done := func(r weir.Result) {
		if failure, ok := errors.AsType[*weir.DeliveryError](r.Err); ok {
			failed++
			record, _ := r.Record()
			fmt.Fprintf(out, "line %d, %q: %v, maybe written: %t\n", r.Tag, record.Value, failure.Cause, failure.MaybeWritten)
		} else {
			delivered++
		}
	}

	lines := bufio.NewScanner(in)
	for number := uint64(1); err == nil && lines.Scan(); number++ {
		// Produce copies the line, and waits only if the buffer is full.
		err = producer.Produce(ctx, weir.Record{Topic: topic, Value: lines.Bytes(), Tag: number}, done)
	}

	// Once Close has returned, every callback has run.
	err = errors.Join(err, lines.Err(), producer.Close(ctx))
	fmt.Fprintln(out, delivered, "delivered")
	if failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d line(s) failed", failed))
	}
	return err
}
