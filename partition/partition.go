// Package partition chooses a partition for a record that names none.
//
// A producer takes a [Partitioner]: [Java], which is the default, [Librdkafka] or
// [Sarama] to keep every key where that client put it, [RoundRobin], or a [Func]
// of your own.
//
// [ByKey] gives a key the partition that the Java producer gives it, for use in
// such a function or in a test.
package partition

import (
	"encoding/binary"
	"math"
)

// ByKey returns the partition, out of count, that the Java producer picks for
// key. The count includes partitions that have no leader, so that a key never
// moves while a broker is down.
func ByKey(key []byte, count int) int32 {
	return int32(Murmur2(key) & math.MaxInt32 % uint32(count))
}

// Murmur2 returns the 32-bit MurmurHash2 of key, with Kafka's seed.
func Murmur2(key []byte) uint32 {
	const seed, m = 0x9747b28c, 0x5bd1e995
	h := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		word := binary.LittleEndian.Uint32(key) * m
		h = h*m ^ (word^word>>24)*m
	}
	if len(key) > 0 {
		for i, b := range key {
			h ^= uint32(b) << (8 * i)
		}
		h *= m
	}
	h = (h ^ h>>13) * m
	return h ^ h>>15
}
