package sender

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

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
	produced := new(kmsg.ProduceResponse) // used again for each
	for {
		if err := c.in.awaitPrefix(); err != nil {
			return err
		}
		due, ok := c.nextAwaited()
		if !ok {
			return fmt.Errorf("%w: it came when none was due", wire.ErrBadResponse)
		}
		var resp kmsg.Response = produced
		if due.key == produced.Key() {
			*produced = kmsg.ProduceResponse{Topics: produced.Topics}
		} else {
			resp = kmsg.ResponseForKey(due.key)
		}
		resp.SetVersion(due.version)
		if err := c.in.decode(due.id, resp); err != nil {
			return err
		}
		now := c.sender.lock()
		c.sender.dispatcher.Answered(now, c.handle, resp)
		c.sender.stepAndUnlock(now)
	}
}

// A responseReader reads one response after another.
type responseReader struct {
	from   *bufio.Reader
	prefix [wire.ResponsePrefixSize]byte
	body   []byte
}

const (
	readBufferSize = 16 << 10
	keptBodySize   = 256 << 10 // a larger buffer is not kept for the next response
)

func (r *responseReader) reset(from io.Reader) { r.from = bufio.NewReaderSize(from, readBufferSize) }

func (r *responseReader) awaitPrefix() error {
	n, err := io.ReadFull(r.from, r.prefix[:])
	if n > 0 && err != nil {
		// A TLS alert is shorter than a prefix, and worth naming.
		clear(r.prefix[n:])
		if _, bad := wire.ResponseSize(r.prefix, 0); errors.Is(bad, wire.ErrSpeaksTLS) {
			return bad
		}
	}
	return closedEarly(err)
}

func (r *responseReader) decode(correlationID int32, resp kmsg.Response) error {
	size, err := wire.ResponseSize(r.prefix, correlationID)
	if err != nil {
		return err
	}
	// The buffer grows with the bytes that come, not with those that are claimed.
	body := r.body[:0]
	for len(body) < size {
		read := len(body)
		step := min(size-read, max(read, readBufferSize))
		body = slices.Grow(body, step)[:read+step]
		if _, err := io.ReadFull(r.from, body[read:]); err != nil {
			return fmt.Errorf("in a response of %d bytes: %w", size, closedEarly(err))
		}
	}
	if cap(body) <= keptBodySize {
		r.body = body
	}
	return wire.DecodeResponse(resp, body)
}

func closedEarly(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("closed by the other side: %w", err)
	}
	return err
}
