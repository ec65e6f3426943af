//go:build unix

package main

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A linkFault is a way in which one connection goes wrong.
type linkFault int32

const (
	sound linkFault = iota
	cut             // it closes at a random byte of what is sent next
	deaf            // requests arrive, and responses are lost
	late            // requests arrive only some time after the producer has hung up
	linkFaults
)

var linkFaultNames = [linkFaults]string{cut: "cut", deaf: "responses lost", late: "requests delivered late"}

const (
	// faultInterval is the mean time between two faults, over all connections.
	faultInterval = 400 * time.Millisecond
	// stallLimit ends a connection that is deaf or late, if the producer has not.
	stallLimit = 3 * time.Second
	// lateLimit is long enough for the producer to have moved on to a new epoch.
	lateLimit = 3 * time.Second
	// drainLimit is how long a broker gets to work off a closed connection's requests.
	drainLimit = 10 * time.Second
)

// A network relays the producers' connections, and breaks some of them.
type network struct {
	relays sync.WaitGroup

	mu     sync.Mutex
	links  []*link // those that are open and sound
	counts [linkFaults]int
}

type link struct {
	producer net.Conn
	broker   *net.TCPConn
	fault    atomic.Int32
}

func (n *network) dial(ctx context.Context, kind, address string) (net.Conn, error) {
	broker, err := new(net.Dialer).DialContext(ctx, kind, address)
	if err != nil {
		return nil, err
	}
	theirs, ours := net.Pipe()
	l := &link{producer: ours, broker: broker.(*net.TCPConn)}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.links = append(n.links, l)
	n.relays.Go(l.relayResponses)
	n.relays.Go(func() {
		l.relayRequests()
		n.mu.Lock()
		defer n.mu.Unlock()
		n.links = slices.DeleteFunc(n.links, func(other *link) bool { return other == l })
	})
	return theirs, nil
}

// disturb breaks connections at random until over is closed.
func (n *network) disturb(seed uint64, over <-chan struct{}) {
	random := rand.New(rand.NewPCG(seed, 1))
	for {
		select {
		case <-over:
			return
		case <-time.After(time.Duration(random.ExpFloat64() * float64(faultInterval))):
			n.breakOne(random)
		}
	}
}

func (n *network) breakOne(random *rand.Rand) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.links) == 0 {
		return
	}
	i, fault := random.IntN(len(n.links)), 1+random.Int32N(int32(linkFaults)-1)
	l := n.links[i]
	n.links = slices.Delete(n.links, i, i+1)
	n.counts[fault]++
	l.fault.Store(fault)
	time.AfterFunc(stallLimit, func() { l.producer.Close() })
}

// settle waits until all that was held back has reached its broker. The producers must be closed.
func (n *network) settle() { n.relays.Wait() }

// In both directions an error means only that the connection is over.

func (l *link) relayRequests() {
	var held []byte
	for chunk, open := make([]byte, 64<<10), true; open; {
		size, err := l.producer.Read(chunk)
		if err != nil {
			break
		}
		switch linkFault(l.fault.Load()) {
		case late:
			held = append(held, chunk[:size]...)
			continue
		case cut:
			size, open = rand.IntN(size+1), false
		default:
		}
		if _, err := l.broker.Write(chunk[:size]); err != nil {
			break
		}
	}
	l.producer.Close()
	if len(held) > 0 {
		time.Sleep(rand.N(lateLimit))
		_, _ = l.broker.Write(held)
	}
	_ = l.broker.CloseWrite()
	_ = l.broker.SetReadDeadline(time.Now().Add(drainLimit))
}

// relayResponses reads to the end even if nobody listens, since closing a socket
// with unread bytes would make the broker drop the requests that it has yet to read.
func (l *link) relayResponses() {
	defer l.broker.Close()
	defer l.producer.Close()
	_, _ = io.Copy(l, l.broker)
}

// Write hands bytes from the broker to the producer, or loses them.
func (l *link) Write(response []byte) (int, error) {
	if linkFault(l.fault.Load()) != deaf {
		_, _ = l.producer.Write(response)
	}
	return len(response), nil
}
