package sender

import (
	"net"
	"syscall"
)

// poll tells the dispatcher how far the connection has come, so that it can tell a
// thin link from a silent broker. Finished writes alone would not do: the kernel
// takes megabytes at once, and sends them at the link's pace.
func (c *conn) poll() {
	unsent := c.streamer.unwritten.Load()
	if c.kernelSocket != nil {
		// It fails only once the connection has ended, which the reader reports.
		_ = c.kernelSocket.Control(func(fd uintptr) { unsent += int64(unacknowledged(fd)) })
	}
	now := c.sender.lock()
	c.sender.dispatcher.Polled(now, c.handle, unsent, c.link.In.Received())
	c.sender.stepAndUnlock(now)
}

// discardUnsent has the kernel drop the unsent bytes of a socket that is about to
// be closed, by SO_LINGER 0. Those requests will be sent again, and on a slow link
// the old copies would compete with their retries.
func discardUnsent(socket net.Conn) {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return
	}
	unsent := 0
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { unsent = unacknowledged(fd) })
	}
	if unsent > 0 {
		_ = tcp.SetLinger(0) // without it the bytes are merely sent in vain
	}
}

// kernelSocket returns the socket beneath a connection and any TLS on it, or nil if
// the application's Dial function has hidden it.
func kernelSocket(socket net.Conn) syscall.RawConn {
	switch socket := socket.(type) {
	case syscall.Conn:
		raw, _ := socket.SyscallConn()
		return raw
	case interface{ NetConn() net.Conn }:
		return kernelSocket(socket.NetConn())
	}
	return nil
}
