package dispatch

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/core/meter"
	"github.com/weir/weir/internal/core/spi"
	"github.com/weir/weir/wire"
)

// One connection carries at most MaxInFlight requests per round trip: by default
// 5 MiB, or 100 MB/s over 50 ms. A broker that is held back by that alone gets
// more connections. Each has a connSlot and a destination of its own, and takes a
// share of the partitions. Moving a partition to another slot is thus a change of
// leader, and the rules that keep a partition in order hold as they are.
type connPool struct {
	main  *connSlot   // the one that metadata names, if this is an extra slot
	extra []*connSlot // of a main slot
	// acks belongs to a request, and a broker does not answer one with acks 0. So the
	// topics whose acks is not the producer's have a further slot for each value.
	byAcks []*connSlot

	lastLarge time.Duration // when any of them last answered a large request
	growAfter time.Duration
}

const (
	poolLinger = 30 * time.Second // extra connections make more requests, so they go when the load does
	poolPause  = 5 * time.Minute  // after one has failed: brokers can limit connections
)

func (b *connSlot) mainSlot() *connSlot {
	if b.main != nil {
		return b.main
	}
	return b
}

// resizePool adds or drops connections to b, which has just answered r.
func (d *Dispatcher) resizePool(b *connSlot, r *Request) {
	main := b.mainSlot()
	large := r.size >= d.maxRequestSize/2 || len(r.attempts) >= spi.BatchesPerRequest(meter.LongPath, d.cfg.MaxInFlight)
	if large {
		main.lastLarge = d.now
	}
	b.conn.saturation.Answered(d.now-r.sentAt, large && len(b.conn.requests) == d.cfg.MaxInFlight)
	switch {
	case len(main.extra) > 0:
		if d.now-main.lastLarge > poolLinger {
			d.shrinkPool(main)
		}
	case b == main && b.conn.saturation.Proven(d.cfg.MaxInFlight) && d.now >= b.growAfter:
		d.growPool(b)
	}
}

func (d *Dispatcher) growPool(b *connSlot) {
	for range min(d.cfg.MaxConnections, b.leads) - 1 {
		b.extra = append(b.extra, d.addSlot(b, b.acks))
	}
	if len(b.extra) == 0 {
		return
	}
	all, turn := append([]*connSlot{b}, b.extra...), 0
	for p := range d.partitions() {
		if p.leader == b {
			d.move(p, all[turn%len(all)])
			turn++
		}
	}
}

func (d *Dispatcher) addSlot(b *connSlot, acks wire.Acks) *connSlot {
	slot := &connSlot{id: b.id, destination: d.internals.AddConn(b.id), address: b.address, acks: acks}
	slot.main, slot.bandwidth = b, b.bandwidth
	slot.record = b.record.ExtraConn(&slot.bandwidth)
	d.registerSlot(slot)
	return slot
}

// shrinkPool leaves b's extra connections to finish their requests and close.
func (d *Dispatcher) shrinkPool(b *connSlot) {
	if len(b.extra) == 0 {
		return
	}
	slots := b.extra
	b.extra = nil
	for _, slot := range slots {
		d.closeIfUnused(slot)
	}
	for p := range d.partitions() {
		if slices.Contains(slots, p.leader) {
			d.move(p, b)
		}
	}
}

// closeIfUnused hangs up on an extra slot that is no longer in use, once it owes no answer.
func (d *Dispatcher) closeIfUnused(b *connSlot) {
	if b.main != nil && !b.isInPool() && b.conn != nil && len(b.conn.requests) == 0 {
		d.hangUp(b, nil)
	}
}

func (d *Dispatcher) poolConnFailed(b *connSlot) {
	if main := b.mainSlot(); len(main.extra) > 0 {
		main.growAfter = d.now + poolPause
		d.shrinkPool(main)
	}
}

// isInPool is false for a main slot, and for one that is no longer in use.
func (b *connSlot) isInPool() bool {
	return b.main != nil && (slices.Contains(b.main.extra, b) || slices.Contains(b.main.byAcks, b))
}

// slotFor returns the slot of b that p is on, or else the one for its acks with the fewest partitions.
func (d *Dispatcher) slotFor(b *connSlot, p *partition) *connSlot {
	if p.leader == b || p.leader != nil && p.leader.main == b && p.leader.isInPool() {
		return p.leader
	}
	if acks := p.topic.cfg.Acks; acks != b.acks {
		i := slices.IndexFunc(b.byAcks, func(slot *connSlot) bool { return slot.acks == acks })
		if i < 0 {
			i, b.byAcks = len(b.byAcks), append(b.byAcks, d.addSlot(b, acks))
		}
		return b.byAcks[i]
	}
	best := b
	for _, slot := range b.extra {
		if slot.leads < best.leads {
			best = slot
		}
	}
	return best
}
