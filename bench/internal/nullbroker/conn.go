package nullbroker

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/bench/internal/alarm"
)

const (
	// readBuffer is small enough to stay in the cache, however large a request is.
	readBuffer = 128 << 10
	// maxDelayed bounds the responses that one connection holds back.
	maxDelayed = 1024
)

// reply is a response and the time at which it may leave.
type reply struct {
	frame []byte
	due   time.Time
}

// serve answers one connection's requests, in order, until it ends.
func (c *Cluster) serve(nc net.Conn, node int) {
	defer func() { _ = nc.Close() }()
	var delayed chan reply
	link := func(int, int) time.Duration { return 0 }
	if c.newLink != nil {
		link = c.newLink()
	}
	if c.delay > 0 || c.newLink != nil {
		delayed = make(chan reply, maxDelayed)
		defer close(delayed)
		c.running.Go(func() { writeWhenDue(nc, delayed) })
	}
	in := &request{r: bufio.NewReaderSize(nc, readBuffer)}
	var out []byte
	for in.next() {
		out = kbin.AppendInt32(append(out[:0], 0, 0, 0, 0), in.correlationID)
		answer, got := true, Counts{}
		if in.key == kmsg.Produce {
			out, got, answer = c.produce(in, node, out)
		} else {
			out = c.control(in, out)
		}
		if in.err != nil {
			break
		}
		binary.BigEndian.PutUint32(out, uint32(len(out)-4))
		switch {
		case !answer:
		case delayed == nil:
			_, in.err = nc.Write(out)
		case in.key == kmsg.Produce:
			delayed <- reply{bytes.Clone(out), time.Now().Add(c.delay + link(int(got.WireBytes), int(got.Batches)))}
		default:
			delayed <- reply{frame: bytes.Clone(out)}
		}
	}
	if errors.Is(in.err, errBadRequest) {
		c.report(in.err)
	}
}

func writeWhenDue(nc net.Conn, replies <-chan reply) {
	clock := alarm.New()
	defer clock.Close()
	for r := range replies {
		clock.SleepUntil(r.due)
		_, _ = nc.Write(r.frame) // a broken connection ends the reader too
	}
}
