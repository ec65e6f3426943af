// Package decode reads record batches with kmsg and the codecs' libraries. It shares
// no code with package wire, whose output it judges.
package decode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Batch is the content of one record batch.
type Batch struct {
	Size          int    // as sent
	Codec         string // "none", "gzip", "snappy", "lz4" or "zstd"
	ProducerID    int64
	Epoch         int16
	Sequence      int32
	Transactional bool
	Records       []Record
	Memory        int // the bytes that Records takes beyond the batch as sent
}

// A Record is one record of a batch. Nil and empty are kept apart.
type Record struct {
	Key, Value []byte
	Headers    []kmsg.Header
	Timestamp  time.Time
}

const recordBytes = 96 // the size of a Record

// Places in a batch's header.
const (
	lengthFrom   = 12
	crcAt        = 17
	crcFrom      = 21
	producerIDAt = 43
)

// Bits of a batch's attributes.
const (
	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Seal mends the length and the CRC of a batch that has been changed.
func Seal(encoded []byte) []byte {
	binary.BigEndian.PutUint32(encoded[lengthFrom-4:], uint32(len(encoded)-lengthFrom))
	binary.BigEndian.PutUint32(encoded[crcAt:], crc32.Checksum(encoded[crcFrom:], castagnoli))
	return encoded
}

// WithProducer returns a copy of a valid batch under another producer ID.
func WithProducer(encoded []byte, id int64) []byte {
	encoded = bytes.Clone(encoded)
	binary.BigEndian.PutUint64(encoded[producerIDAt:], uint64(id))
	return Seal(encoded)
}

// RestoreProducers undoes [WithProducer] in a response: a batch whose ID is n, from 1 on, gets the nth
// of ids. Transactional batches are left alone.
func RestoreProducers(resp *kmsg.FetchResponse, ids []int64) {
	for _, topic := range resp.Topics {
		for _, partition := range topic.Partitions {
			log := partition.RecordBatches
			for b := new(kmsg.RecordBatch); b.ReadFrom(log) == nil; log = log[lengthFrom+int(b.Length):] {
				if b.Attributes&transactionalBit == 0 && 0 < b.ProducerID && b.ProducerID <= int64(len(ids)) {
					binary.BigEndian.PutUint64(log[producerIDAt:], uint64(ids[b.ProducerID-1]))
					Seal(log[:lengthFrom+int(b.Length)])
				}
			}
		}
	}
}

// Headers splits the batches of a Fetch response, and leaves their records encoded.
func Headers(log []byte) (batches []kmsg.RecordBatch, err error) {
	for len(log) > 0 {
		var b kmsg.RecordBatch
		if err := b.ReadFrom(log); err != nil {
			return nil, err
		}
		batches, log = append(batches, b), log[lengthFrom+int(b.Length):]
	}
	return batches, nil
}

// Decode reads the batch of a Produce request. Its records may share memory with encoded.
func (d *Decoder) Decode(encoded []byte, produceVersion int16) (Batch, error) {
	var header kmsg.RecordBatch
	if err := header.ReadFrom(encoded); err != nil {
		return Batch{}, fmt.Errorf("it is cut short: %w", err)
	}
	if err := d.checkHeader(&header, encoded); err != nil {
		return Batch{}, err
	}
	b := Batch{
		Size: len(encoded), Codec: codecs[header.Attributes&codecBits],
		ProducerID: header.ProducerID, Epoch: header.ProducerEpoch, Sequence: header.FirstSequence,
		Transactional: header.Attributes&transactionalBit != 0,
	}
	if b.Codec == "zstd" && produceVersion < 7 {
		return b, fmt.Errorf("zstd needs Produce v7, and the request is v%d", produceVersion)
	}
	if d.depth == HeadersOnly {
		return b, nil
	}
	if d.depth == Lenient {
		d.turn.Lock()
		defer d.turn.Unlock()
	}
	plain, err := d.decompress(b.Codec, header.Records)
	if err != nil {
		return b, fmt.Errorf("%s: %w", b.Codec, err)
	}
	if b.Records, err = d.decodeRecords(&header, plain); err != nil {
		return b, err
	}
	if b.Memory = cap(b.Records) * recordBytes; b.Codec != "none" {
		b.Memory += cap(plain)
	}
	return b, nil
}

func (d *Decoder) checkHeader(h *kmsg.RecordBatch, encoded []byte) error {
	attributes := int16(codecBits | transactionalBit)
	if d.depth == Lenient {
		attributes |= appendTimeBit
	}
	numbered := h.ProducerID >= 0 && h.ProducerEpoch >= 0 && h.FirstSequence >= 0
	switch {
	case h.Magic != 2:
		return fmt.Errorf("its magic byte is %d", h.Magic)
	case int(h.Length) != len(encoded)-lengthFrom:
		return fmt.Errorf("its length is %d, and %d bytes follow", h.Length, len(encoded)-lengthFrom)
	case uint32(h.CRC) != crc32.Checksum(encoded[crcFrom:], castagnoli):
		return errors.New("its CRC is wrong")
	case h.FirstOffset != 0:
		return fmt.Errorf("its base offset is %d", h.FirstOffset)
	case h.Attributes&^attributes != 0 || int(h.Attributes&codecBits) >= len(codecs):
		return fmt.Errorf("its attributes are %#x", h.Attributes)
	case h.NumRecords < 1 || h.LastOffsetDelta != h.NumRecords-1:
		return fmt.Errorf("it counts %d records, and its last offset delta is %d", h.NumRecords, h.LastOffsetDelta)
	case h.NumRecords > maxLenientRecords && d.depth == Lenient:
		return fmt.Errorf("it counts %d records, and the limit is %d", h.NumRecords, maxLenientRecords)
	case h.ProducerID != -1 && !numbered:
		return fmt.Errorf("it has producer %d, epoch %d and sequence %d", h.ProducerID, h.ProducerEpoch, h.FirstSequence)
	}
	return nil
}

func (d *Decoder) decodeRecords(h *kmsg.RecordBatch, plain []byte) ([]Record, error) {
	var (
		records []Record
		latest  int64 = -1
		scratch []byte
	)
	for i := int32(0); len(plain) > 0; i++ {
		length, n := binary.Varint(plain)
		if n <= 0 || length < 0 || length > int64(len(plain)-n) {
			return nil, fmt.Errorf("record %d has a length that does not fit", i)
		}
		encoded := plain[:n+int(length)]
		plain = plain[len(encoded):]
		if d.depth == Lenient {
			r, ok := readWithoutHeaders(encoded[n:], h.FirstTimestamp)
			if !ok || i == h.NumRecords {
				return nil, fmt.Errorf("record %d is cut short, or is one too many", i)
			}
			records = append(records, r)
			continue
		}
		var r kmsg.Record
		if err := r.ReadFrom(encoded); err != nil {
			return nil, fmt.Errorf("record %d is cut short: %w", i, err)
		}
		timestamp := h.FirstTimestamp + r.TimestampDelta64
		switch scratch = r.AppendTo(scratch[:0]); {
		case !bytes.Equal(scratch, encoded):
			return nil, fmt.Errorf("record %d is not encoded as its content would be", i)
		case r.Attributes != 0:
			return nil, fmt.Errorf("record %d has the attributes %#x", i, r.Attributes)
		case r.OffsetDelta != i:
			return nil, fmt.Errorf("record %d has the offset delta %d", i, r.OffsetDelta)
		case timestamp < -1: // which stands for none
			return nil, fmt.Errorf("record %d has the timestamp %d", i, timestamp)
		}
		latest = max(latest, timestamp)
		records = append(records, Record{Key: r.Key, Value: r.Value, Headers: r.Headers, Timestamp: time.UnixMilli(timestamp)})
	}
	switch {
	case len(records) != int(h.NumRecords):
		return nil, fmt.Errorf("it counts %d records and holds %d", h.NumRecords, len(records))
	case latest != h.MaxTimestamp && d.depth != Lenient:
		return nil, fmt.Errorf("its latest timestamp is %d, and its header says %d", latest, h.MaxTimestamp)
	}
	return records, nil
}

// readWithoutHeaders allocates nothing, whereas kmsg would take 40 bytes for each header that a record claims.
func readWithoutHeaders(encoded []byte, firstTimestamp int64) (record Record, ok bool) {
	r := kbin.Reader{Src: encoded}
	r.Int8() // the attributes
	record.Timestamp = time.UnixMilli(firstTimestamp + r.Varlong())
	r.Varint() // the offset delta
	record.Key, record.Value = r.VarintBytes(), r.VarintBytes()
	for range r.VarintArrayLen() {
		r.VarintBytes()
		r.VarintBytes()
	}
	return record, r.Ok()
}
