package sender

import (
	"cmp"
	"crypto/tls"
	"net"
	"sync"
	"syscall"

	"github.com/weir/weir/internal/core/dispatch"
	"github.com/weir/weir/wire"
)

// An inlineWrite lets the goroutine that made a small request write it too, since
// waking the writer takes longer than the write. It tries once and never waits:
// what the socket does not take at once is left to the writer.
//
// A TLS connection does not survive a partial write. So the inlineWrite stands between
// it and the socket, and buffers what it is given from the start of such a request until
// the socket has taken all of that.
type inlineWrite struct {
	*net.TCPConn // nil if the connection cannot be written inline

	raw     syscall.RawConn
	attempt func(fd uintptr) bool
	frame   []byte

	mu        sync.Mutex // guards what follows, since TLS may also write for its reader
	buffering bool
	buffered  []byte
}

// maxInlineWriteSize bounds what a caller of Produce may be made to copy and write.
const maxInlineWriteSize = 8 << 10

// init returns the socket for the link to use.
func (w *inlineWrite) init(socket net.Conn, secure *tls.Config) net.Conn {
	tcp, ok := socket.(*net.TCPConn)
	if !ok || secure != nil && secure.Renegotiation != tls.RenegotiateNever { // an inline read could cut a handshake short
		return socket
	}
	w.TCPConn = tcp
	w.raw, _ = tcp.SyscallConn() // it fails only for a nil connection
	w.attempt = func(fd uintptr) bool {
		w.buffered = w.buffered[:copy(w.buffered, w.buffered[writeWithoutWaiting(fd, w.buffered):])]
		return true
	}
	if secure == nil {
		return socket
	}
	return w
}

func (w *inlineWrite) Write(data []byte) (int, error) {
	w.mu.Lock()
	if !w.buffering {
		w.mu.Unlock()
		return w.TCPConn.Write(data)
	}
	defer w.mu.Unlock()
	w.buffered = append(w.buffered, data...)
	return len(data), nil
}

// try writes a frame by way of link, and reports whether the socket took it all.
func (w *inlineWrite) try(link net.Conn, frame []byte) (whole bool, err error) {
	w.mu.Lock()
	w.buffering = true
	w.mu.Unlock()
	if _, secure := link.(*tls.Conn); !secure {
		link = w
	}
	_, err = link.Write(frame)

	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.raw.Write(w.attempt) // the writer will meet the error again, and report it
	w.buffering = len(w.buffered) > 0
	return !w.buffering, err
}

// writeTogether writes data by way of a TLS link in one system call, where that would make
// one for every 16 KiB. It is for the writer, and uses spare for the encrypted bytes.
func (w *inlineWrite) writeTogether(link net.Conn, data []byte, spare *[]byte) error {
	w.mu.Lock()
	w.buffering, w.buffered = true, (*spare)[:0]
	w.mu.Unlock()
	_, err := link.Write(data)
	w.mu.Lock()
	if *spare = w.buffered; len(w.buffered) == 0 {
		w.buffered = nil // as finish does otherwise, since spare goes back to its pool
	}
	w.mu.Unlock()
	return cmp.Or(err, w.finish())
}

// finish writes what try has left.
func (w *inlineWrite) finish() error {
	for {
		w.mu.Lock()
		rest := w.buffered
		if w.buffering = len(rest) > 0; !w.buffering {
			w.mu.Unlock()
			return nil
		}
		w.buffered = nil
		w.mu.Unlock()
		if _, err := w.TCPConn.Write(rest); err != nil {
			return err
		}
	}
}

// claimInlineWrite runs under the sender's lock. If it reports true, the caller has
// the turn to write, and must call writeInline once it has let go of that lock.
func (c *conn) claimInlineWrite(r *dispatch.Request) bool {
	produce, ok := r.Message.(*wire.ProduceRequest)
	if !ok || c.inlineWrite.TCPConn == nil || r.HasCodec || !r.ExpectsResponse() || !within(produce.Batches, maxInlineWriteSize) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writing || c.login.due() {
		return false
	}
	c.writing = true
	c.busy.Add(1)
	return true
}

func within(batches []wire.ProduceBatch, size int) bool {
	for i := 0; i < len(batches) && size >= 0; i++ {
		size -= batches[i].Batch.Size()
	}
	return size >= 0
}

func (c *conn) writeInline(r *dispatch.Request, mayRead bool) {
	defer c.busy.Done()
	if mayRead && c.takeVacantTurn() {
		defer c.readInline()
	}
	w := &c.inlineWrite
	w.frame = c.encode(w.frame[:0], r.Message)
	r.WireSize.Store(int64(len(w.frame)))
	whole, err := w.try(c.socket, w.frame)
	if err != nil {
		c.fail(err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writing = !whole || len(c.outbox) > 0; c.writing {
		signal(c.turn)
	}
}
