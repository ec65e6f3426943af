package weirprom_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir"
	"github.com/weir/weir/weirprom"
)

// Two producers share a registry. Neither has a record outstanding, so each has its whole delivery timeout left.
func Example() {
	registry := prometheus.NewRegistry()
	for _, name := range []string{"orders", "clicks"} {
		cfg := weir.DefaultConfig("localhost:9092")
		cfg.Dial = func(context.Context, string, string) (net.Conn, error) {
			return nil, errors.New("this example has no broker")
		}
		metrics := weirprom.New(name)
		cfg.Hooks = metrics.Hooks(cfg.Hooks)
		producer, err := weir.New(cfg)
		if err != nil {
			log.Panic(err)
		}
		defer producer.Close(context.Background())
		registry.MustRegister(metrics.Collector(producer))
	}

	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if strings.HasPrefix(line, "weir_time_left_seconds") {
			fmt.Print(line)
		}
	}
	// Output:
	// weir_time_left_seconds{producer="clicks"} 120
	// weir_time_left_seconds{producer="orders"} 120
}
