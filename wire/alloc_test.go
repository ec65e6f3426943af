//go:build !race

package wire_test

import (
	"testing"

	"github.com/weir/weir/internal/core/protocol"
	"github.com/weir/weir/wire"
)

func TestNoAllocToCompressAndEncodeARequest(t *testing.T) {
	batch := build(4096, logLines(100<<10)...)
	for _, codec := range codecs {
		c := newCompressor(t, codec, 0)
		request := wire.ProduceRequest{Version: protocol.MaxProduceVersion, Batches: []wire.ProduceBatch{{Topic: "t", Codec: codec, Batch: batch}}}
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
