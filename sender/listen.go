package sender

import (
	"errors"
	"math"
	"os"
	"time"
)

// A caller that waits for its result, and has written its request by the shortcut,
// may read the response too. Being woken by the reader would cost it a third of a
// round trip to a nearby broker.
//
// The reader makes that possible: after a quick answer to such a caller it rests, and
// leaves its turn vacant. It has the turn back as soon as any other response is due,
// and when no caller has wanted it for a while, so that it notices a hang-up.
type listening struct {
	// The connection's lock guards these. While the turn is vacant, no response is due.
	vacant   bool
	wantedAt time.Duration

	resume chan struct{} // gives the reader its turn back
	timer  *time.Timer   // the reader's
}

// Await is [Sender.Wake] for a caller that is about to wait for the result of a Sync
// record. It may send the request and read the response itself, for up to a millisecond.
func (s *Sender) Await() { s.wake(true) }

// takeVacantTurn reports whether the caller has the turn to read, and must call listen.
func (c *conn) takeVacantTurn() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	vacant := c.listening.vacant
	c.listening.vacant, c.listening.wantedAt = false, c.sender.clock.now()
	return vacant
}

func (c *conn) listen() {
	// The deadline is left set: moving one is cheap, while making one wakes a thread.
	_ = c.socket.SetReadDeadline(time.Now().Add(c.sender.attention)) // the read meets any error again
	whole, err := c.link.In.AwaitWhole()
	if whole {
		err = c.readResponse()
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.fail(err)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listening.vacant = c.owesNothing(); !c.listening.vacant {
		signal(c.listening.resume)
	}
}

// owesNothing is for whoever has the turn to read, under the connection's lock.
func (c *conn) owesNothing() bool { return len(c.awaited) == 0 && c.link.In.Buffered() == 0 }

// rest returns when the reader has its turn again, or false if the connection has ended.
func (c *conn) rest() bool {
	l := &c.listening
	c.mu.Lock()
	l.vacant = c.owesNothing() && c.sender.clock.now()-l.wantedAt < c.sender.attention/2
	resting := l.vacant
	c.mu.Unlock()
	if !resting {
		return true
	}
	defer l.timer.Stop()
	for resting {
		l.timer.Reset(c.sender.attention)
		select {
		case <-c.ctx.Done():
			return false
		case <-l.resume:
			resting = false
		case <-l.timer.C:
			c.mu.Lock()
			if l.vacant && c.sender.clock.now()-l.wantedAt >= c.sender.attention {
				l.vacant, resting = false, false
			}
			c.mu.Unlock()
		}
	}
	_ = c.socket.SetReadDeadline(time.Time{})
	return true
}

func (l *listening) init() {
	l.wantedAt, l.resume, l.timer = math.MinInt64/2, make(chan struct{}, 1), time.NewTimer(time.Hour)
	l.timer.Stop()
}
