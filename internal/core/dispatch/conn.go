package dispatch

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/core/diagnose"
	"github.com/weir/weir/internal/core/meter"
	"github.com/weir/weir/internal/core/protocol"
	"github.com/weir/weir/monitor"
	"github.com/weir/weir/wire"
)

// A Conn is one connection, from its Dial to its Closed.
type Conn struct {
	Address string
	Acks    wire.Acks // of all its Produce requests

	slot     *connSlot
	state    diagnose.Stage
	versions *kmsg.ApiVersionsResponse
	produce  int16      // the version of Produce to use, or -1
	requests []*Request // awaiting their answers, oldest first

	opened     time.Duration
	roundTrip  time.Duration // an upper bound: the shorter of the dial and the handshake; 0 with acks 0
	lastActive time.Duration // when it became ready, or last got an answer
	heardAt    time.Duration // the same, but a write with acks 0 does not count
	idleBefore time.Duration // how long it had been idle before the unanswered requests
	proven     bool          // it has completed a request
	polledAt   time.Duration // when its oldest request was last polled, or 0
	progress   meter.Progress
	saturation meter.Saturation
	unread     bool // the broker may not have read its last request with acks 0
	closing    bool
	reason     error // for hanging up; nil if nothing was wrong
}

var errTimedOut = errors.New("timed out")

// dial opens a connection to b, unless it has one or is backing off.
func (d *Dispatcher) dial(b *connSlot) {
	if b.conn != nil || d.now < b.retryAt {
		return
	}
	b.conn = &Conn{Address: b.address, Acks: b.acks, slot: b, opened: d.now}
	b.record.Asked(d.now)
	d.actions = append(d.actions, Action{Kind: Dial, Conn: b.conn})
	d.setTimer(b)
}

// hangUp asks for b's connection to be closed. Its requests stay in flight until
// the driver says that it is, since a writer may be reading their batches.
func (d *Dispatcher) hangUp(b *connSlot, reason error) {
	if c := b.conn; c != nil && !c.closing {
		c.closing, c.reason = true, reason
		d.actions = append(d.actions, Action{Kind: HangUp, Conn: c})
		d.slotTimers.Cancel(&b.timer)
	}
}

// hangUpOnBrokers closes all connections but the metadata connection.
func (d *Dispatcher) hangUpOnBrokers() {
	for _, b := range d.slotList {
		d.hangUp(b, nil)
	}
}

// Dialed reports that something accepted the connection.
func (d *Dispatcher) Dialed(now time.Duration, c *Conn) {
	d.advance(now)
	c.state, c.roundTrip = diagnose.Handshaking, d.now-c.opened
	d.recorder.Dialed(d.now, c.slot.record, c.slot.state())
}

// Connected reports that the connection is ready for requests, and which versions the
// broker speaks. The dispatcher keeps those.
func (d *Dispatcher) Connected(now time.Duration, c *Conn, versions *kmsg.ApiVersionsResponse) {
	d.advance(now)
	d.recorder.Connected(d.now, c.slot.record, c.slot.state())
	c.roundTrip = min(c.roundTrip, d.now-c.opened-c.roundTrip)
	if c.Acks == wire.AcksNone {
		c.roundTrip = 0 // a request ends when it has been written
	}
	c.state, c.versions, c.lastActive, c.heardAt = diagnose.Ready, versions, d.now, d.now
	c.produce = protocol.CommonVersion(versions, kmsg.Produce, protocol.MinProduceVersion, protocol.MaxProduceVersion)
	d.setTimer(c.slot)
	d.describePath(c.slot)
}

// Closed reports that the connection is over, and that nothing reads its
// requests any more. err says why. If the dispatcher hung up, only a [protocol.HandshakeError] counts.
func (d *Dispatcher) Closed(now time.Duration, c *Conn, err error) {
	d.advance(now)
	b := c.slot
	if !c.closing && len(c.requests) > 0 && err != nil && protocol.HandshakeErrorIn(err) == nil {
		d.noteHangUp(b, err)
	}
	b.conn = nil
	if c.closing && (c.reason == nil || protocol.HandshakeErrorIn(err) == nil) {
		err = c.reason
	}
	switch {
	case err == nil:
	case c.proven && len(c.requests) == 0:
		// Brokers drop idle connections. With acks 0, it is also how they complain.
		if c.Acks == wire.AcksNone && b != &d.metadataConn.connSlot {
			d.refreshAll()
		}
	default:
		d.connFailed(b, diagnose.Fault{Address: b.address, Err: err, Stage: c.state, TimedOut: errors.Is(err, errTimedOut), IdleBefore: c.idleBefore})
	}
	if err == nil {
		err = fmt.Errorf("the connection to %s was replaced", c.Address)
	}
	for _, r := range c.requests {
		d.unanswered(b, r, err)
		d.recycle(r)
	}
	c.requests = nil
	d.setTimer(b)
	d.describePath(b)
}

func (d *Dispatcher) connFailed(b *connSlot, f diagnose.Fault) {
	d.count(b, func(t *monitor.Traffic) { t.ConnectionFailures++ })
	b.failures++
	d.recorder.Failed(d.now, b.record, b.state(), f)
	if d.txn != nil {
		d.txn.ConnectionFailed(b.id, f.Err)
	}
	if b.reported.IsNews(f) {
		d.report(diagnose.Trouble{What: "A connection failed", Address: b.address, Err: f.Err})
	}
	if b == &d.metadataConn.connSlot {
		d.metadataConnFailed()
		return
	}
	b.retryAt = d.now + d.backoff(b.failures, d.cfg.ReconnectBackoff, d.cfg.ReconnectBackoffMax)
	d.poolConnFailed(b)
	d.refreshAll()
}

// connDeadline returns since when b's connection has been waiting or idle, and for how long it may.
func (d *Dispatcher) connDeadline(b *connSlot) (from, limit time.Duration) {
	switch c := b.conn; {
	case c.state != diagnose.Ready:
		return c.opened, d.timeoutFor(b, d.cfg.ConnectTimeout)
	case len(c.requests) > 0:
		return d.requestDeadline(b)
	default:
		return max(c.lastActive, b.throttledUntil), d.cfg.ConnectionMaxIdle
	}
}

func (d *Dispatcher) setTimer(b *connSlot) {
	d.resume(b)
	at := Never
	switch {
	case b.conn == nil && b.retryAt > d.now:
		at = b.retryAt
	case b.conn == nil || b.conn.closing:
	case b.throttledUntil > d.now && b.usable():
		at = b.throttledUntil
	default:
		from, limit := d.connDeadline(b)
		if at = from + limit; len(b.conn.requests) > 0 {
			at = min(at, d.nextPoll(b))
		}
	}
	d.slotTimers.Set(&b.timer, b, at)
}

func (d *Dispatcher) checkConn(b *connSlot) {
	if c := b.conn; c != nil && !c.closing {
		switch from, limit := d.connDeadline(b); {
		case d.now < from+limit:
			if len(c.requests) > 0 {
				d.pollIfDue(b)
			}
		case c.state == diagnose.Dialing:
			d.hangUp(b, fmt.Errorf("connecting to %s %w after %v", c.Address, errTimedOut, limit))
		case c.state == diagnose.Handshaking:
			d.hangUp(b, fmt.Errorf("the handshake with %s %w after %v", c.Address, errTimedOut, limit))
		case len(c.requests) > 0:
			b.bandwidth.TimedOut(b.transfer(d.now))
			d.hangUp(b, fmt.Errorf("a request to %s %w after %v", c.Address, errTimedOut, diagnose.Rounded(limit)))
		default:
			d.closeOnceRead(b)
		}
	}
	// The sticky partitioner avoids a broker that is down, so no record might ever cause a new dial.
	if b.failures > 0 && b.leads > 0 {
		d.dial(b)
	}
	d.setTimer(b)
}

func (c *Conn) metadataVersion() int16 {
	const lowest, highest = 1, 13
	return protocol.CommonVersion(c.versions, kmsg.Metadata, lowest, highest)
}
