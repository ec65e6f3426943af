package wire

import (
	"encoding/binary"
	"errors"
)

// A Header is one key and value attached to a record. Keys may repeat, and a
// nil Value is distinct from an empty one.
type Header struct {
	Key   string
	Value []byte
}

// A Record is one record as [ReadRecord] finds it in a batch.
type Record struct {
	Key, Value     []byte
	Headers        []Header
	TimestampDelta int64 // milliseconds after the batch's first record; may be negative
}

// SizeAlone returns the exact size of an uncompressed batch that holds only
// this record.
func SizeAlone(key, value []byte, headers []Header) int {
	return BatchOverhead + framedSize(bodySize(key, value, headers, 0, 0))
}

// bodySize is the size of a record after its length prefix.
func bodySize(key, value []byte, headers []Header, timestampDelta int64, offsetDelta int32) int {
	const attributes = 1
	// A nil slice is written as length -1, which takes one byte as 0 does.
	return attributes + uvarintSize(zigzag(timestampDelta)) + lengthSize(int(offsetDelta)) +
		framedSize(len(key)) + framedSize(len(value)) + headersSize(headers)
}

func headersSize(headers []Header) int {
	size := lengthSize(len(headers))
	for i := range headers {
		size += framedSize(len(headers[i].Key)) + framedSize(len(headers[i].Value))
	}
	return size
}

// appendHead writes a record up to the first byte of its value.
func appendHead(dst []byte, body int, timestampDelta int64, offsetDelta int32, key, value []byte) []byte {
	dst = appendLength(dst, body)
	dst = append(dst, 0) // attributes
	dst = binary.AppendVarint(dst, timestampDelta)
	dst = appendLength(dst, int(offsetDelta))
	dst = appendBytes(dst, key)
	if value == nil {
		return append(dst, null)
	}
	return appendLength(dst, len(value))
}

// appendHeaders writes the part of a record that follows its value.
func appendHeaders(dst []byte, headers []Header) []byte {
	dst = appendLength(dst, len(headers))
	for i := range headers {
		dst = appendLength(dst, len(headers[i].Key))
		dst = append(dst, headers[i].Key...)
		dst = appendBytes(dst, headers[i].Value)
	}
	return dst
}

// null is the zigzag varint of -1, the length of a nil key or value.
const null = 1

func appendBytes(dst, src []byte) []byte {
	if src == nil {
		return append(dst, null)
	}
	return append(appendLength(dst, len(src)), src...)
}

// appendLength writes the zigzag varint of n, which is not negative.
func appendLength(dst []byte, n int) []byte {
	return binary.AppendUvarint(dst, uint64(n)<<1)
}

func framedSize(n int) int  { return lengthSize(n) + n }
func lengthSize(n int) int  { return uvarintSize(uint64(n) << 1) }
func zigzag(n int64) uint64 { return uint64(n<<1) ^ uint64(n>>63) }

// lengthOf returns the zigzag form of a key's or value's length.
func lengthOf(field []byte) uint64 {
	if field == nil {
		return null
	}
	return uint64(len(field)) << 1
}

// uvarintSize is the number of 7-bit groups in n. Most have one or two.
func uvarintSize(n uint64) int {
	size := 1
	for ; n >= 0x80; n >>= 7 {
		size++
	}
	return size
}

var errMalformedRecord = errors.New("wire: malformed record")

// ReadRecord decodes the record at the front of src, which holds the output of
// [Batch.AppendRecords], and returns what follows it. The record's key and
// values point into src.
func ReadRecord(src []byte) (r Record, rest []byte, err error) {
	outer := recordReader{src: src}
	in := recordReader{src: outer.bytes()}
	in.varint() // attributes
	r.TimestampDelta = in.varint()
	in.varint() // offset delta
	r.Key, r.Value = in.bytes(), in.bytes()
	for n := in.varint(); n > 0 && !in.bad; n-- {
		r.Headers = append(r.Headers, Header{Key: string(in.bytes()), Value: in.bytes()})
	}
	if in.bad || len(in.src) > 0 {
		return Record{}, nil, errMalformedRecord
	}
	return r, outer.src, nil
}

// SkipRecord returns what follows the record at the front of src, or nil if
// there is no whole record.
func SkipRecord(src []byte) []byte {
	in := recordReader{src: src}
	in.bytes()
	return in.src
}

type recordReader struct {
	src []byte
	bad bool
}

func (r *recordReader) varint() int64 {
	v, n := binary.Varint(r.src)
	if n <= 0 {
		r.src, r.bad = nil, true
		return 0
	}
	r.src = r.src[n:]
	return v
}

func (r *recordReader) bytes() []byte {
	n := r.varint()
	if n == -1 {
		return nil
	}
	if n < 0 || n > int64(len(r.src)) {
		r.src, r.bad = nil, true
		return nil
	}
	b := r.src[:n:n]
	r.src = r.src[n:]
	return b
}
