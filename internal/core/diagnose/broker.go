package diagnose

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/internal/core/meter"
	"github.com/weir/weir/internal/core/protocol"
	"github.com/weir/weir/internal/core/timerqueue"
)

// A Broker is the history of one connection to a broker, and of those before it.
type Broker struct {
	id        int32
	main      *Broker // that of the broker's first connection, which may be this one
	bandwidth *meter.Bandwidth
	sizeLimit *meter.SizeLimit

	address string // as metadata last gave it
	reached bool   // that address has completed a handshake

	owesSince time.Duration // when it was last heard from or first asked, or never if it owes no answer
	lastFault Fault
	stall     span // the last unusual wait for an answer, unless it proved usual
	history   history
}

// NewBroker returns the history of a broker's first connection. A diagnosis reads the two meters.
func NewBroker(id int32, bandwidth *meter.Bandwidth, sizeLimit *meter.SizeLimit) *Broker {
	b := &Broker{id: id, bandwidth: bandwidth, sizeLimit: sizeLimit, owesSince: timerqueue.Never}
	b.main = b
	return b
}

// ExtraConn returns the history of a further connection to the same broker.
func (b *Broker) ExtraConn(bandwidth *meter.Bandwidth) *Broker {
	return &Broker{id: b.id, main: b, bandwidth: bandwidth, owesSince: timerqueue.Never}
}

// A Stage is how far a connection has come.
type Stage uint8

// The stages. Where there is no connection, the next will be dialled.
const (
	Dialing Stage = iota
	Handshaking
	Ready
)

// A Conn is the present state of a broker's connection.
type Conn struct {
	Address  string
	Stage    Stage
	Usable   bool // it is ready, and not being closed
	Failures int  // connections that have failed since the last answer
	Answers  int  // to Produce requests, on all connections so far

	Opened, ThrottledUntil time.Duration
	IdleBefore             time.Duration // how long it had been idle before the unanswered requests
	MovedFor               time.Duration // how long the oldest of those has been seen to make progress
	LastResponseTime       time.Duration
}

// A Fault is how a connection failed.
type Fault struct {
	Address    string
	Err        error
	Stage      Stage
	TimedOut   bool
	IdleBefore time.Duration
}

// Moved records that metadata has given the broker another address.
func (b *Broker) Moved(address string) { b.address, b.reached, b.lastFault = address, false, Fault{} }

// Asked records a dial or a request.
func (b *Broker) Asked(now time.Duration) { b.owesSince = min(b.owesSince, now) }

// Completed records the end of a request, and whether others are still unanswered.
func (b *Broker) Completed(now time.Duration, owesMore bool) {
	if b.lastFault, b.owesSince = (Fault{}), now; !owesMore {
		b.owesSince = timerqueue.Never
	}
}

// wait returns the time for which b has owed an answer, as a delay whose cause is that of b's last fault.
func (b *Broker) wait(now time.Duration, c Conn) delay {
	f := &b.lastFault
	s := delay{
		delayCause: delayCause{broker: b}, span: span{min(max(b.owesSince, c.ThrottledUntil), now), now},
		address: c.Address, err: f.Err, handshakeErr: protocol.HandshakeErrorIn(f.Err), idle: f.IdleBefore,
	}
	switch nonsense := errors.Is(f.Err, protocol.ErrBadResponse); {
	case f.Err == nil:
		s.kind = connecting
	case s.handshakeErr != nil:
		s.kind, s.address, s.err = loginFailed, f.Address, s.handshakeErr.Err
		if s.handshakeErr.TLS {
			s.kind = tlsFailed
		}
	case nonsense && f.Stage == Ready:
		s.kind = garbled
	case nonsense:
		s.kind = notKafka
	case f.Stage == Ready, f.Stage == Handshaking && f.TimedOut:
		s.kind = silent
	default:
		s.kind = unreachable
	}
	return s
}

// openWait is wait for an answer that has still not come. The delay is empty until it is twice
// b's last response time, so that a broker which is merely slow is not blamed as silent.
func (b *Broker) openWait(now time.Duration, c Conn) delay {
	s := b.wait(now, c)
	switch {
	case c.Stage == Dialing:
	case c.Stage == Handshaking && s.lost() <= 2*(s.from-c.Opened): // the dial was as slow
	case s.kind == connecting, c.Stage == Ready && (s.kind == unreachable || s.handshakeErr != nil && b.lastFault.Stage != Ready):
		s.kind, s.err, s.handshakeErr = silent, nil, nil
	}
	if c.Usable {
		s.idle = max(s.idle, c.IdleBefore)
		if (c.Failures == 0 || c.MovedFor > 0) && s.lost() <= 2*max(c.LastResponseTime, c.MovedFor) {
			s.from = s.to
		}
	}
	return s
}

// Dialed records that something has accepted b's connection.
func (r *Recorder) Dialed(now time.Duration, b *Broker, c Conn) { r.endWait(now, b, c) }

func (r *Recorder) endWait(now time.Duration, b *Broker, c Conn) {
	r.remember(&b.history, b.wait(now, c))
	b.owesSince = now
}

// Connected records a handshake. c is the connection before it counts as ready.
func (r *Recorder) Connected(now time.Duration, b *Broker, c Conn) {
	s := b.openWait(now, c)
	if s.lost() < r.Resolution() {
		s = b.wait(now, c) // too short to call it silence
	}
	r.remember(&b.history, s)
	b.owesSince, b.reached = timerqueue.Never, true
}

// Progressed ends b's silence, as the bytes of a request whose turn began at this time are moving.
func (r *Recorder) Progressed(now time.Duration, b *Broker, c Conn, turnBegan time.Duration) {
	if c.Failures > 0 {
		r.remember(&b.history, b.openWait(now, c).within(span{0, turnBegan}))
	}
	b.owesSince = now
}

// Failed records that b's connection has failed.
func (r *Recorder) Failed(now time.Duration, b *Broker, c Conn, f Fault) {
	// A bootstrap address that is down must not hide another that is up, and refuses the handshake.
	if protocol.HandshakeErrorIn(b.lastFault.Err) == nil || protocol.HandshakeErrorIn(f.Err) != nil || f.Address == b.lastFault.Address {
		b.lastFault = f
	}
	// A probe explains, after the fact, a connection that ended without a word.
	if s := b.wait(now, c); s.handshakeErr != nil {
		for i := range b.history {
			if earlier := &b.history[i]; earlier.handshakeErr == nil && errors.Is(earlier.err, s.err) {
				earlier.delayCause, earlier.handshakeErr = s.delayCause, s.handshakeErr
			}
		}
	}
	r.endWait(now, b, c)
}

// unusual is how many times longer than its neighbours a wait must be to count as a stall.
const unusual = 4

// Produced records b's answer to a Produce request. One unusually long wait counts as silence.
// If the next is about as long, the broker is only slow, and that stall is forgotten.
func (r *Recorder) Produced(now time.Duration, b *Broker, c Conn) {
	switch wait := now - max(b.owesSince, c.ThrottledUntil); {
	case c.Failures > 0:
		r.remember(&b.history, b.openWait(now, c))
	case wait < r.Resolution() || c.Answers == 0:
	case wait >= unusual*c.LastResponseTime:
		r.remember(&b.history, b.stalled(c))
		b.stall = span{now - wait, now}
	case unusual*wait >= b.stall.to-b.stall.from:
		b.stall = span{}
	}
}

func (b *Broker) stalled(c Conn) delay {
	return delay{delayCause: delayCause{kind: silent, broker: b}, span: b.stall, address: c.Address}
}

// Throttled records a pause that b has imposed under a quota.
func (r *Recorder) Throttled(b *Broker, address string, from, to time.Duration) {
	if from < b.stall.to {
		b.stall = span{}
	}
	r.remember(&b.history, delay{delayCause: delayCause{kind: throttled, broker: b}, span: span{from, to}, address: address})
}

// delays lists b's delays, up to the present.
func (b *Broker) delays(now time.Duration, c Conn) history {
	h, open := slices.Clone(b.history), b.openWait(now, c)
	if slowAgain := open.lost() == 0 && unusual*b.wait(now, c).lost() >= b.stall.to-b.stall.from; !slowAgain {
		h = append(h, b.stalled(c))
	}
	slices.SortStableFunc(h, func(x, y delay) int { return cmp.Compare(x.from, y.from) })
	return append(h, open)
}
