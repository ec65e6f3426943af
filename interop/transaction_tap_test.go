//go:build interop

package interop

import (
	"context"
	"encoding/binary"
	"io"
	"maps"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A tap stands between one producer and its brokers. It notes which requests are
// sent, and can hold some up or lose their answers.
type tap struct {
	mu       sync.Mutex // also guards the connections' fields
	versions map[kmsg.Key]int16
	key      kmsg.Key // the request that meets the mishap
	mishap   mishap
	victims  []*tappedConn
}

// A mishap befalls a request, and all that follows it on its connection.
type mishap uint8

const (
	noMishap   mishap = iota
	heldUp            // it arrives when the tap is healed, even if its connection has closed
	unanswered        // it arrives, and the answer is lost
)

func (p *tap) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &tappedConn{Conn: conn, tap: p}, nil
}

// spoken returns the version in which each kind of request was last sent.
func (p *tap) spoken() map[kmsg.Key]int16 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.versions)
}

// arm has each further request of one kind meet a mishap.
func (p *tap) arm(key kmsg.Key, m mishap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.key, p.mishap = key, m
}

func (p *tap) disarm() { p.arm(0, noMishap) }

func (p *tap) sprung() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.victims) > 0
}

func (p *tap) takeVictims() (victims []*tappedConn) {
	victims, p.victims, p.mishap = p.victims, nil, noMishap
	return victims
}

// heal delivers what was held up. Where the producer has hung up meanwhile, it
// waits in the producer's place until the broker has answered.
func (p *tap) heal(t *testing.T) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.takeVictims() {
		_, err := c.Conn.Write(c.held)
		must(t, err)
		if c.mishap, c.held = noMishap, nil; c.closed {
			must(t, c.SetReadDeadline(time.Now().Add(patience)))
			_, err := io.ReadFull(c.Conn, make([]byte, 1))
			must(t, err)
			must(t, c.Conn.Close())
		}
	}
}

// cut closes the connections that met a mishap. What they held is lost.
func (p *tap) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.takeVictims() {
		_ = c.Conn.Close() // the producer may have been first
	}
}

type tappedConn struct {
	net.Conn
	tap     *tap
	partial []byte // the start of a request
	held    []byte
	mishap  mishap
	closed  bool
}

func (c *tappedConn) Write(b []byte) (int, error) {
	const sizeEnd, keyEnd = 4, 6
	p, be := c.tap, binary.BigEndian
	p.mu.Lock()
	defer p.mu.Unlock()
	for c.partial = append(c.partial, b...); len(c.partial) >= sizeEnd; {
		end := sizeEnd + int(be.Uint32(c.partial))
		if len(c.partial) < end {
			break
		}
		request, key := c.partial[:end], kmsg.Key(be.Uint16(c.partial[sizeEnd:]))
		c.partial, p.versions[key] = c.partial[end:], int16(be.Uint16(request[keyEnd:]))
		if c.mishap == noMishap && p.mishap != noMishap && key == p.key {
			c.mishap, p.victims = p.mishap, append(p.victims, c)
		}
		if c.mishap == heldUp {
			c.held = append(c.held, request...)
		} else if _, err := c.Conn.Write(request); err != nil {
			return 0, err
		}
	}
	return len(b), nil
}

func (c *tappedConn) Read(b []byte) (int, error) {
	for {
		n, err := c.Conn.Read(b)
		c.tap.mu.Lock()
		lost := c.mishap == unanswered
		c.tap.mu.Unlock()
		if err != nil || !lost {
			return n, err
		}
	}
}

// Close leaves the socket open if it has yet to deliver a request, and only wakes its reader.
func (c *tappedConn) Close() error {
	c.tap.mu.Lock()
	defer c.tap.mu.Unlock()
	if c.closed = true; c.mishap == heldUp {
		return c.SetReadDeadline(time.Now())
	}
	return c.Conn.Close()
}
