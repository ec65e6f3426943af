package sender

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/link"
)

// A login keeps a connection's session alive (KIP-368).
//
// A broker closes a connection at the first ordinary request that it reads after
// the session's end, but takes a new login at any time. So no timer is needed: the
// writer logs in again before a request that might come too late, behind those in
// flight, and holds the others back meanwhile. The reader stays the only one to
// read, and passes the login's responses on.
type login struct {
	renewAt   time.Time // zero if the session never ends
	renewedAt time.Time
	answers   chan kmsg.Response
}

const (
	// queueingTime is how long a request may wait for a busy broker to read it.
	queueingTime = 30 * time.Second
	// minRenewalInterval is Kafka's. It refuses a renewal that comes sooner.
	minRenewalInterval = time.Second
)

func (l *login) begin(s link.Session) {
	if l.renewAt = (time.Time{}); s.Lifetime == 0 {
		return
	}
	l.renewAt = s.Start.Add(s.Lifetime - max(s.Lifetime/8, min(s.Lifetime/2, queueingTime)))
	if l.answers == nil {
		l.answers = make(chan kmsg.Response, 1)
	}
}

func (l *login) due() bool { return !l.renewAt.IsZero() && time.Until(l.renewAt) <= 0 }

func partOfLogin(key int16) bool {
	return key == kmsg.SASLHandshake.Int16() || key == kmsg.SASLAuthenticate.Int16()
}

// logInAgain needs the turn to write.
func (c *conn) logInAgain() error {
	select {
	case <-time.After(time.Until(c.login.renewedAt.Add(minRenewalInterval))):
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
	session, err := c.link.LogInThrough(c.ctx, c.exchange)
	c.login.begin(session)
	c.login.renewedAt = session.Start
	return err
}

func (c *conn) exchange(req kmsg.Request) (kmsg.Response, error) {
	if _, err := c.socket.Write(c.encode(nil, req)); err != nil {
		return nil, err
	}
	select {
	case resp := <-c.login.answers:
		return resp, nil
	case <-c.ctx.Done():
	}
	// A broker hangs up right after a refusal, which must not get lost.
	if len(c.login.answers) > 0 {
		return <-c.login.answers, nil
	}
	return nil, context.Cause(c.ctx)
}
