package testcluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Batch is one record batch as a broker got it.
type Batch struct {
	Topic      string // empty if the request gave an ID that no topic ever had
	Partition  int32
	Size       int    // as sent
	Codec      string // "none", "gzip", "snappy", "lz4" or "zstd"
	ProducerID int64
	Epoch      int16
	Sequence   int32
	Records    []Record

	in                     *topic
	topicID                [16]byte
	encoded                []byte
	transactional, invalid bool
}

// A Record is one record of a batch. Nil and empty are kept apart.
type Record struct {
	Key, Value []byte
	Headers    []kmsg.Header
	Timestamp  time.Time
}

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
	transactionalBit = 0x10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// decode reads a batch with kmsg and the codecs' libraries, and shares no code with
// package wire. It is stricter than Kafka: a batch must be the one encoding of its content.
func (d *decoder) decode(encoded []byte, produceVersion int16) (Batch, error) {
	var header kmsg.RecordBatch
	if err := header.ReadFrom(encoded); err != nil {
		return Batch{}, fmt.Errorf("it is cut short: %w", err)
	}
	if err := checkHeader(&header, encoded); err != nil {
		return Batch{}, err
	}
	b := Batch{
		Size: len(encoded), Codec: codecs[header.Attributes&codecBits],
		ProducerID: header.ProducerID, Epoch: header.ProducerEpoch, Sequence: header.FirstSequence,
		transactional: header.Attributes&transactionalBit != 0,
	}
	if b.Codec == "zstd" && produceVersion < 7 {
		return b, fmt.Errorf("zstd needs Produce v7, and the request is v%d", produceVersion)
	}
	if d.headersOnly {
		return b, nil
	}
	plain, err := d.decompress(b.Codec, header.Records)
	if err != nil {
		return b, fmt.Errorf("%s: %w", b.Codec, err)
	}
	b.Records, err = decodeRecords(&header, plain)
	return b, err
}

func checkHeader(h *kmsg.RecordBatch, encoded []byte) error {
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
	case h.Attributes&^(codecBits|transactionalBit) != 0 || int(h.Attributes&codecBits) >= len(codecs):
		return fmt.Errorf("its attributes are %#x", h.Attributes)
	case h.NumRecords < 1 || h.LastOffsetDelta != h.NumRecords-1:
		return fmt.Errorf("it counts %d records, and its last offset delta is %d", h.NumRecords, h.LastOffsetDelta)
	case h.ProducerID != -1 && !numbered:
		return fmt.Errorf("it has producer %d, epoch %d and sequence %d", h.ProducerID, h.ProducerEpoch, h.FirstSequence)
	}
	return nil
}

func decodeRecords(h *kmsg.RecordBatch, plain []byte) ([]Record, error) {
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
	case latest != h.MaxTimestamp:
		return nil, fmt.Errorf("its latest timestamp is %d, and its header says %d", latest, h.MaxTimestamp)
	}
	return records, nil
}
