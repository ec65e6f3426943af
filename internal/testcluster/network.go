package testcluster

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/weir/weir/fault"
)

// A broker is the front of one kfake node.
type broker struct {
	id     int32
	host   string
	port   int32
	socket net.Listener // nil in memory
	node   *nodeListener

	faults    []fault.Fault // the lasting ones
	sessions  map[*session]struct{}
	quotaPaid time.Time // when the bytes taken so far will have been within the quota
}

func (b *broker) address() string { return net.JoinHostPort(b.host, strconv.Itoa(int(b.port))) }

// wrongAddress is one where nothing can listen.
func (b *broker) wrongAddress() (host string, port int32) {
	if b.socket != nil {
		return b.host, 0
	}
	return fmt.Sprintf("wrong-%d.invalid", b.id), b.port
}

// addBroker returns the listener for kfake's next node.
func (c *Cluster) addBroker() (net.Listener, error) {
	id := int32(len(c.brokers))
	b := &broker{id: id, host: fmt.Sprintf("broker-%d.invalid", id), port: 9092, sessions: map[*session]struct{}{}}
	if c.cfg.Loopback {
		socket, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		at := netip.MustParseAddrPort(socket.Addr().String())
		b.socket, b.host, b.port = socket, at.Addr().String(), int32(at.Port())
	}
	b.node = newNodeListener(b.address())
	c.brokers = append(c.brokers, b)
	return b.node, nil
}

// Addrs returns each broker's address, in the order of their numbers.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.brokers))
	for i, b := range c.brokers {
		addrs[i] = b.address()
	}
	return addrs
}

// Dial connects to a broker. It refuses every other address.
func (c *Cluster) Dial(ctx context.Context, network, to string) (net.Conn, error) {
	refused := &net.OpError{Op: "dial", Net: network, Addr: address(to), Err: syscall.ECONNREFUSED}
	i := slices.Index(c.Addrs(), to)
	if i < 0 {
		return nil, refused
	}
	b := c.brokers[i]
	c.mu.Lock()
	down := c.downLocked(b)
	c.conns++
	from := address(fmt.Sprintf("client.invalid:%d", c.conns))
	c.mu.Unlock()
	switch {
	case down:
		return nil, refused
	case b.socket != nil:
		return new(net.Dialer).DialContext(ctx, network, to)
	}
	client, server := net.Pipe()
	c.accept(b, pipe{server, address(to), from})
	return pipe{client, from, address(to)}, nil
}

// Attribute gives an [Entry.Origin] to the records that come over a connection.
// Call it before the first write.
func (c *Cluster) Attribute(client net.Conn, origin int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.origins[client.LocalAddr().String()] = origin
}

func (c *Cluster) downLocked(b *broker) bool { return c.closed || b.has(fault.KindRefuse) }

// acceptSockets keeps the port even while the broker is down, or another program
// might take it and be sent the test's traffic.
func (c *Cluster) acceptSockets(b *broker) {
	for {
		conn, err := b.socket.Accept()
		if err != nil {
			return
		}
		c.accept(b, conn)
	}
}

type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }

// A pipe is a connection in memory, with addresses.
type pipe struct {
	net.Conn
	local, remote address
}

func (p pipe) LocalAddr() net.Addr  { return p.local }
func (p pipe) RemoteAddr() net.Addr { return p.remote }

// A nodeListener is where a kfake node waits for its front. It claims the front's
// address, which kfake therefore advertises.
type nodeListener struct {
	front     address
	conns     chan net.Conn
	closed    chan struct{}
	closeOnce sync.Once
}

func newNodeListener(front string) *nodeListener {
	return &nodeListener{front: address(front), conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *nodeListener) dial() net.Conn {
	front, node := net.Pipe()
	select {
	case l.conns <- node:
	case <-l.closed:
		node.Close()
	}
	return front
}

func (l *nodeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *nodeListener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return nil
}

func (l *nodeListener) Addr() net.Addr { return l.front }
