package bench

import (
	"context"
	"fmt"
	"strconv"

	"github.com/weir/weir"
)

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

// warmUp sends a record to each partition, so that a run does not measure
// connecting, nor the first batches, which go one at a time.
func warmUp(ctx context.Context, p *weir.Producer, topic string, partitions int) error {
	for partition := range partitions {
		if err := p.Produce(ctx, primer(topic, partition), nil); err != nil {
			return notWarm(err)
		}
	}
	return notWarm(p.Flush(ctx))
}

// explore warms a producer up for a topic of unknown size, and returns its number of
// partitions. It sends keys until the chance of having missed the last is below one
// in a million, so it needs no right but that to write.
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
