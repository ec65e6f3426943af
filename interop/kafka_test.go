//go:build interop

package interop

import (
	"context"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
	"github.com/weir/weir/interop/internal/cluster"
)

// patience bounds every wait that should be short, so that a hang fails a test
// by name. It allows for a small, busy machine.
const patience = 90 * time.Second

// kafka is a cluster that lasts as long as one test, with an independent client.
type kafka struct {
	*cluster.Cluster
	client *kgo.Client
	admin  *kadm.Client
	// dial, if set, is for the producers that newProducer makes.
	dial func(ctx context.Context, network, address string) (net.Conn, error)
}

func startKafka(t *testing.T, cfg cluster.Config) *kafka {
	t.Helper()
	cfg.Dir, cfg.Version = t.TempDir(), os.Getenv("KAFKA_VERSION")
	c, err := cluster.Start(t.Context(), cfg)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	client, err := c.Connect()
	must(t, err)
	t.Cleanup(client.Close)
	return &kafka{Cluster: c, client: client, admin: kadm.NewClient(client)}
}

// createTopic makes a topic with a replica on each given broker. The first of
// them leads every partition. Settings are pairs of a name and a value.
func (k *kafka) createTopic(t *testing.T, name string, partitions int, brokers []*cluster.Node, settings ...string) {
	t.Helper()
	must(t, k.CreateTopic(bounded(t), name, slices.Repeat([][]*cluster.Node{brokers}, partitions), settings...))
}

// partitionsAt returns what one broker says of a topic now.
func (k *kafka) partitionsAt(t *testing.T, broker *cluster.Node, topic string) []kmsg.MetadataResponseTopicPartition {
	t.Helper()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(bounded(t), k.client.Broker(int(broker.ID)))
	must(t, err)
	return response.Topics[0].Partitions
}

// newProducer makes a producer from pairs of a setting's name and its value.
func (k *kafka) newProducer(t *testing.T, settings ...string) *weir.Producer {
	t.Helper()
	cfg := weir.DefaultConfig(k.Addrs()...)
	cfg.Dial = k.dial
	for i := 0; i < len(settings); i += 2 {
		must(t, cfg.Set(settings[i], settings[i+1]))
	}
	p, err := weir.New(cfg)
	must(t, err)
	t.Cleanup(func() { _ = p.Close(t.Context()) }) // the context has ended: drop what a failed test left
	return p
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	must(t, cluster.Await(bounded(t), what, holds))
}

func bounded(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
