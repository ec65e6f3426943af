package sender

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/core/pool"
	"github.com/weir/weir/internal/core/protocol"
	"github.com/weir/weir/wire"
)

// awaited is a response that the broker owes.
type awaited struct {
	id           int32
	key, version int16
	// pinned says that the writer is still reading the request's batches, which
	// no response, however early, may free.
	pinned bool
}

// expect returns the request's correlation ID.
func (c *conn) expect(req kmsg.Request, pinned bool) int32 {
	c.lastID = c.nextID()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaited = append(c.awaited, awaited{c.lastID, req.Key(), req.GetVersion(), pinned})
	if c.inlineRead.vacant {
		c.inlineRead.vacant = false
		signal(c.inlineRead.resume)
	}
	return c.lastID
}

func (c *conn) unpin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaited[len(c.awaited)-1].pinned = false
	signal(c.unpinned)
}

// nextAwaited reports false if no response is due.
func (c *conn) nextAwaited() (next awaited, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.awaited) > 0 && c.awaited[0].pinned {
		c.mu.Unlock()
		<-c.unpinned // at the latest, closing the socket ends the write
		c.mu.Lock()
	}
	if len(c.awaited) == 0 {
		return awaited{}, false
	}
	next = c.awaited[0]
	c.awaited = slices.Delete(c.awaited, 0, 1)
	return next, true
}

func (c *conn) readLoop() error {
	for c.vacateReadTurn() {
		if err := c.readResponse(); err != nil {
			return err
		}
	}
	return context.Cause(c.ctx)
}

// readResponse reads one response and hands it on. Its caller has the turn to read.
func (c *conn) readResponse() error {
	if err := c.link.In.AwaitPrefix(); err != nil {
		return err
	}
	if !c.answered {
		c.answered = true
		c.sender.dialer.earlyDisconnects.end()
	}
	if c.handle.Acks == wire.AcksNone {
		if discarded, err := c.link.In.Discard(unansweredID); discarded {
			return err
		}
	}
	due, ok := c.nextAwaited()
	if !ok {
		return fmt.Errorf("%w: it came when none was due", protocol.ErrBadResponse)
	}
	resp := c.sender.responses.get(due.key)
	resp.SetVersion(due.version)
	if err := c.link.In.Decode(due.id, resp); err != nil {
		return err
	}
	if partOfLogin(due.key) {
		c.login.answers <- resp // it has room: the writer asks one thing at a time
		return nil
	}
	now := c.sender.lock()
	c.sender.dispatcher.Answered(now, c.handle, resp)
	if c.sender.gathering.leaveStepAfterResponse(now) {
		c.sender.mu.Unlock()
	} else {
		c.sender.stepAndUnlock(now)
	}
	c.sender.responses.put(resp)
	return nil
}

// A responsePool keeps Produce responses for their slices.
type responsePool struct {
	pool pool.Pool[kmsg.ProduceResponse]
}

func (p *responsePool) get(key int16) kmsg.Response {
	if key == kmsg.Produce.Int16() {
		if resp := p.pool.Get(); resp != nil {
			return resp
		}
	}
	return kmsg.ResponseForKey(key)
}

func (p *responsePool) put(resp kmsg.Response) {
	if produced, ok := resp.(*kmsg.ProduceResponse); ok {
		p.pool.Put(produced)
	}
}
