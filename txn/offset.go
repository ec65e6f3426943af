package txn

// A Group names a consumer group, and the member that read what a transaction is
// made from. With the member, the cluster refuses the offsets of a consumer that
// has lost its partitions. A consumer that assigns its own gives the ID alone.
type Group struct {
	ID         string
	MemberID   string
	Generation int32  // or the member's epoch; it is not used without a MemberID
	InstanceID string // group.instance.id, if the member has one
}

// An Offset is where a group is to go on reading one partition.
type Offset struct {
	Topic     string
	Partition int32
	// Offset is that of the next record to read: the last one's, plus one.
	Offset int64
	// LeaderEpoch is that of the last record read, if it is known.
	LeaderEpoch *int32
	Metadata    string
}
