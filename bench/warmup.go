package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/weir/weir"
)

// pipeline is how many requests a partition may have in flight.
const pipeline = 5

// primer returns the empty record with which a partition is warmed up.
func primer(topic string, partition int) weir.Record {
	return weir.Record{Topic: topic, Partition: weir.To(int32(partition)), Value: []byte{}}
}

func notWarm(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the records that warm the producer up were not delivered: %w", err)
}

// warmUpRounds lists the partitions that get a record, each without lingering, before
// a run starts. The first round connects, and is the batch that must go alone. The second
// fills the pipelines, and so shows the producer what its paths can take.
func warmUpRounds(partitions int) [2][]int {
	each := make([]int, partitions)
	for i := range each {
		each[i] = i
	}
	return [...][]int{each, slices.Repeat(each, pipeline)}
}

// warmUp brings a producer to the state of one that has been in use.
func warmUp(ctx context.Context, p *weir.Producer, topic string, partitions int) error {
	ended, end := context.WithCancel(ctx)
	end()
	var failure error
	done := func(r weir.Result) { failure = cmp.Or(failure, r.Err) }
	for _, round := range warmUpRounds(partitions) {
		for _, partition := range round {
			if err := p.Produce(ctx, primer(topic, partition), done); err != nil {
				return notWarm(err)
			}
			_ = p.Flush(ended) // sends it, and does not wait
		}
		if err := p.Flush(ctx); err != nil {
			return err
		}
		if failure != nil {
			return notWarm(failure)
		}
	}
	return nil
}

// explore returns the number of a topic's partitions. It sends keys until the chance of
// having missed the last is below one in a million, so it needs no right but that to write.
func explore(ctx context.Context, p *weir.Producer, topic string) (partitions int, err error) {
	const perPartition = 16
	for sent := 0; sent < perPartition*(partitions+1); {
		records := make([]weir.Record, perPartition*(partitions+1)-sent)
		for i := range records {
			records[i] = weir.Record{Topic: topic, Key: strconv.AppendInt([]byte("key-"), int64(sent+i), 10), Value: []byte{}}
		}
		results, err := p.ProduceSync(ctx, records...)
		if err != nil {
			return 0, notWarm(err)
		}
		for _, result := range results {
			partitions = max(partitions, int(result.Partition)+1)
		}
		sent += len(records)
	}
	return partitions, nil
}
