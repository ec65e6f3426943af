package store

import "time"

// A clock reads the wall clock once a millisecond, and otherwise only the monotonic one, which halves the cost.
type clock struct {
	readAt time.Time
	valid  time.Duration // from then until the next millisecond
	millis int64
}

func (c *clock) unixMilli() int64 {
	if since := time.Since(c.readAt); since < 0 || since >= c.valid {
		c.readAt = time.Now()
		c.millis, c.valid = c.readAt.UnixMilli(), time.Millisecond-time.Duration(c.readAt.Nanosecond())%time.Millisecond
	}
	return c.millis
}
