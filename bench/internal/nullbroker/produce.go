package nullbroker

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	minProduce, maxProduce = 3, 13

	// Positions in the header of a v2 record batch.
	batchLengthAt   = 8
	batchLengthEnd  = 12
	batchMagicAt    = 16
	batchRecordsAt  = 57
	batchHeaderSize = 61
)

// produce counts a Produce request and appends the response to out, field for
// field as it reads. With acks=0 the response is not to be sent.
func (c *Cluster) produce(in *request, node int, out []byte) (_ []byte, got Counts, answer bool) {
	if in.version < minProduce || in.version > maxProduce {
		in.refuse("only v%d to v%d are served", minProduce, maxProduce)
	}
	in.flexible = in.version >= 9
	out = in.passTags(out)
	in.skip(in.stringLen()) // transactional ID
	acks := in.int16()
	in.skip(4) // timeout

	got = Counts{Requests: 1, WireBytes: int64(in.size)}
	topics := in.length()
	out = in.appendLength(out, topics)
	for ; topics > 0 && in.err == nil; topics-- {
		var t *topic
		t, out = c.passTopic(in, out)
		partitions := in.length()
		out = in.appendLength(out, partitions)
		for ; partitions > 0 && in.err == nil; partitions-- {
			partition, records := in.int32(), in.batch()
			offset, code := int64(-1), c.refusal(t, int(partition), node)
			if code == 0 {
				offset = t.ends[partition].Add(records) - records
				got.Records += records
				got.Batches++
			}
			out = in.passTags(in.appendOutcome(out, partition, code, offset))
		}
		out = in.passTags(out)
	}
	out = in.passTags(kbin.AppendInt32(out, 0)) // throttle time
	if in.left != 0 {
		in.refuse("%d bytes after the last field", in.left)
	}
	if in.err == nil {
		c.count(got)
	}
	return out, got, acks != 0
}

func (c *Cluster) refusal(t *topic, partition, node int) int16 {
	switch {
	case t == nil || partition < 0 || partition >= len(t.ends):
		return kerr.UnknownTopicOrPartition.Code
	case c.leader(partition) != node:
		return kerr.NotLeaderForPartition.Code
	}
	return 0
}

// passTopic copies a topic's name or ID to out, and looks it up.
func (c *Cluster) passTopic(in *request, out []byte) (*topic, []byte) {
	if in.version >= 13 {
		id := [16]byte(in.take(16))
		return c.byID[id], append(out, id[:]...)
	}
	name := in.take(in.stringLen())
	if in.flexible {
		out = kbin.AppendCompactArrayLen(out, len(name))
	} else {
		out = kbin.AppendInt16(out, int16(len(name)))
	}
	return c.byName[string(name)], append(out, name...)
}

// batch passes over a partition's one batch and returns its count of records.
func (q *request) batch() int64 {
	size := q.length()
	header := q.take(batchHeaderSize)
	records := int32(binary.BigEndian.Uint32(header[batchRecordsAt:]))
	claimed := batchLengthEnd + int(binary.BigEndian.Uint32(header[batchLengthAt:]))
	if header[batchMagicAt] != 2 || claimed != size || records < 1 {
		q.refuse("%d bytes that are not one v2 batch", size)
	}
	q.skip(size - batchHeaderSize)
	return int64(records)
}

func (q *request) appendOutcome(out []byte, partition int32, code int16, offset int64) []byte {
	out = kbin.AppendInt32(out, partition)
	out = kbin.AppendInt16(out, code)
	out = kbin.AppendInt64(out, offset)
	out = kbin.AppendInt64(out, -1) // log append time
	if q.version >= 5 {
		out = kbin.AppendInt64(out, 0) // log start offset
	}
	switch { // no record errors, and no message
	case q.flexible:
		out = kbin.AppendCompactNullableString(q.appendLength(out, 0), nil)
	case q.version == 8:
		out = kbin.AppendNullableString(q.appendLength(out, 0), nil)
	}
	return out
}

func (q *request) appendLength(out []byte, n int) []byte {
	if q.flexible {
		return kbin.AppendCompactArrayLen(out, n)
	}
	return kbin.AppendArrayLen(out, n)
}

// passTags ends a struct in both the request and the response.
func (q *request) passTags(out []byte) []byte {
	if !q.flexible {
		return out
	}
	q.skipTags()
	return append(out, 0)
}
