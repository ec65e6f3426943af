package sequence

import (
	"math"
	"time"

	"github.com/weir/weir/wire"
)

// A ProducerID is the producer ID and epoch under which a partition starts to number
// its batches. A partition with unresolved batches keeps the one that it has.
type ProducerID struct {
	first wire.Sequence // with base 0, or NoSequence
	// former is the value of first that LeaveCluster gave up, or nil. The next cluster may issue the same ID.
	former *wire.Sequence

	transactional bool // each epoch comes from the coordinator
	spent         bool // a transactional producer's epoch has been retired
	raised        bool // the epoch is not one that the cluster issued
}

// Known reports whether there is an ID.
func (id *ProducerID) Known() bool { return id.first.ProducerID >= 0 }

// Current returns the ID and the epoch, or [wire.NoSequence].
func (id *ProducerID) Current() wire.Sequence { return id.first }

// Spent reports whether a transactional producer needs a new epoch from its coordinator.
func (id *ProducerID) Spent() bool { return id.spent }

// Set takes the ID and the epoch that the cluster has issued.
func (id *ProducerID) Set(producerID int64, epoch int16) {
	former := id.former
	*id = ProducerID{first: wire.Sequence{ProducerID: producerID, Epoch: epoch, Transactional: id.transactional}, transactional: id.transactional}
	if former != nil && former.ProducerID == producerID && former.Epoch >= epoch {
		// Batches under the former epoch may have reached this cluster, so it must not come again.
		id.first = *former
		id.retire(*former)
	}
}

// LeaveCluster gives the ID up, so that the next cluster is asked for one.
func (id *ProducerID) LeaveCluster() {
	if id.Known() {
		id.former = new(id.first)
	}
	id.first = wire.NoSequence()
}

func (id *ProducerID) owns(s wire.Sequence) bool {
	return s.ProducerID == id.first.ProducerID && s.Epoch == id.first.Epoch
}

// retire sees to it that a partition which used s can start again at 0. The
// epoch is raised locally (KIP-360); when it runs out, a new ID is needed.
func (id *ProducerID) retire(s wire.Sequence) {
	switch {
	case !id.Known() || !id.owns(s):
	case id.transactional:
		id.spent = true
	case id.first.Epoch == math.MaxInt16:
		id.first = wire.NoSequence()
	default:
		id.first.Epoch++
		id.raised = true
	}
}

// replacements paces the taking of new producer IDs, each of which brokers remember
// for a day. An error may have nothing to do with the epoch, and may last.
type replacements struct {
	count  int // that have not helped
	nextAt time.Duration
}

// replaceID follows the refusal of p's first batch in an epoch that this producer
// raised by itself. Kafka takes any higher epoch, but some services take only those
// that they have issued, and would refuse every later batch too. It reports whether
// there is, or soon will be, another ID or epoch to send the batch under.
func (s *Sequencer) replaceID(now time.Duration, p *Partition, refused wire.Sequence) bool {
	const longestPause = time.Minute
	if r := &s.replacements; s.ID.owns(refused) {
		if now < r.nextAt {
			return false
		}
		r.count++
		r.nextAt, p.replacedID = now+s.cfg.Backoff(r.count, max(s.cfg.RetryBackoff, time.Millisecond), longestPause), true
		s.ID.first = wire.NoSequence()
	}
	return true
}
