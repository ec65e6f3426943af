//go:build !amd64 || purego

package sender

// ticks reads the monotonic clock alone, which is cheaper than time.Now.
func (c *clock) ticks() uint64 { return uint64(c.now()) }
