package fuzz

import (
	"bytes"
	"hash/crc32"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/core/protocol"
	"github.com/weir/weir/wire"
)

// appendSample lends b chunks as it needs them, and tries the fast path first.
func appendSample(b *wire.Batch, r *sample, chunkSize int) {
	if b.Len() > 0 && b.TryAppend(r.key, r.value, r.headers, r.timestamp, 1<<30) {
		return
	}
	for b.Room() < b.SizeOf(r.key, r.value, r.headers, r.timestamp) {
		b.Grow(make([]byte, chunkSize))
	}
	b.Append(r.key, r.value, r.headers, r.timestamp)
}

// decodeBatch reads a batch with kmsg, and checks each field that a broker checks.
func decodeBatch(t *testing.T, encoded []byte, seq wire.Sequence) (records []sample) {
	t.Helper()
	var got kmsg.RecordBatch
	if err := got.ReadFrom(encoded); err != nil {
		t.Fatal(err)
	}
	want := kmsg.RecordBatch{
		Length: int32(len(encoded) - 12), PartitionLeaderEpoch: -1, Magic: 2,
		CRC:        int32(crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli))),
		ProducerID: seq.ProducerID, ProducerEpoch: seq.Epoch, FirstSequence: seq.Base,
	}
	for rest := got.Records; len(rest) > 0; {
		length, n := kbin.Varint(rest)
		var r kmsg.Record
		if err := r.ReadFrom(rest); err != nil || r.Attributes != 0 || int(r.OffsetDelta) != len(records) || len(r.AppendTo(nil)) != n+int(length) {
			t.Fatalf("record %d: %+v, %v", len(records), r, err)
		}
		found := sample{key: r.Key, value: r.Value, timestamp: got.FirstTimestamp + r.TimestampDelta64}
		for _, h := range r.Headers {
			found.headers = append(found.headers, wire.Header{Key: h.Key, Value: h.Value})
		}
		want.MaxTimestamp = max(want.MaxTimestamp, found.timestamp)
		records, rest = append(records, found), rest[n+int(length):]
	}
	want.FirstTimestamp, want.NumRecords, want.LastOffsetDelta = records[0].timestamp, int32(len(records)), int32(len(records)-1)
	if got.Records = nil; !reflect.DeepEqual(got, want) {
		t.Fatalf("the header is\n%+v, want\n%+v", got, want)
	}
	return records
}

// FuzzBatch checks that kmsg reads back any records, in chunks of any size.
func FuzzBatch(f *testing.F) {
	addScripts(f, 40, 1000)
	f.Fuzz(func(t *testing.T, input []byte) {
		s := script(input)
		seq := oneOf(&s, wire.NoSequence(), wire.Sequence{ProducerID: 1 << 40, Epoch: 300, Base: 1<<31 - 1})
		var (
			b    wire.Batch
			want []sample
		)
		for len(want) == 0 || len(s) > 0 && len(want) < 200 {
			r := s.sample()
			want = append(want, r)
			size := b.Size() + r.size(len(want)-1, want[0].timestamp)
			appendSample(&b, &r, 1+s.below(256)<<s.below(4))
			if b.Size() != size {
				t.Fatalf("with record %d the size is %d, want %d", len(want)-1, b.Size(), size)
			}
		}
		if got := decodeBatch(t, b.AppendTo(nil, seq), seq); !reflect.DeepEqual(got, want) {
			t.Fatalf("read back\n%.20v, want\n%.20v", got, want)
		}
	})
}

// consume sends a batch through a request, and reads it as franz-go's consumer does.
func consume(t *testing.T, codec wire.Codec, batch wire.ProduceBatch) []*kgo.Record {
	t.Helper()
	batch.Codec = codec
	sent := wire.ProduceRequest{Version: protocol.MaxProduceVersion, Batches: []wire.ProduceBatch{batch}}
	received := kmsg.ProduceRequest{Version: sent.Version}
	if err := received.ReadFrom(sent.AppendTo(nil)); err != nil {
		t.Fatal(err)
	}
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
		&kmsg.FetchResponseTopicPartition{RecordBatches: received.Topics[0].Partitions[0].Records}, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		t.Fatalf("%v: %v", codec, fetched.Err)
	}
	return fetched.Records
}

// FuzzCodecs checks that a consumer reads back what every codec wrote, at any
// level, from compressors that have seen other batches before.
func FuzzCodecs(f *testing.F) {
	f.Add([]byte{}, uint16(0), uint8(0))
	f.Add([]byte(`{"level":"info","path":"/checkout","status":200}`), uint16(3000), uint8(1))
	f.Add(bytes.Repeat([]byte{0}, 70_000), uint16(1), uint8(2))
	f.Add([]byte("\x82SNAPPY\x00\x04\x22\x4d\x18\x28\xb5\x2f\xfd\x1f\x8b"), uint16(70), uint8(3)) // the formats' own marks

	compressors := make(map[[2]int]*wire.Compressor)
	levels := [][]int{wire.Gzip: {0, 1, 5, 9}, wire.Snappy: {0}, wire.LZ4: {0, 1, 3, 17}, wire.Zstd: {0, -5, 7, 22}}
	f.Fuzz(func(t *testing.T, value []byte, repeats uint16, pick uint8) {
		var b wire.Batch
		for b.Len() == 0 || b.Len() <= int(repeats) && b.Size() < 150<<10 {
			appendSample(&b, &sample{value: value}, 16<<10)
		}
		for codec := wire.Gzip; codec <= wire.Zstd; codec++ {
			level := levels[codec][int(pick)%len(levels[codec])]
			key := [2]int{int(codec), level}
			if compressors[key] == nil {
				var err error
				if compressors[key], err = wire.NewCompressor(codec, level); err != nil {
					t.Fatal(err)
				}
			}
			records := consume(t, codec, wire.ProduceBatch{Batch: &b, Compressed: compressors[key].Compress(nil, &b)})
			if len(records) != b.Len() {
				t.Fatalf("%v at level %d: read %d records of %d", codec, level, len(records), b.Len())
			}
			for i, r := range records {
				if !bytes.Equal(r.Value, value) || r.Attrs.CompressionType() != uint8(codec) {
					t.Fatalf("%v at level %d: record %d is %.40x, under codec %d", codec, level, i, r.Value, r.Attrs.CompressionType())
				}
			}
		}
	})
}
