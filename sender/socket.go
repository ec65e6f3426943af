package sender

import (
	"net"
	"time"

	"github.com/weir/weir/internal/usercode"
	"github.com/weir/weir/internal/usercode/isolate"
)

// socketCode names the methods of a connection that Config.Dial has returned.
func socketCode(address string) usercode.Code {
	return usercode.Code{Name: "the net.Conn for " + address}
}

// start runs the reader or the writer, whose end is the connection's. They call the
// socket directly, and also step the dispatcher. So a panic is not recovered here: it
// could be weir's own, with a lock held.
func (c *conn) start(loop func() error) {
	c.busy.Go(func() {
		socketCode(c.handle.Address).Catch(func() { c.fail(loop()) }, func(e *usercode.Error) {
			if !e.Exited {
				panic(e.Value)
			}
			c.sender.log.addMisbehaviour(e)
			c.fail(e)
		})
	})
}

// closeSocket closes the socket, although the connection's context has ended. It is
// isolated because Close may be the application's code.
func (c *conn) closeSocket(socket net.Conn) {
	_, _ = isolate.DoAlways(c.ctx, &c.sender.isolated, socketCode(c.handle.Address), func() (struct{}, error) {
		return struct{}{}, socket.Close() // the connection has ended, so an error changes nothing
	})
}

// slowSocket is how long a Read or Write may outlast its socket before that is logged.
const slowSocket = 10 * time.Second

// awaitBusy waits for all that may still read the connection's requests. It only logs a Read or Write that
// outlasts the socket, and cannot abandon it: the writer would go on to read batches that have been freed.
func (c *conn) awaitBusy() {
	// The runtime may keep a stopped timer for a while, so its function must not refer to the sender.
	log, code := c.sender.log, socketCode(c.handle.Address)
	defer time.AfterFunc(slowSocket, func() { log.addMisbehaviour(code.Blocked()) }).Stop()
	c.busy.Wait()
}
