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
	c.outbox = append(c.outbox, out)
	c.mu.Unlock()
	signal(c.queued)
}

func (c *conn) writeLoop() error {
	var taken []outgoing
	for {
		select {
		case <-c.queued:
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		}
		c.mu.Lock()
		taken, c.outbox = c.outbox, taken[:0]
		c.mu.Unlock()
		for _, out := range taken {
			if err := c.write(out); err != nil {
				return err
			}
		}
		clear(taken)
	}
}

func (c *conn) write(out outgoing) error {
	s, message := c.sender, out.request.Message
	if out.compression != nil {
		out.compression.finish()
	}
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx) // and compression may have been cut short
	}
	c.lastID = (c.lastID + 1) & math.MaxInt32
	frame := s.buffers.get()
	defer s.buffers.put(frame)
	*frame = s.formatter.AppendRequest(*frame, message, c.lastID)
	if out.compression != nil {
		out.compression.release()
	}
	if _, ok := message.(*wire.ProduceRequest); ok {
		s.requests.Add(1)
		s.wireBytes.Add(int64(len(*frame)))
	}

	// From here on the request may be answered and reused: only the frame is ours.
	expectsResponse := out.request.ExpectsResponse()
	if expectsResponse {
		c.expect(message)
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
