package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// startKafkaCluster creates fresh topics on a real cluster for one trial. They
// are the only topics that it ever deletes.
func startKafkaCluster(ctx context.Context, admin *kadm.Client, brokers []string, w workload) (cluster, error) {
	c := cluster{brokers: brokers, topics: topicNames("weir-bench-"+rand.Text()[:12]+"-", w.Topics)}
	remove := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		deleted, err := admin.DeleteTopics(ctx, c.topics...)
		if err := errors.Join(err, deleted.Error()); err != nil {
			return fmt.Errorf("deleting %s: %w", c.topics[0], err)
		}
		return nil
	}
	c.finish = func() (records, bytes int64, err error) {
		records, err = endOffsets(ctx, admin, c.topics, w)
		if err == nil {
			bytes, err = logBytes(ctx, admin, c.topics)
		}
		return records, bytes, errors.Join(err, remove())
	}

	const clusterDefault = -1
	configs := map[string]*string{"compression.type": new("producer")}
	created, err := admin.CreateTopics(ctx, int32(w.Partitions), clusterDefault, configs, c.topics...)
	if err := errors.Join(err, created.Error()); err != nil {
		_ = remove() // some may exist all the same
		return c, fmt.Errorf("creating %s: %w", c.topics[0], err)
	}
	// A partition has an end offset once its leader is ready.
	for ctx.Err() == nil {
		if _, err = endOffsets(ctx, admin, c.topics, w); err == nil {
			return c, nil
		}
		time.Sleep(50 * time.Millisecond)
	}
	return c, errors.Join(context.Cause(ctx), err, remove())
}

// endOffsets returns the sum of the end offsets of every partition.
func endOffsets(ctx context.Context, admin *kadm.Client, topics []string, w workload) (sum int64, err error) {
	ends, err := admin.ListEndOffsets(ctx, topics...)
	if err := errors.Join(err, ends.Error()); err != nil {
		return 0, fmt.Errorf("listing end offsets: %w", err)
	}
	partitions := 0
	ends.Each(func(end kadm.ListedOffset) { sum, partitions = sum+end.Offset, partitions+1 })
	if partitions != w.allPartitions() {
		return 0, fmt.Errorf("end offsets for %d partitions of %d", partitions, w.allPartitions())
	}
	return sum, nil
}

// logBytes returns the size of the topics' logs on their leaders: the bytes on
// the wire, less the framing of requests.
func logBytes(ctx context.Context, admin *kadm.Client, topics []string) (sum int64, err error) {
	details, err := admin.ListTopics(ctx, topics...)
	if err != nil {
		return 0, err
	}
	dirs, err := admin.DescribeAllLogDirs(ctx, details.TopicsSet())
	dirs.Each(func(dir kadm.DescribedLogDir) {
		dir.Topics.Each(func(p kadm.DescribedLogDirPartition) {
			if p.Broker == details[p.Topic].Partitions[p.Partition].Leader {
				sum += p.Size
			}
		})
	})
	return sum, err
}
