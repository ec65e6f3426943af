//go:build interop

package cluster

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestBrokerFreezesResumesDiesAndReturnsWithItsData(t *testing.T) {
	c, err := Start(t.Context(), Config{Dir: t.TempDir(), Version: os.Getenv("KAFKA_VERSION")})
	must(t, err)
	defer func() { must(t, c.Close()) }()
	broker := c.Brokers[0]
	ask := func(timeout time.Duration, question func(context.Context, *kgo.Client) error) error {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr))
		must(t, err)
		defer client.Close()
		return question(ctx, client)
	}
	create := func(ctx context.Context, client *kgo.Client) error {
		_, err := kadm.NewClient(client).CreateTopic(ctx, 1, 1, nil, "kept")
		return err
	}
	ping := func(ctx context.Context, client *kgo.Client) error { return client.Ping(ctx) }

	must(t, broker.Freeze())
	if err := ask(500*time.Millisecond, ping); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a frozen broker gave %v, want silence", err)
	}
	must(t, broker.Resume())
	must(t, ask(time.Minute, create))

	must(t, broker.Kill())
	if err := ask(time.Minute, ping); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a dead broker gave %v, want a refused connection", err)
	}
	must(t, broker.Restart(t.Context()))
	if err := ask(time.Minute, create); !errors.Is(err, kerr.TopicAlreadyExists) {
		t.Errorf("creating the topic again gave %v, want it to exist", err)
	}
}
