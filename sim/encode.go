package sim

import (
	"encoding/binary"
	"math"

	"github.com/weir/weir/sim/internal/model"
	"github.com/weir/weir/wire"
)

// An encoder stands for the producer's writer and the broker's decoder together.
type encoder struct {
	compressor *wire.Compressor // nil without compression
	maxSize    int              // of a batch
	scratch    []byte
}

// Bytes that a request has beside its batches, and that each batch brings.
const requestFraming, batchFraming = 48, 8

// transcribe reads a request's real bytes, so that the brokers store what is in
// the producer's memory and not what should be.
func (e *encoder) transcribe(message *wire.ProduceRequest) *model.Produce {
	req := &model.Produce{Version: message.Version, Acks: message.Acks, Size: requestFraming}
	req.Batches = make([]model.Batch, len(message.Batches))
	for i := range message.Batches {
		from, to := &message.Batches[i], &req.Batches[i]
		*to = model.Batch{Topic: from.Topic, TopicID: from.TopicID, Partition: from.Partition, Sequence: from.Sequence, Size: e.size(from.Batch)}
		to.Records, to.Keyless = e.read(from.Batch)
		req.Size += batchFraming + to.Size
	}
	return req
}

func (e *encoder) size(batch *wire.Batch) int {
	if e.compressor != nil {
		e.scratch = e.compressor.Compress(e.scratch[:0], batch)
		if size := wire.BatchOverhead + len(e.scratch); size <= e.maxSize {
			return size
		}
	}
	return batch.Size()
}

// garbage stands for the number of a record that cannot be read.
const garbage = math.MaxUint64

func (e *encoder) read(batch *wire.Batch) (numbers []uint64, keyless []int32) {
	if batch.Len() == 0 {
		return []uint64{garbage}, nil
	}
	e.scratch = batch.AppendRecords(e.scratch[:0])
	numbers = make([]uint64, 0, batch.Len())
	for rest := e.scratch; len(rest) > 0; {
		record, after, err := wire.ReadRecord(rest)
		if err != nil || len(record.Value) < minValueSize {
			return append(numbers, garbage), keyless
		}
		if record.Key == nil {
			keyless = append(keyless, int32(len(numbers)))
		}
		numbers, rest = append(numbers, binary.BigEndian.Uint64(record.Value)), after
	}
	return numbers, keyless
}
