package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/weirprom"
)

const (
	monitoredNote  = "weir-monitored is weir with a logger, all three hooks through weirprom, and a scrape ten times a second. It is no peer."
	scrapeInterval = 100 * time.Millisecond
)

// monitoredProducer shows what watching weir costs.
type monitoredProducer struct {
	*weirProducer
	handler  http.Handler
	scraping errgroup.Group
	stop     context.CancelFunc
}

func openMonitored(t *trial) (producer, error) {
	cfg, err := weirConfig(t.Workload, t.Brokers, t.WeirSettings)
	if err != nil {
		return nil, err
	}
	metrics := weirprom.New("bench")
	cfg.Hooks, cfg.Logger = metrics.Hooks(cfg.Hooks), slog.New(slog.NewJSONHandler(os.Stderr, nil))
	plain, err := newWeirProducer(t, cfg)
	if err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Collector(plain))
	ctx, stop := context.WithCancel(context.Background())
	p := &monitoredProducer{weirProducer: plain, handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), stop: stop}
	p.scraping.Go(func() (err error) {
		for ticks := time.Tick(scrapeInterval); err == nil; {
			select {
			case <-ticks:
				_, err = p.scrape()
			case <-ctx.Done():
				return nil
			}
		}
		return err
	})
	return p, nil
}

// scrape goes as far as the page's text, with no socket.
func (p *monitoredProducer) scrape() (string, error) {
	page := httptest.NewRecorder()
	if p.handler.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil)); page.Code != http.StatusOK {
		return "", fmt.Errorf("a scrape failed: %s", page.Body)
	}
	return page.Body.String(), nil
}

// close refuses a trial in which the hooks did less than all their work.
func (p *monitoredProducer) close() error {
	p.stop()
	err := errors.Join(p.scraping.Wait(), p.weirProducer.close())
	page, scrapeErr := p.scrape()
	batches := p.Stats().Batches
	if !strings.Contains(page, fmt.Sprintf("weir_batch_size_bytes_count{producer=\"bench\"} %v\n", float64(batches))) {
		err = errors.Join(err, fmt.Errorf("the hooks did not see all %d batches", batches))
	}
	return errors.Join(err, scrapeErr)
}
