package partition

import (
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"math"
	"slices"
	"strings"
)

// A Partitioner places the records that are not pinned.
//
// It is asked once for each record, and again each time that one has waited for
// memory. Calls come from many goroutines at once, and for the records that came
// before their topic's metadata, under the producer's locks: it must be quick,
// and must not call the producer. There a panic, a runtime.Goexit or a wait of 10 s
// fails the record. For other records it runs in the call of Produce, which gets its panic.
type Partitioner interface {
	// Partition returns one of count partitions, counted from 0, or else [Any] or
	// [Next]. Any other answer fails the record. The count includes partitions that
	// have no leader. The key is nil if the record has none, and is valid only
	// during the call.
	Partition(topic string, key []byte, count int) int32
}

// The answers with which a [Partitioner] leaves the choice to the producer, which
// passes over partitions whose broker is down or behind. They are far from -1, so
// that the remainder of a negative hash is not taken for one.
const (
	// Any stays with one partition until that has had a batch's worth of bytes.
	Any int32 = math.MinInt32 + iota
	// Next takes the topic's partitions in turn, one record each.
	Next
)

// Func makes a function a [Partitioner].
type Func func(topic string, key []byte, count int) int32

// Partition calls f.
func (f Func) Partition(topic string, key []byte, count int) int32 { return f(topic, key, count) }

// A Builtin is a [Partitioner] that places records as another client does.
type Builtin uint8

// The built-in partitioners, with their names in the property partitioner.
const (
	// Java hashes keys with murmur2, as franz-go does too (murmur2_random).
	Java Builtin = iota
	// Librdkafka hashes keys with CRC-32, and takes an empty key for none (consistent_random).
	Librdkafka
	// Sarama hashes keys with FNV-1a (fnv1a_random).
	Sarama
	// RoundRobin answers [Next], whatever the key (round_robin).
	RoundRobin
	// Random answers [Any], whatever the key (random).
	Random

	// librdkafka's others, which hash a missing key as an empty one.
	murmur2Always
	crc32Always
	fnv1aAlways
)

var builtinNames = [...]string{
	Java: "murmur2_random", Librdkafka: "consistent_random", Sarama: "fnv1a_random", RoundRobin: "round_robin", Random: "random",
	murmur2Always: "murmur2", crc32Always: "consistent", fnv1aAlways: "fnv1a",
}

// String returns the partitioner's name, which is librdkafka's where that has one.
func (b Builtin) String() string {
	if int(b) < len(builtinNames) {
		return builtinNames[b]
	}
	return fmt.Sprintf("Builtin(%d)", uint8(b))
}

// Parse returns the partitioner that [Builtin.String] calls name.
func Parse(name string) (Partitioner, error) {
	i := slices.Index(builtinNames[:], strings.ReplaceAll(name, "-", "_"))
	if i < 0 {
		return nil, fmt.Errorf("unknown partitioner %q: use murmur2_random (as Java), consistent_random (as librdkafka), "+
			"fnv1a_random (as sarama), round_robin, random, murmur2, consistent or fnv1a", name)
	}
	return Builtin(i), nil
}

// Partition implements [Partitioner].
func (b Builtin) Partition(_ string, key []byte, count int) int32 {
	switch {
	case b == murmur2Always || b == Java && key != nil:
		return ByKey(key, count)
	case b == crc32Always || b == Librdkafka && len(key) > 0:
		return int32(crc32.ChecksumIEEE(key) % uint32(count))
	case b == fnv1aAlways || b == Sarama && key != nil:
		hash := fnv.New32a()
		hash.Write(key)
		remainder := int32(hash.Sum32()) % int32(count)
		return max(remainder, -remainder)
	case b == RoundRobin:
		return Next
	}
	return Any
}
