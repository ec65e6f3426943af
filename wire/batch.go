package wire

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/core/pool"
)

// BatchOverhead is the size of a record batch's header.
const BatchOverhead = 61

// Offsets in a batch's header.
const (
	lengthEnd = 12 // the length field counts what follows it
	crcStart  = 17
	crcEnd    = 21 // the checksum covers what follows it
)

// A Sequence places a batch in an idempotent producer's stream.
type Sequence struct {
	ProducerID int64
	Base       int32 // the number of the batch's first record
	Epoch      int16
	// Transactional marks the batch as part of the producer's open transaction.
	Transactional bool
}

// NoSequence is the Sequence of a batch sent without idempotence.
func NoSequence() Sequence { return Sequence{ProducerID: -1, Epoch: -1, Base: -1} }

// After returns the Sequence of the batch that follows one of count records.
// Number 2147483647 is followed by 0.
func (s Sequence) After(count int) Sequence {
	s.Base = int32((int64(s.Base) + int64(count)) & math.MaxInt32)
	return s
}

// A Batch is a record batch in format v2, built in chunks of memory that its
// owner lends with [Batch.Grow]. Records run on from one chunk into the next,
// so no chunk has a gap. The zero value is an empty batch. It holds under 2 GiB.
//
// The header is written only when the batch is copied out. A batch that takes
// no more records is thus never written to again, whatever sequence and codec
// it is sent with, and any number of goroutines may read it.
type Batch struct {
	tail                        []byte // the current chunk, up to the last byte written
	size                        int32  // of the records
	count                       int32
	baseTimestamp, maxTimestamp int64
	chunks                      *chunkList // nil while tail is the only one
}

// Len returns the number of records.
func (b *Batch) Len() int { return int(b.count) }

// Size returns the batch's uncompressed size, header included.
func (b *Batch) Size() int { return BatchOverhead + int(b.size) }

// MaxTimestamp returns the greatest of the records' timestamps.
func (b *Batch) MaxTimestamp() int64 { return b.maxTimestamp }

// SizeOf returns the number of bytes that appending the record would add.
// Timestamps are in milliseconds since 1970.
func (b *Batch) SizeOf(key, value []byte, headers []Header, timestamp int64) int {
	if b.count == 0 {
		return SizeAlone(key, value, headers) - BatchOverhead
	}
	return framedSize(bodySize(key, value, headers, timestamp-b.baseTimestamp, b.count))
}

// TryAppend is the fast form of [Batch.Append] for a batch that is not empty.
// It copies the record only if the current chunk holds it whole and the batch
// stays smaller than limit, and reports whether it did.
func (b *Batch) TryAppend(key, value []byte, headers []Header, timestamp int64, limit int) bool {
	// Nearly every record has small numbers. Their varints are made in registers
	// and stored a word at a time, which is twice as fast as appendHead.
	delta, index := zigzag(timestamp-b.baseTimestamp), uint64(b.count)<<1
	keyLength, valueLength := lengthOf(key), lengthOf(value)
	if (delta|keyLength)>>14|index>>21 != 0 {
		return b.tryAppendAny(key, value, headers, timestamp, limit)
	}
	const attributes, noHeaders = 1, 1 // a zero byte each
	head := word{size: attributes}.then(varint(delta)).then(varint(index)).then(varint(keyLength))
	middle := varint(valueLength)
	body := head.size + len(key) + middle.size + len(value) + noHeaders
	if len(headers) > 0 {
		body += headersSize(headers) - noHeaders
	}
	prefix := varint(uint64(body) << 1)
	size, start := prefix.size+body, len(b.tail)
	if body>>20 != 0 || size+wordSize > cap(b.tail)-start || b.Size()+size >= limit {
		return b.tryAppendAny(key, value, headers, timestamp, limit)
	}
	b.tail = b.tail[:start+size] // same array: storing only the length needs no write barrier
	b.added(size, timestamp)
	at := head.put(prefix.put(unsafe.Pointer(&b.tail[start])))
	if len(key) > 0 {
		at = unsafe.Add(at, copy(unsafe.Slice((*byte)(at), len(key)), key))
	}
	at = middle.put(at)
	if end := unsafe.Add(at, len(value)); len(headers) == 0 {
		*(*byte)(end) = 0
	} else {
		putHeaders(end, headers)
	}
	copy(unsafe.Slice((*byte)(at), len(value)), value)
	return true
}

// putHeaders is appendHeaders for a record of under 1 MiB, with a word to spare behind it.
func putHeaders(at unsafe.Pointer, headers []Header) {
	at = varint(uint64(len(headers)) << 1).put(at)
	for i := range headers {
		key, value := headers[i].Key, headers[i].Value
		at = varint(uint64(len(key)) << 1).put(at)
		at = unsafe.Add(at, copy(unsafe.Slice((*byte)(at), len(key)), key))
		at = varint(lengthOf(value)).put(at)
		at = unsafe.Add(at, copy(unsafe.Slice((*byte)(at), len(value)), value))
	}
}

func (b *Batch) tryAppendAny(key, value []byte, headers []Header, timestamp int64, limit int) bool {
	delta := timestamp - b.baseTimestamp
	body := bodySize(key, value, headers, delta, b.count)
	size := framedSize(body)
	if size > cap(b.tail)-len(b.tail) || b.Size()+size >= limit {
		return false
	}
	b.tail = appendHeaders(append(appendHead(b.tail, body, delta, b.count, key, value), value...), headers)
	b.added(size, timestamp)
	return true
}

// Tail returns what has been written to the current chunk. It must only be read.
//
// Deprecated: Use [Batch.AppendRecords]. A chunk may begin and end within a record.
func (b *Batch) Tail() []byte { return b.tail }

// Tail returns what has been written to the current chunk, so that what follows can be prefetched.
func (internals) Tail(b *Batch) []byte { return b.tail }

// Append copies a record into the batch, which must have [Batch.Room] for
// [Batch.SizeOf] it.
func (b *Batch) Append(key, value []byte, headers []Header, timestamp int64) {
	if b.count == 0 {
		b.baseTimestamp, b.maxTimestamp = timestamp, timestamp
	}
	if b.TryAppend(key, value, headers, timestamp, math.MaxInt) {
		return
	}
	// The record crosses chunks. Its value is copied once; the small parts
	// around it go by way of a scratch buffer.
	delta := timestamp - b.baseTimestamp
	body := bodySize(key, value, headers, delta, b.count)
	scratch := scratchPool.Get()
	if scratch == nil {
		scratch = new([]byte)
	}
	*scratch = appendHead((*scratch)[:0], body, delta, b.count, key, value)
	b.spill(*scratch)
	b.spill(value)
	*scratch = appendHeaders((*scratch)[:0], headers)
	b.spill(*scratch)
	scratchPool.Put(scratch)
	b.added(framedSize(body), timestamp)
	if len(value) >= minEarlySumValue && b.size >= minEarlySumBatch && b.chunks != nil {
		b.chunks.sumFull()
	}
}

var scratchPool pool.Pool[[]byte]

func (b *Batch) added(size int, timestamp int64) {
	b.size += int32(size)
	b.count++
	b.maxTimestamp = max(b.maxTimestamp, timestamp)
}

// AppendRecords appends the encoded records, without the batch's header.
func (b *Batch) AppendRecords(dst []byte) []byte {
	for _, chunk := range b.fullChunks() {
		dst = append(dst, chunk...)
	}
	return append(dst, b.tail...)
}

// AppendRange appends the bytes of [Batch.AppendRecords] from one position up to another.
func (internals) AppendRange(dst []byte, b *Batch, from, to int) []byte {
	for _, chunk := range b.fullChunks() {
		dst = append(dst, chunk[min(from, len(chunk)):min(to, len(chunk))]...)
		from, to = max(from-len(chunk), 0), max(to-len(chunk), 0)
	}
	return append(dst, b.tail[from:to]...)
}

// AppendTo appends the whole batch, uncompressed.
func (b *Batch) AppendTo(dst []byte, seq Sequence) []byte { return b.appendWith(dst, seq, appendAll) }

func appendAll(dst, records []byte) []byte { return append(dst, records...) }

func (b *Batch) appendWith(dst []byte, seq Sequence, add func(dst, records []byte) []byte) []byte {
	start := len(dst)
	dst = b.appendHeader(dst, seq, None, int(b.size))
	binary.BigEndian.PutUint32(dst[start+crcStart:], b.checksum(dst[start+crcEnd:]))
	for _, chunk := range b.fullChunks() {
		dst = add(dst, chunk)
	}
	return add(dst, b.tail)
}

// appendCompressedHeader appends what precedes the batch's compressed records.
func (b *Batch) appendCompressedHeader(dst []byte, seq Sequence, codec Codec, records []byte) []byte {
	start := len(dst)
	dst = b.appendHeader(dst, seq, codec, len(records))
	sum := crc32.Update(0, castagnoli, dst[start+crcEnd:])
	binary.BigEndian.PutUint32(dst[start+crcStart:], crc32.Update(sum, castagnoli, records))
	return dst
}

// appendHeader leaves the checksum zero.
func (b *Batch) appendHeader(dst []byte, seq Sequence, codec Codec, recordsSize int) []byte {
	const magic, noLeaderEpoch, transactional = 2, math.MaxUint32, 1 << 4
	be, attributes := binary.BigEndian, uint16(codec)
	if seq.Transactional {
		attributes |= transactional
	}
	dst = slices.Grow(dst, BatchOverhead)[:len(dst)+BatchOverhead]
	header := (*[BatchOverhead]byte)(dst[len(dst)-BatchOverhead:])
	be.PutUint64(header[0:], 0) // base offset: the broker's to assign
	be.PutUint32(header[8:], uint32(BatchOverhead-lengthEnd+recordsSize))
	be.PutUint32(header[lengthEnd:], noLeaderEpoch)
	header[16] = magic
	be.PutUint32(header[crcStart:], 0)
	be.PutUint16(header[crcEnd:], attributes)
	be.PutUint32(header[23:], uint32(b.count-1))
	be.PutUint64(header[27:], uint64(b.baseTimestamp))
	be.PutUint64(header[35:], uint64(b.maxTimestamp))
	be.PutUint64(header[43:], uint64(seq.ProducerID))
	be.PutUint16(header[51:], uint16(seq.Epoch))
	be.PutUint32(header[53:], uint32(seq.Base))
	be.PutUint32(header[57:], uint32(b.count))
	return dst
}
