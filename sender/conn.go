package sender

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/dispatch"
)

// A conn is one pipelined connection to a broker. One goroutine owns the socket's
// life, one writes, and one reads.
type conn struct {
	sender *Sender
	handle *dispatch.Conn
	ctx    context.Context
	cancel context.CancelCauseFunc // ends the connection; the first cause stands
	socket net.Conn
	busy   sync.WaitGroup // all that may read a request: the writer, the reader, compression

	turn     chan struct{} // gives the writer the turn to write
	mu       sync.Mutex    // guards writing, outbox and awaited
	writing  bool          // the writer has that turn, or a goroutine on the shortcut
	outbox   []outgoing
	awaited  []awaited // the responses that are due, oldest first
	unpinned chan struct{}

	// These go with the turn to write.
	lastID   int32
	shortcut shortcut
	streamer streamer

	compressedAhead atomic.Int64 // its part of compressors.ahead

	in responseReader
}

func newConn(s *Sender, handle *dispatch.Conn) *conn {
	c := &conn{sender: s, handle: handle, turn: make(chan struct{}, 1), unpinned: make(chan struct{}, 1)}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return c
}

func (c *conn) run() {
	s := c.sender
	if err := c.dial(); err != nil {
		c.cancel(err)
	} else {
		c.busy.Go(func() { c.fail(c.converse()) })
		<-c.ctx.Done()
		_ = c.socket.Close() // nothing more is owed on it
	}
	// Once the sender has forgotten the connection, nothing can add to busy.
	s.mu.Lock()
	delete(s.conns, c.handle)
	s.mu.Unlock()
	c.busy.Wait()
	s.compressors.ahead.Add(-c.compressedAhead.Load())

	now := s.lock()
	s.dispatcher.Closed(now, c.handle, context.Cause(c.ctx))
	s.stepAndUnlock(now)
}

func (c *conn) fail(err error) { c.cancel(fmt.Errorf("connection to %s: %w", c.handle.Address, err)) }

func (c *conn) dial() (err error) {
	if cfg := &c.sender.cfg; cfg.Dial != nil {
		c.socket, err = cfg.Dial(c.ctx, "tcp", c.handle.Address)
	} else {
		c.socket, err = c.sender.dialer.dial(c.ctx, c.handle.Address, cfg.ConnectTimeout)
	}
	if err != nil {
		return err
	}
	if c.socket == nil {
		return errors.New("the Dial function returned neither a connection nor an error")
	}
	c.in.reset(c.socket)
	c.shortcut.init(c.socket)
	c.streamer.init(c.socket)
	now := c.sender.lock()
	c.sender.dispatcher.Dialed(now, c.handle)
	c.sender.stepAndUnlock(now)
	return nil
}

// converse shakes hands, starts the writer, and reads until the connection ends.
func (c *conn) converse() error {
	versions, err := c.negotiate()
	if err != nil {
		return err
	}
	c.sender.dialer.worked(c.handle.Address)
	c.busy.Go(func() { c.fail(c.writeLoop()) })
	now := c.sender.lock()
	c.sender.dispatcher.Connected(now, c.handle, versions)
	c.sender.stepAndUnlock(now)
	return c.readLoop()
}

// negotiate asks which versions the broker speaks, in a version that it does.
func (c *conn) negotiate() ([]kmsg.ApiVersionsResponseApiKey, error) {
	const highestVersion = 3
	req := kmsg.NewPtrApiVersionsRequest()
	req.Version, req.ClientSoftwareName, req.ClientSoftwareVersion = highestVersion, "weir", softwareVersion()
	for {
		resp := kmsg.NewPtrApiVersionsResponse()
		resp.Version = req.Version
		if err := c.exchange(req, resp); err != nil {
			return nil, err
		}
		err := kerr.ErrorForCode(resp.ErrorCode)
		if !errors.Is(err, kerr.UnsupportedVersion) || req.Version == 0 {
			return resp.ApiKeys, err
		}
		req.Version = 0 // every broker has it, and it says all that a producer needs
	}
}

// exchange is one round trip, for use before the writer and the reader start.
func (c *conn) exchange(req kmsg.Request, resp kmsg.Response) error {
	c.lastID++
	if _, err := c.socket.Write(c.sender.formatter.AppendRequest(nil, req, c.lastID)); err != nil {
		return err
	}
	if err := c.in.awaitPrefix(); err != nil {
		return err
	}
	return c.in.decode(c.lastID, resp)
}
