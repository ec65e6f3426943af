package sender

import (
	"context"
	"math"
	"sync"

	"github.com/weir/weir/internal/dispatch"
	"github.com/weir/weir/wire"
)

// outgoing is a request on its way to the writer.
type outgoing struct {
	request     *dispatch.Request
	compression *compression // nil if there is nothing to compress
}

// enqueue runs under the sender's lock, and does not block.
func (c *conn) enqueue(r *dispatch.Request) {
	out := outgoing{request: r}
	if produce, ok := r.Message.(*wire.ProduceRequest); ok && produce.Codec != wire.None {
		out.compression = c.startCompression(produce.Batches)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outbox = append(c.outbox, out)
	if !c.writing {
		c.writing = true
		signal(c.turn)
	}
}

func (c *conn) writeLoop() error {
	var taken []outgoing
	for {
		select {
		case <-c.turn:
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		}
		if err := c.finishShortcut(); err != nil {
			return err
		}
		for taken = c.takeOutbox(taken); len(taken) > 0; taken = c.takeOutbox(taken) {
			for _, out := range taken {
				if err := c.write(out); err != nil {
					return err
				}
			}
			clear(taken)
		}
	}
}

// takeOutbox swaps the outbox for an empty one. If it was empty, the writer's turn ends.
func (c *conn) takeOutbox(spare []outgoing) (taken []outgoing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken, c.outbox = c.outbox, spare[:0]
	c.writing = len(taken) > 0
	return taken
}

func (c *conn) write(out outgoing) error {
	s, expectsResponse := c.sender, out.request.ExpectsResponse()
	if out.compression != nil {
		out.compression.finish()
	}
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx) // and compression may have been cut short
	}
	frame := s.buffers.get()
	defer s.buffers.put(frame)
	*frame = c.encode(*frame, out.request)
	if out.compression != nil {
		out.compression.release()
	}
	if _, err := c.socket.Write(*frame); err != nil {
		return err
	}
	if !expectsResponse {
		now := s.lock()
		s.dispatcher.Written(now, c.handle)
		s.stepAndUnlock(now)
	}
	return nil
}

// encode appends a request's frame. After that the request may be answered and
// reused at any time: only the frame is the caller's.
func (c *conn) encode(frame []byte, r *dispatch.Request) []byte {
	s := c.sender
	c.lastID = (c.lastID + 1) & math.MaxInt32
	frame = s.formatter.AppendRequest(frame, r.Message, c.lastID)
	if _, ok := r.Message.(*wire.ProduceRequest); ok {
		s.requests.Add(1)
		s.wireBytes.Add(int64(len(frame)))
	}
	if r.ExpectsResponse() {
		c.expect(r.Message)
	}
	return frame
}

// A bufferPool lends buffers that grow to fit, so that an idle connection holds none.
type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) get() *[]byte {
	if b, ok := p.pool.Get().(*[]byte); ok {
		*b = (*b)[:0]
		return b
	}
	return new([]byte)
}

func (p *bufferPool) put(b *[]byte) { p.pool.Put(b) }
