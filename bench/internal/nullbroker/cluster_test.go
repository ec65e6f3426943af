package nullbroker_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir/bench/internal/nullbroker"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// inBubble runs test against a cluster on a virtual network, in virtual time.
func inBubble(t *testing.T, cfg nullbroker.Config, test func(*testing.T, *nullbroker.Cluster, *kfake.VirtualNetwork)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		network, port := new(kfake.VirtualNetwork), 9000
		cfg.Listen = func(kind, _ string) (net.Listener, error) {
			port++
			return network.Listen(kind, fmt.Sprint("127.0.0.1:", port))
		}
		c := must(nullbroker.Start(cfg))
		defer func() { _ = c.Close() }()
		test(t, c, network)
	})
}

var oneBroker = nullbroker.Config{Brokers: 1, Topics: []string{"t"}, Partitions: 2}

// produceFrame is a Produce v9 request with one batch that claims some records.
func produceFrame(topic string, partition, records int32, acks int16) []byte {
	batch := kmsg.RecordBatch{Length: 49 + 300_000, Magic: 2, NumRecords: records, Records: make([]byte, 300_000)}
	return new(kmsg.RequestFormatter).AppendRequest(nil, &kmsg.ProduceRequest{
		Version: 9, Acks: acks,
		Topics: []kmsg.ProduceRequestTopic{{
			Topic:      topic,
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch.AppendTo(nil)}},
		}},
	}, 1)
}

func readOutcome(t *testing.T, nc net.Conn) kmsg.ProduceResponseTopicPartition {
	t.Helper()
	size := make([]byte, 4)
	must(io.ReadFull(nc, size))
	frame := make([]byte, binary.BigEndian.Uint32(size))
	must(io.ReadFull(nc, frame))
	resp := kmsg.ProduceResponse{Version: 9}
	if err := resp.ReadFrom(frame[5:]); err != nil {
		t.Fatal(err)
	}
	return resp.Topics[0].Partitions[0]
}

func TestEveryProduceVersionIsCountedAndGivenOffsets(t *testing.T) {
	cfg := nullbroker.Config{Brokers: 3, Topics: []string{"a", "b"}, Partitions: 5}
	for version := int16(3); version <= 13; version++ {
		inBubble(t, cfg, func(t *testing.T, c *nullbroker.Cluster, network *kfake.VirtualNetwork) {
			t.Helper()
			versions := kversion.Stable()
			versions.SetMaxKeyVersion(kmsg.Produce.Int16(), version)
			client := must(kgo.NewClient(kgo.SeedBrokers(c.Addrs()[0]), kgo.Dialer(network.DialContext),
				kgo.MaxVersions(versions), kgo.RecordPartitioner(kgo.ManualPartitioner())))
			defer client.Close()

			for round := range 2 {
				var records []*kgo.Record
				for i := range 100 {
					records = append(records, &kgo.Record{Topic: cfg.Topics[i%2], Partition: int32(i % 5)})
				}
				if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
					t.Fatalf("v%d: %v", version, err)
				}
				for i, r := range records {
					if want := int64(round*10 + i/10); r.Offset != want {
						t.Fatalf("v%d: record %d has offset %d, want %d", version, i, r.Offset, want)
					}
				}
			}
			if got := c.Counts().Records; got != 200 {
				t.Errorf("v%d: counted %d records, want 200", version, got)
			}
			if err := c.Close(); err != nil {
				t.Errorf("v%d: %v", version, err)
			}
		})
	}
}

func TestTheLastOfTheMostPartitionsIsServed(t *testing.T) {
	cfg := nullbroker.Config{Brokers: 1, Topics: []string{"t"}, Partitions: nullbroker.MaxPartitions}
	inBubble(t, cfg, func(t *testing.T, c *nullbroker.Cluster, network *kfake.VirtualNetwork) {
		t.Helper()
		nc := must(network.DialContext(t.Context(), "tcp", c.Addrs()[0]))
		unanswered, answered := produceFrame("t", 99_999, 7, 0), produceFrame("t", 99_999, 2, -1)
		must(nc.Write(unanswered))
		must(nc.Write(answered))
		if got := readOutcome(t, nc); got.ErrorCode != 0 || got.BaseOffset != 7 {
			t.Errorf("the first response is %+v, want offset 7: acks=0 gets none", got)
		}
		want := nullbroker.Counts{Records: 9, Batches: 2, Requests: 2, WireBytes: int64(len(unanswered) + len(answered))}
		if got := c.Counts(); got != want {
			t.Errorf("counts are %+v, want %+v", got, want)
		}
	})
}

func TestPipeliningHidesTheDelay(t *testing.T) {
	cfg := oneBroker
	cfg.Delay = 50 * time.Millisecond
	inBubble(t, cfg, func(t *testing.T, c *nullbroker.Cluster, network *kfake.VirtualNetwork) {
		t.Helper()
		nc := must(network.DialContext(t.Context(), "tcp", c.Addrs()[0]))
		start := time.Now()
		for range 5 {
			must(nc.Write(produceFrame("t", 0, 1, -1)))
			time.Sleep(time.Millisecond)
		}
		for i := range 5 {
			offset := readOutcome(t, nc).BaseOffset
			if got, want := time.Since(start), cfg.Delay+time.Duration(i)*time.Millisecond; got != want || offset != int64(i) {
				t.Errorf("response %d has offset %d and came after %v, want %v", i, offset, got, want)
			}
		}
	})
}

func TestMisdirectedBatchesAreRefusedAndNotCounted(t *testing.T) {
	cfg := oneBroker
	cfg.Brokers = 2
	inBubble(t, cfg, func(t *testing.T, c *nullbroker.Cluster, network *kfake.VirtualNetwork) {
		t.Helper()
		nc := must(network.DialContext(t.Context(), "tcp", c.Addrs()[0]))
		for _, tc := range []struct {
			topic     string
			partition int32
			want      *kerr.Error
		}{
			{"other", 0, kerr.UnknownTopicOrPartition},
			{"t", 2, kerr.UnknownTopicOrPartition},
			{"t", -1, kerr.UnknownTopicOrPartition},
			{"t", 1, kerr.NotLeaderForPartition},
		} {
			must(nc.Write(produceFrame(tc.topic, tc.partition, 1, -1)))
			if got := readOutcome(t, nc).ErrorCode; got != tc.want.Code {
				t.Errorf("%s-%d: error code %d, want %v", tc.topic, tc.partition, got, tc.want)
			}
		}
		if got := c.Counts().Records; got != 0 {
			t.Errorf("counted %d records, want none", got)
		}
	})
}

func TestABadRequestEndsItsConnectionAndIsReported(t *testing.T) {
	cutShort := produceFrame("t", 0, 1, -1)
	binary.BigEndian.PutUint32(cutShort, 1000)
	for want, frame := range map[string][]byte{
		"not one v2 batch": produceFrame("t", 0, 0, -1),
		"are left":         cutShort,
		"not served":       new(kmsg.RequestFormatter).AppendRequest(nil, kmsg.NewPtrListGroupsRequest(), 1),
	} {
		inBubble(t, oneBroker, func(t *testing.T, c *nullbroker.Cluster, network *kfake.VirtualNetwork) {
			t.Helper()
			nc := must(network.DialContext(t.Context(), "tcp", c.Addrs()[0]))
			_, _ = nc.Write(frame) // the broker may hang up before the end
			if response, _ := io.ReadAll(nc); len(response) > 0 || c.Counts() != (nullbroker.Counts{}) {
				t.Errorf("%s: answered with %d bytes, and counted %+v", want, len(response), c.Counts())
			}
			if err := c.Close(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("Close returned %v, want %q in it", err, want)
			}
		})
	}
}

func TestStartRefusesABadConfig(t *testing.T) {
	for want, cfg := range map[string]nullbroker.Config{
		"0 brokers":         {Partitions: 1},
		"100001 partitions": {Brokers: 1, Partitions: nullbroker.MaxPartitions + 1},
		"negative delay":    {Brokers: 1, Partitions: 1, Delay: -1},
	} {
		if _, err := nullbroker.Start(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Start returned %v, want %q in it", err, want)
		}
	}
}
