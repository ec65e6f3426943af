package partition

// A Partitioner places the records that are not pinned.
type Partitioner interface {
	// Partition returns one of count partitions, counted from 0.
	Partition(topic string, key []byte, count int) int32
}
