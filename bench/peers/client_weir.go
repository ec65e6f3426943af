package main

import (
	"context"
	"strings"

	"github.com/weir/weir"
)

// weirProducer runs on weir's defaults, apart from what the workload lays down.
type weirProducer struct {
	*weir.Producer
	corpus *corpus
	done   func(weir.Result)
}

func weirConfig(w workload, brokers, settings []string) (weir.Config, error) {
	cfg := weir.DefaultConfig(brokers...)
	cfg.Linger, cfg.BatchSize, cfg.CompressionLevel = w.Linger, w.BatchBytes, w.Codec.Level
	for _, setting := range append([]string{"compression.type=" + w.Codec.Name}, settings...) {
		name, value, _ := strings.Cut(setting, "=")
		if err := cfg.Set(name, value); err != nil {
			return cfg, err
		}
	}
	return cfg, nil
}

func openWeir(t *trial) (producer, error) {
	cfg, err := weirConfig(t.Workload, t.Brokers, t.WeirSettings)
	if err != nil {
		return nil, err
	}
	return newWeirProducer(t, cfg)
}

func newWeirProducer(t *trial, cfg weir.Config) (*weirProducer, error) {
	p, err := weir.New(cfg)
	return &weirProducer{p, t.corpus, func(r weir.Result) { t.tally.done(int(r.Tag), r.Err) }}, err
}

func (p *weirProducer) send(first, end int) error {
	for i := first; i < end; i++ {
		topic, key, value := p.corpus.record(i)
		r := weir.Record{Topic: topic, Key: key, Value: value, Tag: uint64(i)}
		if err := p.Produce(context.Background(), r, p.done); err != nil {
			return err
		}
	}
	return nil
}

func (p *weirProducer) sendSync(i int) error {
	topic, key, value := p.corpus.record(i)
	results, err := p.ProduceSync(context.Background(), weir.Record{Topic: topic, Key: key, Value: value})
	if err != nil {
		return err
	}
	return results[0].Err
}

func (p *weirProducer) flush() error { return p.Flush(context.Background()) }
func (p *weirProducer) close() error { return p.Close(context.Background()) }
