package sender

import (
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/core/dispatch"
	"github.com/weir/weir/internal/core/pool"
	"github.com/weir/weir/wire"
)

// outgoing is a request on its way to the writer.
type outgoing struct {
	request     *dispatch.Request
	compression *compression // nil if there is nothing to compress
}

// release frees the compressed output of a request that has been written. That of any
// other request is accounted for when its connection ends.
func (out outgoing) release() {
	if out.compression != nil {
		out.compression.release()
	}
}

// enqueue runs under the sender's lock, and does not block.
func (c *conn) enqueue(r *dispatch.Request) {
	out := outgoing{request: r}
	if produce, ok := r.Message.(*wire.ProduceRequest); ok && r.HasCodec {
		out.compression = c.newCompression(produce.Batches)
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
	c.sender.compressors.addWriters(1)
	defer c.sender.compressors.addWriters(-1)
	var taken []outgoing
	for {
		select {
		case <-c.turn:
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		}
		if err := c.inlineWrite.finish(); err != nil {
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
	if out.compression != nil {
		out.compression.finish()
	}
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx) // and compression may have been cut short
	}
	if err := c.keepSession(out.request); err != nil {
		return err
	}
	produce, ok := out.request.Message.(*wire.ProduceRequest)
	if !ok {
		_, err := c.socket.Write(c.encode(nil, out.request.Message))
		return err
	}
	if out.request.ExpectsResponse() {
		defer c.unpin()
		defer out.release() // before unpin, after which a response may recycle the request
		return c.stream(out.request, produce, c.expect(produce, true))
	}
	if err := c.stream(out.request, produce, unansweredID); err != nil {
		return err
	}
	out.release()
	now := c.sender.lock()
	c.sender.dispatcher.Written(now, c.handle)
	c.sender.stepAndUnlock(now)
	return nil
}

// encode appends a request's whole frame. The response cannot be due before that is done.
func (c *conn) encode(frame []byte, message kmsg.Request) []byte {
	frame = c.sender.formatter.AppendRequest(frame, message, c.nextID())
	c.expect(message, false)
	return frame
}

// unansweredID is the correlation ID of every request with acks 0, and of no other.
// Kafka does not answer those, but some services do.
const unansweredID = 0

func (c *conn) nextID() int32 { return c.lastID%math.MaxInt32 + 1 }

// A bufferPool lends buffers that grow to fit, so that an idle connection holds none.
type bufferPool struct{ pool pool.Pool[[]byte] }

func (p *bufferPool) get() *[]byte {
	if b := p.pool.Get(); b != nil {
		*b = (*b)[:0]
		return b
	}
	return new([]byte)
}

func (p *bufferPool) put(b *[]byte) { p.pool.Put(b) }
