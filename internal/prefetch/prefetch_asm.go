//go:build (amd64 || arm64) && !purego

package prefetch

// ForWriting starts to load the cache lines of two, four and one addresses, each
// 64 bytes after the last. It never faults, whatever lies there.
func ForWriting(two, four, one uintptr)
