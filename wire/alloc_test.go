//go:build !race

package wire_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/wire"
)

func TestNoAllocToCompressAndEncodeARequest(t *testing.T) {
	batch := build(4096, logLines(100<<10)...)
	for _, codec := range codecs {
		c := newCompressor(t, codec, 0)
		request := wire.ProduceRequest{Version: wire.MaxProduceVersion, Codec: codec, Batches: []wire.ProduceBatch{{Topic: "t", Batch: batch}}}
		var buffer []byte
		if allocs := testing.AllocsPerRun(30, func() {
			if b := &request.Batches[0]; codec != wire.None {
				b.Compressed = c.Compress(b.Compressed[:0], batch)
			}
			buffer = request.AppendTo(buffer[:0])
		}); allocs > 0 {
			t.Errorf("%v: %v allocations per request", codec, allocs)
		}
	}
}

func TestACountBeyondTheResponseAllocatesNothingForIt(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := wire.DecodeResponse(&kmsg.ProduceResponse{Version: 3}, []byte("\x00\x10\x00\x00 a million topics"))
	runtime.ReadMemStats(&after)
	if grown := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, wire.ErrBadResponse) || grown > 64<<10 {
		t.Errorf("got %v, after allocating %d bytes", err, grown)
	}
}

func TestNoAllocToDecodeAcknowledgements(t *testing.T) {
	for version := int16(wire.MinProduceVersion); version <= wire.MaxProduceVersion; version++ {
		sent := kmsg.ProduceResponse{Version: version, Topics: []kmsg.ProduceResponseTopic{{Topic: "orders"}}}
		sent.Topics[0].Partitions = append(sent.Topics[0].Partitions, kmsg.NewProduceResponseTopicPartition())
		var body []byte
		if sent.IsFlexible() {
			body = []byte{0}
		}
		body = sent.AppendTo(body)
		resp := &kmsg.ProduceResponse{Version: version}
		if allocs := testing.AllocsPerRun(10, func() {
			if err := wire.DecodeResponse(resp, body); err != nil {
				t.Fatal(err)
			}
		}); allocs > 0 {
			t.Errorf("v%d: %v allocations per response", version, allocs)
		}
	}
}
