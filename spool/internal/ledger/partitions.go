package ledger

import "time"

// countPatience is how long a topic must lack a partition before a record for it is given up. A
// broker that is behind with its metadata does not know of partitions that have just been added.
const countPatience = 5 * time.Second

// A PartitionCount says which partitions a topic has, and for which records it is sure to lack
// the others: those that were synced before two answers, some time apart, that showed no more.
type PartitionCount struct {
	count      int32
	answeredAt time.Time // when the first of the two came
	seenOnce   int64     // the records below this number were synced before that
	seenTwice  int64
}

// Count returns the number of partitions, or 0 if that is not known.
func (c *PartitionCount) Count() int32 { return c.count }

// Answer takes the answer to a question that was asked once the records below synced had been synced.
func (c *PartitionCount) Answer(count int32, synced int64, now time.Time) {
	switch {
	case count > c.count: // a lower count is an old one, as Kafka removes no partition
		*c = PartitionCount{count: count, answeredAt: now, seenOnce: synced}
	case now.Sub(c.answeredAt) >= countPatience:
		c.answeredAt, c.seenOnce, c.seenTwice = now, synced, c.seenOnce
	}
}

// IsFinalFor reports whether the count is sure for the record with this number.
func (c *PartitionCount) IsFinalFor(n int64) bool { return n < c.seenTwice }

// AskAt returns when the cluster should be asked again.
func (c *PartitionCount) AskAt() time.Time { return c.answeredAt.Add(countPatience) }
