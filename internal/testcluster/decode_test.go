package testcluster

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/testcluster/decode"
)

// javaBatch is what the Java client makes of key "k" and value "v" at 1000 ms.
const javaBatch = "00000000000000000000003affffffff02716a618900000000000000000000000003e800000000000003e8" +
	"ffffffffffffffffffffffffffff0000000110000000026b027600"

// batch returns javaBatch after a change, with its length and CRC mended.
func batch(t *testing.T, change func(*kmsg.RecordBatch)) []byte {
	t.Helper()
	encoded, err := hex.DecodeString(javaBatch)
	var b kmsg.RecordBatch
	if err := errors.Join(err, b.ReadFrom(encoded)); err != nil {
		t.Fatal(err)
	}
	change(&b)
	return decode.Seal(b.AppendTo(nil))
}

func unchanged(*kmsg.RecordBatch) {}

func start(t *testing.T) *Cluster {
	t.Helper()
	c, err := Start(Config{Brokers: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	if err := c.CreateTopic("t", 2); err != nil {
		t.Fatal(err)
	}
	return c
}

// produce sends batches to one partition at v6, and returns the last one's error.
func produce(t *testing.T, c *Cluster, partition int32, batches ...[]byte) error {
	t.Helper()
	conn, err := c.Dial(t.Context(), "tcp", c.Addrs()[0])
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	topic := kmsg.ProduceRequestTopic{Topic: "t"}
	for _, b := range batches {
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: partition, Records: b})
	}
	resp, err := ask(conn, &kmsg.ProduceRequest{Version: 6, Acks: -1, Topics: []kmsg.ProduceRequestTopic{topic}})
	if err != nil {
		t.Fatal(err)
	}
	return kerr.ErrorForCode(resp.(*kmsg.ProduceResponse).Topics[0].Partitions[len(batches)-1].ErrorCode)
}

func TestJavasBatchIsStored(t *testing.T) {
	c, encoded := start(t), batch(t, unchanged)
	if hex.EncodeToString(encoded) != javaBatch {
		t.Fatalf("the test's encoder made %x", encoded)
	}
	if err := errors.Join(produce(t, c, 0, encoded), c.Violations()); err != nil {
		t.Fatal(err)
	}
	if e := c.History()[0]; string(e.Key) != "k" || string(e.Value) != "v" || e.Timestamp.UnixMilli() != 1000 {
		t.Errorf("got %+v", e)
	}
}

func TestEachFlawInABatchIsRefusedAndNamed(t *testing.T) {
	type header = kmsg.RecordBatch
	holding := func(codec int16, records string) []byte {
		return batch(t, func(b *header) { b.Attributes, b.Records = codec, []byte(records) })
	}
	good := batch(t, unchanged)
	flipped := slices.Clone(good)
	flipped[len(flipped)-2]++
	extended := s2.Encode(nil, bytes.Repeat([]byte("0123456789"), 1000)) // with a repeat, which Snappy lacks

	for i, c := range []struct {
		says    string
		encoded []byte
	}{
		{"cut short", good[:40]},
		{"its length is 58, and 59 bytes follow", append(slices.Clone(good), 0)},
		{"CRC", flipped},
		{"magic byte is 1", batch(t, func(b *header) { b.Magic = 1 })},
		{"base offset is 5", batch(t, func(b *header) { b.FirstOffset = 5 })},
		{"attributes are 0x8", batch(t, func(b *header) { b.Attributes = 8 })},
		{"attributes are 0x5", batch(t, func(b *header) { b.Attributes = 5 })},
		{"last offset delta is 1", batch(t, func(b *header) { b.LastOffsetDelta = 1 })},
		{"counts 2 records and holds 1", batch(t, func(b *header) { b.NumRecords, b.LastOffsetDelta = 2, 1 })},
		{"producer 7, epoch -1", batch(t, func(b *header) { b.ProducerID = 7 })},
		{"header says 999", batch(t, func(b *header) { b.MaxTimestamp = 999 })},
		{"the timestamp -2", batch(t, func(b *header) { b.FirstTimestamp = -2 })},
		{"length that does not fit", holding(0, "\x12\x00\x00\x00\x02k\x02v\x00")},
		{"record 0 is cut short", holding(0, "\x10\x00\x00\x00\x02k\x06v\x00")},
		{"not encoded as its content", holding(0, "\x12\x00\x00\x00\x02k\x02v\x00\x00")}, // a byte too many
		{"not encoded as its content", holding(0, "\x12\x00\x80\x00\x00\x02k\x02v\x00")}, // a padded varint
		{"not encoded as its content", holding(0, "\x0e\x00\x00\x00\x03\x02v\x00")},      // a length of -2
		{"the attributes 0x1", holding(0, "\x10\x01\x00\x00\x02k\x02v\x00")},
		{"offset delta 1", holding(0, "\x10\x00\x00\x02\x02k\x02v\x00")},
		{"gzip: ", holding(1, "this is no gzip")},
		{"snappy: ", holding(2, string(extended))},
		{"snappy: unexpected EOF", holding(2, "\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x09x")},
		{"independent blocks", holding(3, "\x04\x22\x4d\x18\x40\x40\xc0\x00\x00\x00\x00")},
		{"zstd needs Produce v7", holding(4, "")},
	} {
		cluster := start(t)
		refusal, violation := produce(t, cluster, 0, c.encoded), cluster.Violations()
		if !errors.Is(refusal, kerr.InvalidRecord) || violation == nil || !strings.Contains(violation.Error(), c.says) || len(cluster.History()) > 0 {
			t.Errorf("case %d: want a refusal and %q, got %v and %v", i, c.says, refusal, violation)
		}
	}
}

func TestTwoBatchesForOnePartitionAreAViolation(t *testing.T) {
	c, good := start(t), batch(t, unchanged)
	if refusal, violation := produce(t, c, 0, good, good), c.Violations(); refusal == nil || violation == nil {
		t.Errorf("got %v and %v", refusal, violation)
	}
}

func TestAConsumerSeesEachProducersOwnID(t *testing.T) {
	c, ids := start(t), []int64{2, -1, 70}
	fetch := kmsg.FetchRequestTopic{Topic: "t"}
	var checksums []int32
	for _, id := range ids {
		encoded := batch(t, func(b *kmsg.RecordBatch) {
			if id >= 0 {
				b.ProducerID, b.ProducerEpoch, b.FirstSequence = id, 0, 0
			}
		})
		must(t, errors.Join(produce(t, c, 0, encoded), produce(t, c, 1, encoded)))
		sent, err := decode.Headers(encoded)
		must(t, err)
		checksums = append(checksums, sent[0].CRC)
	}
	for partition := range int32(2) {
		fetch.Partitions = append(fetch.Partitions, kmsg.FetchRequestTopicPartition{Partition: partition, PartitionMaxBytes: 1 << 20})
	}
	conn, err := c.Dial(t.Context(), "tcp", c.Addrs()[0])
	must(t, err)
	defer conn.Close()
	resp, err := ask(conn, &kmsg.FetchRequest{Version: 6, ReplicaID: -1, MaxBytes: 1 << 20, Topics: []kmsg.FetchRequestTopic{fetch}})
	must(t, err)
	for partition := range fetch.Partitions {
		log, err := decode.Headers(resp.(*kmsg.FetchResponse).Topics[0].Partitions[partition].RecordBatches)
		if err != nil || len(log) != len(ids) {
			t.Fatalf("partition %d has %d batches: %v", partition, len(log), err)
		}
		for i, b := range log {
			if b.ProducerID != ids[i] || b.CRC != checksums[i] {
				t.Errorf("partition %d has ID %d and CRC %d, want %d and %d", partition, b.ProducerID, b.CRC, ids[i], checksums[i])
			}
		}
	}
}

func TestEpochsAreKeptPerPartitionAsInKafka(t *testing.T) {
	for perProducer, want := range map[bool]error{false: nil, true: kerr.InvalidProducerEpoch} {
		c := start(t)
		c.cfg.EpochPerProducer = perProducer
		inEpoch := func(epoch int16) []byte {
			return batch(t, func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = 7, epoch, 0 })
		}
		if err := produce(t, c, 0, inEpoch(1)); err != nil {
			t.Fatal(err)
		}
		if err := produce(t, c, 0, inEpoch(0)); !errors.Is(err, kerr.InvalidProducerEpoch) {
			t.Errorf("the same partition: got %v", err)
		}
		if err := produce(t, c, 1, inEpoch(0)); !errors.Is(err, want) {
			t.Errorf("another partition: got %v, want %v", err, want)
		}
	}
}
