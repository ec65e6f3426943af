package dispatch

import (
	"slices"
	"time"

	"github.com/weir/weir/accumulator"
)

// A pathMeter times a broker's answers to Produce requests.
type pathMeter struct {
	answers       int
	responseTimes [16]time.Duration
}

func (m *pathMeter) measure(now time.Duration, r *Request) {
	m.responseTimes[m.answers%len(m.responseTimes)] = now - r.sentAt
	m.answers++
}

// responseTime is a median, so that one stall, which delays a whole pipeline of
// requests, does not pass for a slow broker.
func (m *pathMeter) responseTime() time.Duration {
	times := m.responseTimes
	slices.Sort(times[:])
	return times[len(times)/2]
}

// describePath tells the accumulator how b is doing.
func (d *Dispatcher) describePath(b *broker) {
	if b == &d.control.broker {
		return
	}
	path := accumulator.Path{Down: b.failures > 0 && !b.usable(), ResponseTime: b.responseTime()}
	if b.conn != nil {
		path.InFlight = len(b.conn.requests)
	}
	d.acc.SetPath(d.now, b.destination, path)
}
