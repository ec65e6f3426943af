package sender

import (
	"errors"
	"math"
	"os"
	"time"
)

// An inlineRead lets a caller that waits for its result, and has written its request inline, read the
// response too. Being woken by the reader would cost it a third of a round trip to a nearby broker.
//
// Only one goroutine at a time has the turn to read the socket. After a quick answer to such a caller,
// the reader leaves the turn vacant for the caller's next request. The reader has it back as soon as any
// other response is due, and when no caller has wanted it for a while, so that a disconnect is noticed.
type inlineRead struct {
	// The connection's lock guards these. While the turn is vacant, no response is due.
	vacant   bool
	wantedAt time.Duration

	resume chan struct{} // gives the reader its turn back
	timer  *time.Timer   // the reader's
}

// Await is [Sender.Wake] for a caller that is about to wait for the result of a Sync
// record. It may send the request and read the response itself, for up to a millisecond.
func (s *Sender) Await() { s.wake(true) }

// takeVacantTurn reports whether the caller has the turn to read, and must call readInline.
func (c *conn) takeVacantTurn() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	vacant := c.inlineRead.vacant
	c.inlineRead.vacant, c.inlineRead.wantedAt = false, c.sender.clock.now()
	return vacant
}

func (c *conn) readInline() {
	// The deadline is left set: moving a deadline is cheap, while setting a new one wakes a thread.
	_ = c.socket.SetReadDeadline(time.Now().Add(c.sender.maxInlineRead)) // the read meets any error again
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
	if c.inlineRead.vacant = c.noResponseDue(); !c.inlineRead.vacant {
		signal(c.inlineRead.resume)
	}
}

// noResponseDue reports whether no response is due or buffered. Its caller has the turn
// to read, and holds the connection's lock.
func (c *conn) noResponseDue() bool { return len(c.awaited) == 0 && c.link.In.Buffered() == 0 }

// vacateReadTurn leaves the turn to read vacant, if a caller has wanted it lately and no response
// is due. It returns true when the reader has the turn, and false if the connection has ended.
func (c *conn) vacateReadTurn() bool {
	l := &c.inlineRead
	c.mu.Lock()
	l.vacant = c.noResponseDue() && c.sender.clock.now()-l.wantedAt < c.sender.maxInlineRead/2
	resting := l.vacant
	c.mu.Unlock()
	if !resting {
		return true
	}
	defer l.timer.Stop()
	for resting {
		l.timer.Reset(c.sender.maxInlineRead)
		select {
		case <-c.ctx.Done():
			return false
		case <-l.resume:
			resting = false
		case <-l.timer.C:
			c.mu.Lock()
			if l.vacant && c.sender.clock.now()-l.wantedAt >= c.sender.maxInlineRead {
				l.vacant, resting = false, false
			}
			c.mu.Unlock()
		}
	}
	_ = c.socket.SetReadDeadline(time.Time{})
	return true
}

func (l *inlineRead) init() {
	l.wantedAt, l.resume, l.timer = math.MinInt64/2, make(chan struct{}, 1), time.NewTimer(time.Hour)
	l.timer.Stop()
}
