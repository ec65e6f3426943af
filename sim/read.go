package sim

import (
	"encoding/binary"
	"math"

	"github.com/weir/weir/wire"
)

// A reader reads the real bytes of batches, so that the brokers store what is in
// the producer's memory and not what should be.
type reader struct{ scratch []byte }

// garbage stands for the number of a record that cannot be read.
const garbage = math.MaxUint64

func (r *reader) read(batch *wire.Batch) (numbers []uint64, keyless []int32) {
	if batch.Len() == 0 {
		return []uint64{garbage}, nil
	}
	r.scratch = batch.AppendRecords(r.scratch[:0])
	numbers = make([]uint64, 0, batch.Len())
	for rest := r.scratch; len(rest) > 0; {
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
