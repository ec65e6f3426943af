package wire_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/core/protocol"
	"github.com/weir/weir/wire"
)

// requestPair builds one request twice over: with wire, and with kmsg alone.
func requestPair(t *testing.T, codec wire.Codec, acks wire.Acks) (*wire.ProduceRequest, *kmsg.ProduceRequest) {
	t.Helper()
	ours := &wire.ProduceRequest{Acks: acks, TimeoutMillis: 30_000}
	theirs := &kmsg.ProduceRequest{Acks: int16(acks), TimeoutMillis: 30_000}
	compressor := newCompressor(t, codec, 0)
	for i, topic := range []struct {
		name       string
		partitions int32
		size       int
	}{{"a", 1, 20_000}, {strings.Repeat("long", 60), 3, 300}, {"wide", 130, 1}} { // lengths of one, two and three bytes
		ref := kmsg.ProduceRequestTopic{Topic: topic.name, TopicID: [16]byte{0: 0xab, 15: byte(i)}}
		for p := range topic.partitions {
			records := logLines(topic.size)
			batch := wire.ProduceBatch{
				Topic: ref.Topic, TopicID: ref.TopicID, Partition: 7 * p, Codec: codec,
				Sequence: wire.Sequence{ProducerID: 42, Epoch: 3, Base: 1000 * p}, Batch: build(512, records...),
			}
			encoded := referenceBatch(records, batch.Sequence, wire.None, referenceRecords(records))
			if codec != wire.None && p%50 == 0 { // the others go uncompressed beside them
				batch.Compressed = compressor.Compress(nil, batch.Batch)
				encoded = referenceBatch(records, batch.Sequence, codec, batch.Compressed)
			}
			ours.Batches = append(ours.Batches, batch)
			ref.Partitions = append(ref.Partitions, kmsg.ProduceRequestTopicPartition{Partition: batch.Partition, Records: encoded})
		}
		theirs.Topics = append(theirs.Topics, ref)
	}
	return ours, theirs
}

func TestAProduceRequestEncodesAsKmsgDoes(t *testing.T) {
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID("weir"))
	for i, codec := range codecs {
		acks := []wire.Acks{wire.AcksAll, wire.AcksNone, wire.AcksLeader}[i%3]
		ours, theirs := requestPair(t, codec, acks)
		for version := int16(3); version <= 13; version++ {
			t.Run(fmt.Sprintf("v%d %v acks=%v", version, codec, acks), func(t *testing.T) {
				ours.SetVersion(version)
				theirs.SetVersion(version)
				wantBytes(t, "the framed request", formatter.AppendRequest(nil, ours, 9), formatter.AppendRequest(nil, theirs, 9))
				var written []byte
				rest := ours.AppendWith(nil, func(dst, records []byte) []byte {
					written = append(append(written, dst...), records...)
					return dst[:0]
				})
				wantBytes(t, "the body, written in pieces", append(written, rest...), theirs.AppendTo(nil))
				if got, want := ours.Size(), len(theirs.AppendTo(nil)); got != want {
					t.Errorf("Size is %d, want %d", got, want)
				}
				if got := ours.ResponseKind(); reflect.TypeOf(got) != reflect.TypeOf(theirs.ResponseKind()) || got.GetVersion() != version {
					t.Errorf("it expects a %T of version %d", got, got.GetVersion())
				}
			})
		}
	}
}

func TestRequestOverheadIsAnUpperBound(t *testing.T) {
	b := build(1<<20, record{value: make([]byte, 3<<20)})
	for _, topic := range []string{"t", strings.Repeat("t", 16), strings.Repeat("t", 249)} {
		for version := int16(protocol.MinProduceVersion); version <= protocol.MaxProduceVersion; version++ {
			empty := wire.ProduceRequest{Version: version}
			one := wire.ProduceRequest{Version: version, Batches: []wire.ProduceBatch{{Topic: topic, Batch: b}}}
			added := len(one.AppendTo(make([]byte, 0, 4<<20))) - len(empty.AppendTo(nil)) - b.Size()
			if bound := wire.RequestOverhead(topic); added > bound {
				t.Errorf("v%d adds %d bytes for a name of %d, and the bound is %d", version, added, len(topic), bound)
			}
		}
	}
}

func TestAcksPrintAsTheSettingIsSpelled(t *testing.T) {
	if got := fmt.Sprint(wire.AcksAll, wire.AcksNone, wire.AcksLeader); got != "all 0 1" {
		t.Errorf("got %q", got)
	}
}
