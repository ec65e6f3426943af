package wire

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// A Compressor compresses the records of one batch after another, keeping its
// tables and buffers between them. It serves one goroutine at a time.
type Compressor struct {
	encode func(dst []byte, b *Batch) []byte
	flat   []byte // the records of the current batch, for a codec that needs them in one piece
}

// NewCompressor returns a Compressor for a codec and a level that
// [Codec.CheckLevel] accepts.
func NewCompressor(codec Codec, level int) (*Compressor, error) {
	if err := codec.CheckLevel(level); err != nil {
		return nil, err
	}
	c := new(Compressor)
	switch codec {
	case None:
		c.encode = func(dst []byte, b *Batch) []byte { return b.AppendRecords(dst) }
	case Gzip:
		c.encode = gzipEncoder(level)
	case Snappy:
		c.encode = c.appendSnappy
	case LZ4:
		c.encode = newLZ4Encoder(level).appendFrame
	case Zstd:
		c.encode = c.zstdEncoder(level)
	}
	return c, nil
}

// Compress appends the compressed records of b, for [ProduceBatch.Compressed].
func (c *Compressor) Compress(dst []byte, b *Batch) []byte { return c.encode(dst, b) }

// CompressorMemory returns about the most memory that a [Compressor] of this codec and level
// holds, once it has compressed batches of up to this size.
func (internals) CompressorMemory(c Codec, level, batchSize int) int {
	const kib = 1 << 10
	switch c {
	case Gzip:
		if level > 6 {
			return 1450 * kib
		}
		return 1100 * kib
	case Snappy:
		return 96*kib + flatSize(batchSize)
	case LZ4:
		return 420 * kib
	case Zstd:
		speed := zstdSpeed(level)
		tables := [...]int{
			zstd.SpeedFastest: 320 * kib, zstd.SpeedDefault: 1344 * kib,
			zstd.SpeedBetterCompression: 4224 * kib, zstd.SpeedBestCompression: 35 << 20,
		}[speed]
		// Each byte of a block may need one for literals, one for output and four for matches.
		block, history := 6*min(batchSize, zstdBlockSize), zstdWindow(speed, batchSize)+zstdBlockSize
		return tables + block + history + flatSize(batchSize)
	default:
		return 0
	}
}

// flatten returns b's records in one piece, which is valid until the next call.
func (c *Compressor) flatten(b *Batch) []byte {
	if len(b.fullChunks()) == 0 {
		return b.tail
	}
	if cap(c.flat) < int(b.size) {
		c.flat = make([]byte, 0, flatSize(b.Size()))
	}
	return b.AppendRecords(c.flat[:0])
}

// flatSize rounds a size up by at most an eighth, so that a slightly larger batch fits too.
func flatSize(size int) int {
	step := 1 << max(bits.Len(uint(size))-4, 0)
	return max((size+step-1)/step*step, size) // the sum can overflow a 32-bit int
}

// appendSnappy writes one bare block. Java reads that as well as its own
// xerial framing, but not Snappy's stream format or S2's extensions.
func (c *Compressor) appendSnappy(dst []byte, b *Batch) []byte {
	src := c.flatten(b)
	dst = slices.Grow(dst, s2.MaxEncodedLen(len(src)))
	block := s2.EncodeSnappy(dst[len(dst):cap(dst)], src)
	return dst[:len(dst)+len(block)]
}

func gzipEncoder(level int) func(dst []byte, b *Batch) []byte {
	if level == 0 {
		level = gzip.DefaultCompression
	}
	out := new(appendWriter)
	w, err := gzip.NewWriterLevel(out, level)
	mustCompress(err)
	return func(dst []byte, b *Batch) []byte {
		*out = dst
		w.Reset(out)
		for _, chunk := range b.fullChunks() {
			_, _ = w.Write(chunk) // Close returns the first error
		}
		_, _ = w.Write(b.tail)
		mustCompress(w.Close())
		dst, *out = *out, nil
		return dst
	}
}

type appendWriter []byte

func (w *appendWriter) Write(p []byte) (int, error) {
	*w = append(*w, p...)
	return len(p), nil
}

const (
	zstdBlockSize = 128 << 10
	zstdMaxWindow = 1 << 20 // a batch of the default size; the library's default is 8 MiB
)

func zstdSpeed(level int) zstd.EncoderLevel {
	if level == 0 {
		return zstd.SpeedDefault
	}
	return zstd.EncoderLevelFromZstd(level)
}

// zstdWindow returns the smallest window that covers a batch. A larger one would
// compress no better. Changing it takes a new encoder, which at the highest levels
// costs far more than a small window saves.
func zstdWindow(speed zstd.EncoderLevel, batchSize int) int {
	if speed == zstd.SpeedBestCompression || batchSize >= zstdMaxWindow {
		return zstdMaxWindow
	}
	return 1 << bits.Len(uint(max(batchSize, zstdBlockSize)-1))
}

func (c *Compressor) zstdEncoder(level int) func(dst []byte, b *Batch) []byte {
	var (
		speed   = zstdSpeed(level)
		encoder *zstd.Encoder
		window  int
	)
	return func(dst []byte, b *Batch) []byte {
		if needed := zstdWindow(speed, b.Size()); needed > window {
			var err error
			encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(speed), zstd.WithEncoderConcurrency(1),
				zstd.WithWindowSize(needed), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
			mustCompress(err)
			window = needed
		}
		return encoder.EncodeAll(c.flatten(b), dst)
	}
}

// mustCompress is for errors that cannot occur: the level is checked, and the output is memory.
func mustCompress(err error) {
	if err != nil {
		panic(fmt.Sprint("wire: compressing into memory failed: ", err))
	}
}
