package sender

import (
	"bytes"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/usercode"
	"github.com/weir/weir/internal/usercode/isolate"
)

// slowRound is how long a round of callbacks or hooks may take before that is logged.
const slowRound = 30 * time.Second

// callbacks is the one goroutine that runs records' callbacks and the hooks, so
// that they never overlap, and a slow one delays neither sending nor expiry.
// Another takes its place if one of them ends it, or if Close abandons a hook.
type callbacks struct {
	due       chan struct{}
	ended     chan struct{}
	goroutine atomic.Uint64 // its ID while it is running callbacks, and otherwise 0
	slow      *time.Timer   // is reset by each round; nil without a logger

	// hookRound numbers the round of hooks that is running, and is otherwise 0. A hook
	// may return just as Close abandons it. Both then try to swap this to 0, so
	// exactly one goroutine goes on: the old one, or the one that Close starts.
	hookRound  atomic.Uint64
	hookRounds uint64 // belongs to the goroutine
}

func newCallbacks(log *eventLog) *callbacks {
	c := &callbacks{due: make(chan struct{}, 1), ended: make(chan struct{})}
	if log.logger != nil {
		c.slow = time.AfterFunc(slowRound, func() {
			if c.hookRound.Load() != 0 {
				log.addMisbehaviour(usercode.Code{Name: "a round of hooks"}.Blocked())
			} else if c.goroutine.Load() != 0 {
				log.addMisbehaviour(usercode.Code{Name: "a round of callbacks"}.Blocked())
			}
		})
		c.slow.Stop()
	}
	return c
}

func (c *callbacks) serve(s *Sender) {
	var hookRound uint64 // not 0 while this goroutine is in a hook
	usercode.Code{Name: "a callback"}.Catch(func() { c.loop(s, &hookRound) }, func(e *usercode.Error) {
		if hookRound != 0 {
			e.Name = "a hook"
		} else if !e.Exited {
			panic(e.Value)
		}
		s.log.addMisbehaviour(e)
		if hookRound == 0 || c.hookRound.CompareAndSwap(hookRound, 0) {
			go c.serve(s)
		}
	})
}

func (c *callbacks) loop(s *Sender, hookRound *uint64) {
	self := goroutineID()
	for last := false; c.run(s, self, hookRound); {
		if last {
			close(c.ended)
			return
		}
		select {
		case <-c.due:
		case <-s.closing.disconnected: // the last requests end with their connections
			last = true
		}
	}
}

// run reports false if another goroutine has taken this one's place.
func (c *callbacks) run(s *Sender, self uint64, hookRound *uint64) bool {
	c.goroutine.Store(self)
	for {
		if s.hooks.take() {
			c.beginRound()
			c.hookRounds++
			*hookRound = c.hookRounds
			c.hookRound.Store(*hookRound)
			if s.hooks.tell(); !c.hookRound.CompareAndSwap(*hookRound, 0) {
				return false
			}
			*hookRound = 0
		}
		if c.beginRound(); !s.acc.RunCallbacks() {
			break
		}
		s.Wake() // freeing memory can make batches ready
	}
	c.goroutine.Store(0)
	return true
}

func (c *callbacks) beginRound() {
	if c.slow != nil {
		c.slow.Reset(slowRound)
	}
}

// wait returns when the last callback has run. Once cancel is closed, hooks get two
// periods of [isolate.Grace]. If a round of hooks outlasts the first, the remaining
// events are dropped. If the running hook outlasts the second too, its goroutine is
// abandoned and another runs the callbacks; wait reports whether that happened.
func (c *callbacks) wait(s *Sender, cancel <-chan struct{}) (abandoned bool) {
	select {
	case <-c.ended:
	case <-cancel:
	}
	for round := c.hookRound.Load(); !isolate.Await(c.ended, cancel, isolate.Grace); round = c.hookRound.Load() {
		if round == 0 || c.hookRound.Load() != round {
			continue
		}
		s.hooks.abandon()
		if !isolate.Await(c.ended, cancel, isolate.Grace) && c.hookRound.CompareAndSwap(round, 0) {
			abandoned = true
			go c.serve(s)
			<-c.ended
		}
	}
	if c.slow != nil {
		c.slow.Stop()
	}
	return abandoned
}

// InCallback reports whether its caller is one of this sender's callbacks, which
// must not wait for memory or for other callbacks. It can take microseconds, so
// call it only on paths that are about to block.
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
