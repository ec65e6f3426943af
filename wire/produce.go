package wire

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/core/protocol"
)

// Acks says which replicas must have a batch before the broker answers.
type Acks int16

// The values of acks.
const (
	AcksAll    Acks = -1 // every replica that is in sync
	AcksNone   Acks = 0  // none, and the broker does not answer
	AcksLeader Acks = 1  // the leader alone
)

// String returns the value as acks spells it.
func (a Acks) String() string {
	if a == AcksAll {
		return "all"
	}
	return strconv.Itoa(int(a))
}

// RequestOverhead bounds what a request adds to the size of a batch for this topic.
func RequestOverhead(topic string) int {
	const topicID, counts, partition, length, tags = 16, 7, 4, 5, 2
	return max(len(topic), topicID) + counts + partition + length + tags
}

// A ProduceBatch is one batch in a [ProduceRequest].
type ProduceBatch struct {
	Topic     string
	TopicID   [16]byte
	Partition int32
	// Codec is that of Compressed.
	Codec    Codec
	Sequence Sequence
	Batch    *Batch

	// Compressed holds the batch's records as [Compressor.Compress] gave them.
	// If it is nil the batch goes uncompressed.
	Compressed []byte
}

// A ProduceRequest is a [kmsg.Request] that encodes as [kmsg.ProduceRequest]
// does, but copies each batch from its chunks straight to the destination.
type ProduceRequest struct {
	Version         int16
	TransactionalID string // empty outside a transaction
	Acks            Acks
	TimeoutMillis   int32

	// Codec is that of each compressed batch whose own Codec is None.
	//
	// Deprecated: Set [ProduceBatch.Codec], as the batches of a request may differ in it.
	Codec Codec

	// Batches holds at most one batch per partition. Those of a topic are adjacent.
	Batches []ProduceBatch
}

var _ kmsg.Request = (*ProduceRequest)(nil)

// Key implements [kmsg.Request].
func (*ProduceRequest) Key() int16 { return kmsg.Produce.Int16() }

// MaxVersion implements [kmsg.Request].
func (*ProduceRequest) MaxVersion() int16 { return protocol.MaxProduceVersion }

// SetVersion implements [kmsg.Request].
func (r *ProduceRequest) SetVersion(version int16) { r.Version = version }

// GetVersion implements [kmsg.Request].
func (r *ProduceRequest) GetVersion() int16 { return r.Version }

// IsFlexible implements [kmsg.Request].
func (r *ProduceRequest) IsFlexible() bool { return r.Version >= protocol.FlexibleProduceVersion }

// ResponseKind implements [kmsg.Request].
func (r *ProduceRequest) ResponseKind() kmsg.Response {
	return &kmsg.ProduceResponse{Version: r.Version}
}

// ReadFrom always fails: decode with [kmsg.ProduceRequest].
func (*ProduceRequest) ReadFrom([]byte) error {
	return errors.New("wire: a ProduceRequest only encodes")
}

// AppendTo appends the request's body.
func (r *ProduceRequest) AppendTo(dst []byte) []byte { return r.AppendWith(dst, appendAll) }

// Size returns the length of the request's body.
func (r *ProduceRequest) Size() int {
	const acksAndTimeout, partition, topicID = 6, 4, 16
	tags, nameLength := 0, func(int) int { return 2 }
	if r.IsFlexible() {
		tags, nameLength = 1, r.countSize
	}
	size, topics := nameLength(len(r.TransactionalID))+len(r.TransactionalID)+acksAndTimeout+tags, 0
	for rest := r.Batches; len(rest) > 0; topics++ {
		n, name := topicRun(rest), len(rest[0].Topic)
		if r.Version >= protocol.TopicIDProduceVersion {
			size += topicID
		} else {
			size += nameLength(name) + name
		}
		size += r.countSize(n) + tags
		for i := range rest[:n] {
			size += partition + r.countSize(rest[i].size()) + rest[i].size() + tags
		}
		rest = rest[n:]
	}
	return size + r.countSize(topics)
}

func (b *ProduceBatch) size() int {
	if b.Compressed == nil {
		return b.Batch.Size()
	}
	return BatchOverhead + len(b.Compressed)
}

// AppendWith is AppendTo, but leaves each run of records' bytes to add. That may
// append them to dst, or write both out and return an empty dst, so that a large
// request needs no buffer of its size.
func (r *ProduceRequest) AppendWith(dst []byte, add func(dst, records []byte) []byte) []byte {
	id := &r.TransactionalID
	if *id == "" {
		id = nil
	}
	if r.IsFlexible() {
		dst = kbin.AppendCompactNullableString(dst, id)
	} else {
		dst = kbin.AppendNullableString(dst, id)
	}
	dst = kbin.AppendInt16(dst, int16(r.Acks))
	dst = kbin.AppendInt32(dst, r.TimeoutMillis)

	topics := 0
	for rest := r.Batches; len(rest) > 0; rest = rest[topicRun(rest):] {
		topics++
	}
	dst = r.appendCount(dst, topics)
	for rest := r.Batches; len(rest) > 0; {
		n := topicRun(rest)
		dst = r.appendTopic(dst, rest[:n], add)
		rest = rest[n:]
	}
	return r.appendNoTags(dst)
}

// topicRun counts the leading batches that share a topic.
func topicRun(batches []ProduceBatch) int {
	n := 1
	for n < len(batches) && batches[n].Topic == batches[0].Topic {
		n++
	}
	return n
}

func (r *ProduceRequest) appendTopic(dst []byte, batches []ProduceBatch, add func(dst, records []byte) []byte) []byte {
	switch first := &batches[0]; {
	case r.Version >= protocol.TopicIDProduceVersion:
		dst = kbin.AppendUuid(dst, first.TopicID)
	case r.IsFlexible():
		dst = kbin.AppendCompactString(dst, first.Topic)
	default:
		dst = kbin.AppendString(dst, first.Topic)
	}
	dst = r.appendCount(dst, len(batches))
	for i := range batches {
		b := &batches[i]
		dst = r.appendCount(kbin.AppendInt32(dst, b.Partition), b.size())
		if b.Compressed == nil {
			dst = b.Batch.appendWith(dst, b.Sequence, add)
		} else {
			dst = add(b.Batch.appendCompressedHeader(dst, b.Sequence, cmp.Or(b.Codec, r.Codec), b.Compressed), b.Compressed)
		}
		dst = r.appendNoTags(dst)
	}
	return r.appendNoTags(dst)
}

// appendCount writes the length of an array or of a byte string.
func (r *ProduceRequest) appendCount(dst []byte, n int) []byte {
	if r.IsFlexible() {
		return kbin.AppendCompactArrayLen(dst, n)
	}
	return kbin.AppendArrayLen(dst, n)
}

func (r *ProduceRequest) countSize(n int) int {
	if r.IsFlexible() {
		return uvarintSize(uint64(n) + 1)
	}
	return 4
}

func (r *ProduceRequest) appendNoTags(dst []byte) []byte {
	if r.IsFlexible() {
		return append(dst, 0)
	}
	return dst
}
