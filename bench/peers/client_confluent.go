//go:build confluent

package main

import (
	"strings"
	"sync"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

func init() {
	cgoClients = append(cgoClients, client{
		name: "confluent", module: "github.com/confluentinc/confluent-kafka-go/v2", open: openConfluent, unbounded: true,
		note: "confluent is librdkafka, whose allocations in C are not counted.",
	})
}

// confluentProducer is librdkafka through confluent-kafka-go, with bare
// delivery reports.
type confluentProducer struct {
	*trial
	kafka   *kafka.Producer
	watcher sync.WaitGroup
}

func openConfluent(t *trial) (producer, error) {
	w := t.Workload
	cfg := kafka.ConfigMap{
		"bootstrap.servers":            strings.Join(t.Brokers, ","),
		"enable.idempotence":           true,
		"acks":                         "all",
		"linger.ms":                    int(w.Linger.Milliseconds()),
		"batch.size":                   w.BatchBytes,
		"batch.num.messages":           1_000_000, // so that only bytes limit a batch
		"compression.type":             w.Codec.Name,
		"compression.level":            w.Codec.Level,
		"partitioner":                  "murmur2_random",
		"queue.buffering.max.messages": 0, // no limit: the trial's window is one
		"socket.nagle.disable":         true,
		"enable.metrics.push":          false,
		"go.delivery.report.fields":    "none",
		"go.events.channel.size":       t.Window,
		"go.produce.channel.size":      1, // not used
	}
	client, err := kafka.NewProducer(&cfg)
	if err != nil {
		return nil, err
	}
	p := &confluentProducer{trial: t, kafka: client}
	if w.Mode != synchronous {
		p.watcher.Go(func() {
			for event := range client.Events() {
				if m, ok := event.(*kafka.Message); ok {
					number, _ := m.Opaque.(int)
					t.tally.done(number, m.TopicPartition.Error)
				}
			}
		})
	}
	return p, nil
}

func (p *confluentProducer) send(first, end int) error {
	var topic string
	m := kafka.Message{TopicPartition: kafka.TopicPartition{Topic: &topic, Partition: kafka.PartitionAny}}
	for i := first; i < end; i++ {
		topic, m.Key, m.Value = p.corpus.record(i)
		if p.tally.timed() {
			m.Opaque = i
		}
		if err := p.kafka.Produce(&m, nil); err != nil {
			return err
		}
	}
	return nil
}

func (p *confluentProducer) sendSync(i int) error {
	if err := p.send(i, i+1); err != nil {
		return err
	}
	for {
		if m, ok := (<-p.kafka.Events()).(*kafka.Message); ok {
			return m.TopicPartition.Error
		}
	}
}

// flush leaves the linger alone: Producer.Flush waits in steps of up to 100 ms.
func (*confluentProducer) flush() error { return nil }

func (p *confluentProducer) close() error {
	p.kafka.Close()
	p.watcher.Wait()
	return nil
}
