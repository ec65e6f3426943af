package wire_test

import (
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/wire"
)

// This encodes a request by hand, and has kmsg read it back.
func Example() {
	const timestamp = 1_700_000_000_000
	var batch wire.Batch
	batch.Grow(make([]byte, 0, 1024))
	batch.Append([]byte("table 4"), []byte("tea"), nil, timestamp)
	batch.Append([]byte("table 4"), []byte("cake"), nil, timestamp)

	request := wire.ProduceRequest{Version: 9, Acks: wire.AcksAll, TimeoutMillis: 30_000}
	request.Batches = append(request.Batches, wire.ProduceBatch{Topic: "orders", Batch: &batch, Sequence: wire.NoSequence()})

	read := kmsg.ProduceRequest{Version: 9}
	if err := read.ReadFrom(request.AppendTo(nil)); err != nil {
		log.Panic(err)
	}
	var records kmsg.RecordBatch
	if err := records.ReadFrom(read.Topics[0].Partitions[0].Records); err != nil {
		log.Panic(err)
	}
	fmt.Println(read.Topics[0].Topic, records.NumRecords, "records in", batch.Size(), "bytes")
	// Output: orders 2 records in 96 bytes
}
