package wire_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/weir/weir/wire"
)

var codecs = []wire.Codec{wire.None, wire.Gzip, wire.Snappy, wire.LZ4, wire.Zstd}

// logLines returns about size bytes of records that compress as logs do.
func logLines(size int) (records []record) {
	random := rand.New(rand.NewPCG(1, 1))
	paths := []string{"cart", "checkout", "login", "orders", "search", "static/app.js"}
	for i := int64(0); size > 0; i++ {
		line := fmt.Appendf(nil, `{"level":"info","path":"/%s","status":%d,"user":%d,"took_ms":%d}`,
			paths[random.IntN(len(paths))], 200+100*random.IntN(4), random.IntN(5000), random.IntN(300))
		records = append(records, record{value: line, timestamp: i / 20})
		size -= len(line)
	}
	return records
}

func newCompressor(tb testing.TB, codec wire.Codec, level int) *wire.Compressor {
	tb.Helper()
	c, err := wire.NewCompressor(codec, level)
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

// decompress accepts only the framing that a Java consumer reads.
func decompress(codec wire.Codec, src []byte) ([]byte, error) {
	switch codec {
	case wire.Gzip:
		r, err := gzip.NewReader(bytes.NewReader(src))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	case wire.Snappy:
		return snappy.DecodeStrict(nil, src) // one bare block, with none of S2's extensions
	case wire.LZ4:
		// Independent blocks of 64 KiB with no dictionary, and the header's checksum.
		const javaHeader = "\x04\x22\x4d\x18\x60\x40\x82"
		if !bytes.HasPrefix(src, []byte(javaHeader)) {
			return nil, fmt.Errorf("the frame starts with %.7x, and Java's with %x", src, javaHeader)
		}
		return io.ReadAll(lz4.NewReader(bytes.NewReader(src)))
	case wire.Zstd:
		r, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return r.DecodeAll(src, nil)
	default:
		return src, nil
	}
}

// roundTrip returns the batch's compressed size.
func roundTrip(t *testing.T, c *wire.Compressor, codec wire.Codec, b *wire.Batch) int {
	t.Helper()
	compressed, kept := bytes.CutPrefix(c.Compress([]byte("before"), b), []byte("before"))
	if !kept {
		t.Fatal("Compress overwrote what it should append to")
	}
	got, err := decompress(codec, compressed)
	if err != nil {
		t.Fatal(err)
	}
	wantBytes(t, "after the round trip", got, b.AppendRecords(nil))
	return len(compressed)
}

func TestEveryLevelWritesWhatJavaReads(t *testing.T) {
	b := build(4096, logLines(8<<10)...)
	for codec, levels := range map[wire.Codec][]int{
		wire.Gzip:   {0, 1, 2, 3, 4, 5, 6, 7, 8, 9},
		wire.Snappy: {0},
		wire.LZ4:    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17},
		wire.Zstd:   {0, -131072, -1, 1, 2, 3, 5, 6, 9, 10, 22}, // both sides of each step in the library
	} {
		for _, level := range levels {
			t.Run(fmt.Sprint(codec, " ", level), func(t *testing.T) {
				if size := roundTrip(t, newCompressor(t, codec, level), codec, b); size > b.Size()/2 {
					t.Errorf("%d bytes of logs shrank only to %d", b.Size(), size)
				}
			})
		}
	}
}

func TestAHigherLevelCompressesBetter(t *testing.T) {
	b := build(4096, logLines(32<<10)...)
	for codec, highest := range map[wire.Codec]int{wire.Gzip: 9, wire.LZ4: 17, wire.Zstd: 22} {
		fast, best := newCompressor(t, codec, 1).Compress(nil, b), newCompressor(t, codec, highest).Compress(nil, b)
		if len(best) >= len(fast) {
			t.Errorf("%v: level 1 gives %d bytes, and level %d gives %d", codec, len(fast), highest, len(best))
		}
	}
}

func TestACompressorServesOneBatchAfterAnother(t *testing.T) {
	noise := make([]byte, 70<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	batches := []*wire.Batch{
		build(64<<10, logLines(150<<10)...), // several chunks, and several blocks
		build(256, record{}),
		build(4096, record{value: noise}),
		build(2<<20, record{value: make([]byte, 1<<20+1)}), // longer than any window
	}
	for _, codec := range codecs {
		t.Run(codec.String(), func(t *testing.T) {
			c := newCompressor(t, codec, 0)
			first := c.Compress(nil, batches[0])
			kept := bytes.Clone(first)
			for _, b := range batches {
				roundTrip(t, c, codec, b)
			}
			wantBytes(t, "the first result, after later calls", first, kept)
		})
	}
}

func TestALevelOutOfRangeIsRefusedByName(t *testing.T) {
	for _, tc := range []struct {
		codec wire.Codec
		level int
		want  string
	}{
		{wire.None, 1, "compression.level is 1, but compression.type none has no levels"},
		{wire.Snappy, -1, "compression.level is -1, but compression.type snappy has no levels"},
		{wire.Gzip, -1, "compression.level is -1: gzip has levels 1 to 9"},
		{wire.Gzip, 10, "compression.level is 10: gzip has levels 1 to 9"},
		{wire.LZ4, -1, "compression.level is -1: lz4 has levels 1 to 17"},
		{wire.LZ4, 18, "compression.level is 18: lz4 has levels 1 to 17"},
		{wire.Zstd, -131073, "compression.level is -131073: zstd has levels -131072 to 22"},
		{wire.Zstd, 23, "compression.level is 23: zstd has levels -131072 to 22"},
		{5, 0, "compression.type is Codec(5): use none, gzip, snappy, lz4 or zstd"},
	} {
		if _, err := wire.NewCompressor(tc.codec, tc.level); err == nil || err.Error() != tc.want {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func TestCodecsHaveKafkasNamesAndNumbers(t *testing.T) {
	for number, name := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		if codec, err := wire.ParseCodec(name); err != nil || int(codec) != number || codec.String() != name {
			t.Errorf("ParseCodec(%q) = %d (%[2]v), %v; want %d", name, codec, err, number)
		}
	}
	if _, err := wire.ParseCodec("brotli"); err == nil || !strings.Contains(err.Error(), `"brotli"`) {
		t.Errorf("an unknown codec gave %v", err)
	}
}
