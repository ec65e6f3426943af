// Metrics shows a producer that Prometheus can watch: it sends ten records a second
// until it is interrupted, and serves /metrics meanwhile.
//
//	go run ./examples/metrics HOST:PORT TOPIC localhost:2112
//	curl localhost:2112/metrics
package main

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir"
	"github.com/weir/weir/weirprom"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: metrics HOST:PORT TOPIC LISTEN-ADDRESS")
	}
	listener, err := net.Listen("tcp", os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving http://%s/metrics", listener.Addr())

	cfg := weir.DefaultConfig(os.Args[1])
	cfg.DeliveryTimeout = 30 * time.Second
	cfg.Logger = slog.Default()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err = run(ctx, cfg, os.Args[2], listener)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, cfg weir.Config, topic string, listener net.Listener) error {
	// The hooks go in before the producer is made, and the collector comes after.
	metrics := weirprom.New("example")
	cfg.Hooks = metrics.Hooks(cfg.Hooks)
	producer, err := weir.New(cfg)
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Collector(producer))

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()

	for ticks := time.Tick(100 * time.Millisecond); err == nil && ctx.Err() == nil; {
		select {
		case now := <-ticks:
			// Without a callback, a failure shows in the log, in the metrics and at Close.
			err = producer.Produce(ctx, weir.Record{Topic: topic, Value: []byte(now.Format(time.RFC3339Nano))}, nil)
		case err = <-served:
		case <-ctx.Done():
		}
	}
	closing, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return errors.Join(err, producer.Close(closing))
}
