//go:build (amd64 || arm64) && !purego

package prefetch

// ForWriting starts to load the 192 bytes that follow the cache line of p. It
// never faults, whatever lies there.
//
//go:noescape
func ForWriting(p *byte)
