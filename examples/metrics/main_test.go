package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"regexp"
	"sync"
	"testing"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/weirtest"
)

func TestServesMetricsOfWhatItSends(t *testing.T) {
	cluster := weirtest.New(t)
	cluster.CreateTopic("ticks", 1)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	cfg, settled := cluster.Config(), make(chan struct{})
	once := sync.OnceFunc(func() { close(settled) })
	cfg.Hooks.Batch = func(accumulator.Event) { once() }
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, cfg, "ticks", listener) }()
	select {
	case <-settled:
	case err := <-ended:
		t.Fatal("it ended early:", err)
	}

	response, err := http.Get("http://" + listener.Addr().String() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	for _, want := range []string{
		`weir_topic_delivered_records_total{producer="example",topic="ticks"} [1-9]`,
		`weir_batch_size_bytes_count{producer="example"} [1-9]`,
	} {
		if !regexp.MustCompile(want).Match(page) {
			t.Errorf("no %s in the page (error: %v):\n%s", want, err, page)
		}
	}
	if interrupt(); <-ended != nil || len(cluster.Records("ticks")) == 0 {
		t.Error("it failed, or stored nothing")
	}
}
