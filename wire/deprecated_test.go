package wire_test

import (
	"bytes"
	"testing"

	"github.com/weir/weir/wire"
)

func TestARequestsCodecServesTheBatchesThatNameNone(t *testing.T) {
	for _, codec := range codecs {
		request, _ := requestPair(t, codec, wire.AcksAll)
		want := request.AppendTo(nil)
		request.Codec = codec
		for i := range request.Batches {
			request.Batches[i].Codec = wire.None
		}
		if !bytes.Equal(request.AppendTo(nil), want) {
			t.Errorf("%v: the request differs from one whose batches name the codec", codec)
		}
	}
}

func TestTailIsWhatTheLastChunkHolds(t *testing.T) {
	const chunk = 512
	batch := build(chunk, record{value: make([]byte, 2*chunk)})
	tail := batch.Tail()
	if want := batch.AppendRecords(nil)[2*chunk:]; !bytes.Equal(tail, want) {
		t.Errorf("got %x, want %x", tail, want)
	}
}
