package sender

import (
	"bytes"
	"runtime"
	"strconv"
	"sync/atomic"
)

// callbacks is the one goroutine that runs records' callbacks and the hooks, so
// that they never overlap, and a slow one delays neither sending nor expiry.
type callbacks struct {
	due       chan struct{}
	ended     chan struct{}
	goroutine atomic.Uint64 // its ID while it is running callbacks, and otherwise 0
}

func (c *callbacks) start(s *Sender) {
	c.due, c.ended = make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(c.ended)
		self := goroutineID()
		for {
			select {
			case <-c.due:
				c.run(s, self)
			case <-s.quit:
				c.run(s, self)
				s.running.Wait() // the last requests end with their connections
				c.run(s, self)
				return
			}
		}
	}()
}

func (c *callbacks) run(s *Sender, self uint64) {
	c.goroutine.Store(self)
	for s.hooks.run(); s.acc.RunCallbacks(); s.hooks.run() {
		s.Wake() // freeing memory can make batches ready
	}
	c.goroutine.Store(0)
}

// InCallback reports whether its caller is one of this sender's callbacks, which
// must not wait for memory or for other callbacks. It can take microseconds, so
// it is for paths that are about to block.
func (s *Sender) InCallback() bool {
	running := s.callbacks.goroutine.Load()
	return running != 0 && running == goroutineID()
}

// goroutineID reads the N of "goroutine N [running]:". A callback gets no
// context, so nothing else can tell it from a caller on another goroutine.
func goroutineID() uint64 {
	var header [40]byte
	text := bytes.TrimPrefix(header[:runtime.Stack(header[:], false)], []byte("goroutine "))
	number, _, _ := bytes.Cut(text, []byte(" "))
	id, _ := strconv.ParseUint(string(number), 10, 64)
	return id
}
