package main

import (
	"sync"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"
)

// saramaProducer is sarama with metrics off, deep channels and pooled messages.
type saramaProducer struct {
	*trial
	async    sarama.AsyncProducer
	messages sync.Pool
	watchers sync.WaitGroup
}

// saramaMessage holds its own encoders, which would otherwise be allocated.
type saramaMessage struct {
	sarama.ProducerMessage
	key, value sarama.ByteEncoder
	number     int
}

func openSarama(t *trial) (producer, error) {
	metrics.UseNilMetrics = true
	w, cfg := t.Workload, sarama.NewConfig()
	cfg.Version = sarama.V3_9_0_0
	cfg.Metadata.Full = false
	// Each partition has a channel of this depth.
	cfg.ChannelBufferSize = min(max(t.Window/w.allPartitions(), cfg.ChannelBufferSize), 8192)
	cfg.Producer.Idempotent, cfg.Producer.RequiredAcks = true, sarama.WaitForAll
	cfg.Net.MaxOpenRequests = 1 // sarama refuses idempotence with more
	cfg.Producer.Return.Successes = true
	cfg.Producer.Partitioner = sarama.NewMurmur2Partitioner
	cfg.Producer.MaxMessageBytes = w.BatchBytes
	if w.Linger > 0 {
		cfg.Producer.Flush.Frequency, cfg.Producer.Flush.Bytes = w.Linger, w.BatchBytes
	}
	if w.Codec.Level != 0 {
		cfg.Producer.CompressionLevel = w.Codec.Level
	}
	if err := cfg.Producer.Compression.UnmarshalText([]byte(w.Codec.Name)); err != nil {
		return nil, err
	}
	async, err := sarama.NewAsyncProducer(t.Brokers, cfg)
	if err != nil {
		return nil, err
	}
	p := &saramaProducer{trial: t, async: async}
	p.messages.New = func() any { return new(saramaMessage) }
	if w.Mode != synchronous {
		p.watchers.Go(func() {
			for m := range async.Successes() {
				p.finish(m, nil)
			}
		})
		p.watchers.Go(func() {
			for failure := range async.Errors() {
				p.finish(failure.Msg, failure.Err)
			}
		})
	}
	return p, nil
}

func (p *saramaProducer) finish(pm *sarama.ProducerMessage, err error) {
	m, _ := pm.Metadata.(*saramaMessage)
	p.tally.done(m.number, err)
	p.messages.Put(m)
}

func (p *saramaProducer) send(first, end int) error {
	for i := first; i < end; i++ {
		m, _ := p.messages.Get().(*saramaMessage)
		*m = saramaMessage{number: i}
		m.Topic, m.key, m.value = p.corpus.record(i)
		m.Value, m.Metadata = &m.value, m
		if m.key != nil {
			m.Key = &m.key
		}
		p.async.Input() <- &m.ProducerMessage
	}
	return nil
}

// sendSync reads the outcome itself, which is one hand-off fewer than SyncProducer.
func (p *saramaProducer) sendSync(i int) error {
	if err := p.send(i, i+1); err != nil {
		return err
	}
	select {
	case m := <-p.async.Successes():
		p.messages.Put(m.Metadata)
		return nil
	case failure := <-p.async.Errors():
		return failure
	}
}

func (*saramaProducer) flush() error { return nil }

func (p *saramaProducer) close() error {
	p.async.AsyncClose()
	p.watchers.Wait()
	return nil
}
