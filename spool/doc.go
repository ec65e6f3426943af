// Package spool puts a disk in front of a producer, so that records outlast an outage
// of any length, and the process itself.
//
//	s, err := spool.Open("/var/lib/orders/spool", cfg, spool.Options{MaxBytes: 10 << 30})
//	if err != nil {
//		return err
//	}
//	defer s.Close(context.Background())
//
//	if err := s.Append(ctx, weir.Record{Topic: "orders", Key: id, Value: order}); err != nil {
//		return err
//	}
//	return s.Sync(ctx) // after nil, the record reaches Kafka or is set aside
//
// Records are sent in the background once they are synced, and deleted once they are
// delivered. One that the broker will never take, or that is past its Deadline, is
// set aside with its error, and [ReadSetAside] gives it back.
//
// # Repeats
//
// A crash may repeat up to [Options.MaxRepeats] records of a topic, and [Contents.PossibleRepeats] says
// how many. With a TransactionalID in the Config, a read_committed consumer sees each record exactly once.
// Each topic then gets a producer of its own, whose transactional ID is that one, a colon and the topic.
//
// docs/reference/spool.md has the promises and their limits, and the commands.
package spool
