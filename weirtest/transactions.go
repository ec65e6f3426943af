package weirtest

import (
	"context"

	"github.com/weir/weir"
)

// Committed returns those of [Cluster.Records] that a read_committed consumer gets:
// none of an aborted transaction, and none from the start of an open one on.
func (c *Cluster) Committed(topic string) []Record {
	c.t.Helper()
	entries, err := c.brokers.Committed(topic)
	c.must(err)
	return recordsOf(entries)
}

// Coordinator returns the broker that coordinates a transactional ID or a group, to aim a fault at.
func (c *Cluster) Coordinator(id string) int32 { return c.brokers.Coordinator(id) }

// BeginTransaction is [weir.Producer.BeginTransaction].
func (p *Producer) BeginTransaction(ctx context.Context) error { return p.real.BeginTransaction(ctx) }

// AddOffsets is [weir.Producer.AddOffsets].
func (p *Producer) AddOffsets(ctx context.Context, group weir.Group, offsets ...weir.Offset) error {
	return p.real.AddOffsets(ctx, group, offsets...)
}

// CommitTransaction is [weir.Producer.CommitTransaction].
func (p *Producer) CommitTransaction(ctx context.Context) error { return p.real.CommitTransaction(ctx) }

// AbortTransaction is [weir.Producer.AbortTransaction].
func (p *Producer) AbortTransaction(ctx context.Context) error { return p.real.AbortTransaction(ctx) }

// Transact is [weir.Producer.Transact].
func (p *Producer) Transact(ctx context.Context, work func(context.Context) error) error {
	return p.real.Transact(ctx, work)
}
