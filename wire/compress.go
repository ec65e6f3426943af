package wire

import (
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// A Compressor compresses the records of one batch after another, keeping its
// tables and buffers between them. It serves one goroutine at a time.
type Compressor struct {
	encode func(dst, src []byte) []byte
	flat   []byte // the records of the current batch, in one piece
}

// NewCompressor returns a Compressor for a codec and a level that
// [Codec.CheckLevel] accepts.
func NewCompressor(codec Codec, level int) (*Compressor, error) {
	if err := codec.CheckLevel(level); err != nil {
		return nil, err
	}
	var (
		c   Compressor
		err error
	)
	switch codec {
	case None:
		c.encode = func(dst, src []byte) []byte { return append(dst, src...) }
	case Gzip:
		c.encode, err = gzipEncoder(level)
	case Snappy:
		c.encode = appendSnappy
	case LZ4:
		c.encode, err = lz4Encoder(level)
	case Zstd:
		c.encode, err = zstdEncoder(level)
	}
	if err != nil {
		return nil, fmt.Errorf("compression.type %v at level %d: %w", codec, level, err)
	}
	return &c, nil
}

// Compress appends the compressed records of b, for [ProduceBatch.Compressed].
func (c *Compressor) Compress(dst []byte, b *Batch) []byte {
	if b.current == 0 {
		return c.encode(dst, b.tail)
	}
	c.flat = b.AppendRecords(c.flat[:0])
	return c.encode(dst, c.flat)
}

// appendSnappy writes one bare block. Java reads that as well as its own
// xerial framing, but not Snappy's stream format or S2's extensions.
func appendSnappy(dst, src []byte) []byte {
	dst = slices.Grow(dst, s2.MaxEncodedLen(len(src)))
	block := s2.EncodeSnappy(dst[len(dst):cap(dst)], src)
	return dst[:len(dst)+len(block)]
}

func gzipEncoder(level int) (func(dst, src []byte) []byte, error) {
	if level == 0 {
		level = gzip.DefaultCompression
	}
	w, err := gzip.NewWriterLevel(nil, level)
	return streamEncoder(w), err
}

// lz4Encoder writes a frame of independent blocks, the only kind Java reads.
func lz4Encoder(level int) (func(dst, src []byte) []byte, error) {
	// As in liblz4, levels below 3 are the fast compressor.
	depth := lz4.Fast
	if level >= 3 {
		depth = lz4.Level1 << (min(level, 9) - 1)
	}
	w := lz4.NewWriter(nil)
	// The batch's own CRC makes a content checksum needless.
	err := w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false), lz4.CompressionLevelOption(depth))
	return streamEncoder(w), err
}

func zstdEncoder(level int) (func(dst, src []byte) []byte, error) {
	speed := zstd.SpeedDefault
	if level != 0 {
		speed = zstd.EncoderLevelFromZstd(level)
	}
	// A window of one default batch keeps an encoder small. The default is 8 MiB.
	w, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(speed), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false))
	return func(dst, src []byte) []byte { return w.EncodeAll(src, dst) }, err
}

type streamWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

func streamEncoder(w streamWriter) func(dst, src []byte) []byte {
	out := new(appendWriter)
	return func(dst, src []byte) []byte {
		*out = dst
		w.Reset(out)
		_, err := w.Write(src)
		if err == nil {
			err = w.Close()
		}
		if err != nil {
			panic("wire: compressing into memory failed: " + err.Error())
		}
		dst, *out = *out, nil
		return dst
	}
}

type appendWriter []byte

func (w *appendWriter) Write(p []byte) (int, error) {
	*w = append(*w, p...)
	return len(p), nil
}
