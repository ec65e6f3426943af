package weirsarama_test

import (
	"context"
	"net"
	"os"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"

	"github.com/weir/weir/contrib/weirsarama"
	"github.com/weir/weir/weirtest"
)

func TestMain(m *testing.M) {
	metrics.UseNilMetrics = true // the first meter starts a goroutine that never ends, which synctest forbids
	os.Exit(m.Run())
}

// A rig is a cluster in virtual time with the topic "orders", and sarama's defaults for it.
type rig struct {
	*testing.T
	*weirtest.Cluster
	conf *sarama.Config
	tune weirsarama.Tuned

	seeds        []string // all the brokers, unless a test changes that
	cutOffClient func()   // see separateClient
}

func inRig(t *testing.T, partitions int, test func(*rig), opts ...weirtest.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, Cluster: weirtest.New(t, opts...), conf: sarama.NewConfig()}
		r.CreateTopic("orders", partitions)
		r.seeds = r.Addrs()
		r.conf.Net.Proxy.Enable, r.conf.Net.Proxy.Dialer = true, dialer(r.Config().Dial)
		r.conf.Producer.Return.Successes = true
		t.Cleanup(func() { time.Sleep(10 * time.Minute) }) // for a lookup that Close did not wait for
		test(r)
	})
}

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

func (d dialer) Dial(network, address string) (net.Conn, error) {
	return d(context.Background(), network, address)
}

func (r *rig) sync() sarama.SyncProducerContext {
	r.Helper()
	p, err := r.tune.NewSyncProducer(r.seeds, r.conf)
	must(r.T, err)
	r.Cleanup(func() { _ = p.Close() })
	return p.(sarama.SyncProducerContext)
}

func (r *rig) async() sarama.AsyncProducer {
	r.Helper()
	p, err := r.tune.NewAsyncProducer(r.seeds, r.conf)
	must(r.T, err)
	r.Cleanup(func() { _ = p.Close() })
	return p
}

func (r *rig) transactional() {
	r.conf.Producer.Transaction.ID, r.conf.Producer.Idempotent = "payments", true
	r.conf.Producer.RequiredAcks, r.conf.Net.MaxOpenRequests = sarama.WaitForAll, 1
}

// order returns a message whose key, value and Metadata are n.
func order(n int) *sarama.ProducerMessage {
	text := sarama.StringEncoder(strconv.Itoa(n))
	return &sarama.ProducerMessage{Topic: "orders", Key: text, Value: text, Metadata: n}
}

func send(p sarama.SyncProducer, msg *sarama.ProducerMessage) error {
	_, _, err := p.SendMessage(msg)
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
