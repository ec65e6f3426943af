// Pipeline copies one topic to another in upper case, exactly once. A franz-go
// consumer reads, and weir writes each poll's records and offsets in one transaction.
//
//	go run ./examples/pipeline HOST:PORT FROM TO INSTANCE
//
// Instances share the work if their names differ. One that is started under a name
// in use takes over, and the earlier one stops.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/txn"
)

const (
	recordsPerTransaction = 1000
	// A record that the broker will never take would be tried for ever.
	abortsInARow = 5
)

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: pipeline HOST:PORT FROM TO INSTANCE")
	}
	cfg := weir.DefaultConfig(os.Args[1])
	cfg.Logger = slog.Default()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, cfg, os.Args[2], os.Args[3], os.Args[4])
	stop()
	if !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

type pipeline struct {
	consumer  *kgo.Client
	producer  *weir.Producer
	log       *slog.Logger
	group, to string
}

// run copies until ctx ends or it cannot go on. However it stops, the next run
// starts where the last committed transaction ended.
func run(ctx context.Context, cfg weir.Config, from, to, instance string) (err error) {
	p := pipeline{log: cfg.Logger, group: from + "-to-" + to, to: to}
	cfg.TransactionalID = p.group + "-" + instance
	if p.producer, err = weir.New(cfg); err != nil {
		return err
	}
	p.consumer, err = kgo.NewClient(
		kgo.SeedBrokers(cfg.Brokers...), kgo.Dialer(cfg.Dial), kgo.ConsumerGroup(p.group), kgo.ConsumeTopics(from),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.DisableAutoCommit(),    // only a transaction moves the group on
		kgo.BlockRebalanceOnPoll(), // the partitions stay until their transaction has ended
	)
	if err == nil {
		defer p.consumer.CloseAllowingRebalance()
		err = p.copyAll(ctx)
	}

	// Close aborts an open transaction, which needs a context that has not ended.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return errors.Join(err, p.producer.Close(ctx))
}

func (p *pipeline) copyAll(ctx context.Context) error {
	for aborts := 0; ; p.consumer.AllowRebalance() {
		select {
		case <-time.After(time.Duration(aborts) * time.Second): // a rebalance, say, needs time
		case <-ctx.Done():
		}
		// The first Begin aborts what an earlier instance left open, for which the poll would
		// wait. The transaction's timeout starts only with its first record.
		if err := p.insist(ctx, p.producer.BeginTransaction); err != nil {
			return err
		}
		records, err := p.poll(ctx)
		if err != nil {
			return err
		}
		switch err := p.commit(ctx, records); {
		case err == nil:
			aborts = 0
		case recovery(err) != txn.Abort: // txn.Close, a record that is not valid, or the end of ctx
			return err
		case aborts == abortsInARow:
			return fmt.Errorf("giving up after %d aborts: %w", aborts, err)
		default:
			aborts++
			p.log.Warn("aborting, to read the records again", "err", err)
			if err := p.insist(ctx, p.producer.AbortTransaction); err != nil {
				return err
			}
			p.rewind(records)
		}
	}
}

func (p *pipeline) poll(ctx context.Context) ([]*kgo.Record, error) {
	fetches := p.consumer.PollRecords(ctx, recordsPerTransaction)
	if err := fetches.Err(); err != nil && ctx.Err() == nil {
		p.log.Warn("the consumer will try again", "err", err) // other partitions may have records
	}
	return fetches.Records(), ctx.Err()
}

// commit writes what the records become and the offsets that follow them, or neither.
func (p *pipeline) commit(ctx context.Context, records []*kgo.Record) error {
	// With the member, the group refuses the offsets if the partitions have gone to another.
	member := weir.Group{ID: p.group}
	member.MemberID, member.Generation = p.consumer.GroupMetadata()
	var offsets []weir.Offset // of which each partition's last counts
	for _, r := range records {
		out := weir.Record{Topic: p.to, Key: r.Key}
		if r.Value != nil { // a tombstone stays one
			out.Value = bytes.ToUpper(r.Value)
		}
		for _, h := range r.Headers {
			out.Headers = append(out.Headers, weir.Header(h))
		}
		// No callback is needed: if a record fails, so does the commit.
		if err := p.producer.Produce(ctx, out, nil); err != nil {
			return err
		}
		offsets = append(offsets, weir.Offset{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset + 1, LeaderEpoch: &r.LeaderEpoch})
	}
	if err := p.insist(ctx, func(ctx context.Context) error { return p.producer.AddOffsets(ctx, member, offsets...) }); err != nil {
		return err
	}
	return p.insist(ctx, p.producer.CommitTransaction)
}

// insist repeats a call that has stopped waiting. For a commit whose outcome is
// unknown that is the only way on: redoing its work could double the records.
func (p *pipeline) insist(ctx context.Context, call func(context.Context) error) error {
	for {
		err := call(ctx)
		if recovery(err) != txn.Retry || ctx.Err() != nil {
			return err
		}
		p.log.Warn("trying again", "err", err)
	}
}

// rewind puts the consumer back at the first of these records in each partition.
func (p *pipeline) rewind(records []*kgo.Record) {
	starts := map[string]map[int32]kgo.EpochOffset{}
	for _, r := range records {
		if starts[r.Topic] == nil {
			starts[r.Topic] = map[int32]kgo.EpochOffset{}
		}
		if _, seen := starts[r.Topic][r.Partition]; !seen {
			starts[r.Topic][r.Partition] = kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset}
		}
	}
	p.consumer.SetOffsets(starts)
}

// recovery returns what an error asks for, or 0 if it is not a transaction's.
func recovery(err error) txn.Recovery {
	if failure, ok := errors.AsType[*weir.TransactionError](err); ok {
		return failure.Recovery
	}
	return 0
}
