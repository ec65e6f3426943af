package weirprom_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir"
	"github.com/weir/weir/weirprom"
	"github.com/weir/weir/weirtest"
)

// BenchmarkSnapshot times Stats, and a whole scrape up to its text, of an idle
// producer that has used every partition.
func BenchmarkSnapshot(b *testing.B) {
	for _, size := range []struct{ topics, partitions int }{{1, 16}, {1, 10_000}, {100, 100}} {
		b.Run(fmt.Sprintf("%dx%d", size.topics, size.partitions), func(b *testing.B) {
			cluster := weirtest.New(b, weirtest.Brokers(3))
			cfg, metrics := cluster.Config(), weirprom.New("p")
			cfg.Hooks = metrics.Hooks(cfg.Hooks)
			producer := cluster.NewProducer(cfg)
			for i := range size.topics {
				name := fmt.Sprint("topic-", i)
				cluster.CreateTopic(name, size.partitions)
				for partition := range int32(size.partitions) {
					must(b, producer.Produce(b.Context(), weir.Record{Topic: name, Partition: weir.To(partition)}, nil))
				}
			}
			must(b, producer.Flush(b.Context()))

			b.Run("stats", func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					producer.Stats()
				}
			})
			b.Run("scrape", func(b *testing.B) {
				registry := prometheus.NewRegistry()
				registry.MustRegister(metrics.Collector(producer))
				handler, request := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), httptest.NewRequest(http.MethodGet, "/metrics", nil)
				b.ReportAllocs()
				for b.Loop() {
					page := httptest.NewRecorder()
					if handler.ServeHTTP(page, request); page.Code != http.StatusOK {
						b.Fatal(page.Body)
					}
				}
			})
		})
	}
}
