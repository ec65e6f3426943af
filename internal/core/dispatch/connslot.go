package dispatch

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/core/diagnose"
	"github.com/weir/weir/internal/core/meter"
	"github.com/weir/weir/internal/core/timerqueue"
	"github.com/weir/weir/monitor"
	"github.com/weir/weir/wire"
)

// A connSlot holds at most one connection to a broker, and what outlasts that connection.
// Most brokers have one slot; see connPool.
type connSlot struct {
	id          int32
	destination int32 // in the accumulator
	address     string
	acks        wire.Acks
	listed      bool // in the latest metadata
	suspended   bool // see suspendIfBlocked
	leads       int  // the partitions that are sent through this slot
	conn        *Conn
	timer       timerqueue.Entry[connSlot]
	connPool

	failures       int // connections that failed since the last answer
	reported       diagnose.Reported
	retryAt        time.Duration
	path           meter.Path
	bandwidth      meter.Bandwidth
	sizeLimit      meter.SizeLimit // of the whole pool
	throttledUntil time.Duration   // under a quota (KIP-219)
	record         *diagnose.Broker
	traffic        monitor.Traffic // of the whole pool; Stats adds that of the requests in flight
}

func (b *connSlot) usable() bool {
	return b.conn != nil && b.conn.state == diagnose.Ready && !b.conn.closing
}

func (b *connSlot) down() bool { return b.failures > 0 && !b.usable() }

// suspendIfBlocked keeps later steps from visiting a broker that can take no request,
// or each step of an outage would cost as much as there are brokers. Whatever can
// unblock it also sets its timer, and setTimer resumes it.
func (d *Dispatcher) suspendIfBlocked(b *connSlot) {
	if !b.usable() || len(b.conn.requests) >= d.cfg.MaxInFlight || d.now < b.throttledUntil {
		b.suspended = true
		d.internals.Suspend(b.destination)
	}
}

func (d *Dispatcher) resume(b *connSlot) {
	if b.suspended {
		b.suspended = false
		d.internals.Resume(b.destination)
	}
}

// broker returns a broker's main slot, or nil for an ID that the cluster has not listed.
func (d *Dispatcher) broker(id int32) *connSlot {
	if id < 0 {
		return nil // negative keys of slots are the destinations of extra slots, not broker IDs
	}
	return d.slots[id]
}

// locate notes a broker's address.
func (d *Dispatcher) locate(id int32, address string) {
	b := d.slots[id]
	if b == nil {
		b = &connSlot{id: id, destination: id, acks: d.cfg.Acks}
		b.bandwidth = meter.NewBandwidth(d.cfg.RequestTimeout, d.shortestTimeout, d.maxRequestSize)
		b.record = diagnose.NewBroker(id, &b.bandwidth, &b.sizeLimit)
		d.registerSlot(b)
	}
	b.listed = true
	d.metadataConn.rotation.Forget()
	if b.address != address {
		b.record.Moved(address)
		d.shrinkPool(b)
		for _, slot := range append([]*connSlot{b}, b.byAcks...) {
			slot.address, slot.failures, slot.retryAt = address, 0, 0
			d.hangUp(slot, nil)
			d.resume(slot)
		}
	}
}

func (d *Dispatcher) registerSlot(b *connSlot) {
	d.slots[b.destination] = b
	d.slotList = append(d.slotList, b)
	d.describePath(b) // so that the others leave it a share of the memory
}

func (d *Dispatcher) unlistBrokers() {
	d.metadataConn.rotation.Forget()
	for _, b := range d.slotList {
		b.listed = false
	}
}

// forgetBrokers drops those that have left the cluster.
func (d *Dispatcher) forgetBrokers() {
	for _, b := range d.slotList {
		if !b.listed {
			d.shrinkPool(b)
			b.byAcks = nil
		}
	}
	d.slotList = slices.DeleteFunc(d.slotList, func(b *connSlot) bool {
		gone := !b.listed && !b.isInPool() && b.leads == 0 && b.conn == nil
		if gone {
			delete(d.slots, b.destination)
			d.slotTimers.Cancel(&b.timer)
			d.internals.ForgetDestination(b.destination)
		}
		return gone
	})
}
