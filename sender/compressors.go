package sender

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/core/bytopic"
	"github.com/weir/weir/internal/core/config"
	"github.com/weir/weir/internal/core/spi/decl"
	"github.com/weir/weir/wire"
)

const (
	// Compressors may hold this much, and an eighth of buffer.memory. It is enough for
	// two of zstd's at its default level, with batches of the default size.
	compressorsBase = 8<<20 + 768<<10
	// snappyPerCore is the table that Snappy's library may keep for each core.
	snappyPerCore = 64 << 10
	// minSpareOutput is how much spare output is kept even when all of maxAhead is in
	// use, so that the next request can take over the buffers of the last.
	minSpareOutput = 2 << 20
	// sweepInterval is how long a compressor must have been unused to be dropped.
	sweepInterval = time.Second
)

// compressors lends out codec state, and buffers for its output. A compressor is made
// only when all others are in use, up to one for each core and within a budget of
// bytes. One alone may exceed the budget.
type compressors struct {
	kinds   *bytopic.Table[config.Compression]
	maxSize int // of a batch
	cores   int
	ahead   atomic.Int64 // see maxAhead

	turn     chan struct{} // holds a token while someone is first in line for a compressor
	returned chan struct{} // tells that one to try again

	mu      sync.Mutex   // guards what follows; nothing is taken under it
	idle    []compressor // the one that was used last comes last
	lent    int
	held    int // the memory of all compressors, lent and idle
	spare   []*[]byte
	spared  int // the capacity of those
	writers int // the connections that may want any of this
	unused  int // how many of idle nobody has taken since the last sweep
	sweeper *time.Timer
}

type compressor struct {
	*wire.Compressor
	kind config.Compression
	size int // its part of compressors.held
	need int // what the work at hand would take in a new one
}

func (p *compressors) init(kinds *bytopic.Table[config.Compression], maxSize int) {
	p.kinds, p.maxSize, p.cores = kinds, maxSize, runtime.GOMAXPROCS(0)
	p.turn, p.returned = make(chan struct{}, 1), make(chan struct{}, 1)
}

func (p *compressors) budget(bufferMemory int) int {
	budget := compressorsBase + bufferMemory/8
	if slices.ContainsFunc(p.kinds.All(), func(k config.Compression) bool { return k.Codec == wire.Snappy }) {
		budget -= min(p.cores*snappyPerCore, budget/2)
	}
	return budget
}

func compressorMemory(kind config.Compression, batchSize int) int {
	return wire.Internal(decl.Pass{}).CompressorMemory(kind.Codec, kind.Level, batchSize)
}

// take waits its turn for a compressor of batches up to this size. It reports false if ctx ends first.
func (p *compressors) take(ctx context.Context, kind config.Compression, batchSize, budget int) (compressor, bool) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return compressor{}, false
	}
	for need := compressorMemory(kind, batchSize); ; {
		if c, ok := p.tryTake(kind, need, budget); ok {
			if c.Compressor == nil {
				c.Compressor, _ = wire.NewCompressor(kind.Codec, kind.Level) // Config.Validate has checked these settings
			}
			return c, true
		}
		select {
		case <-p.returned:
		case <-ctx.Done():
			return compressor{}, false
		}
	}
}

// tryTake books a compressor's memory. If none is idle, it leaves making one to the caller.
func (p *compressors) tryTake(kind config.Compression, need, budget int) (c compressor, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found := 0 // 1 if there is one of this kind, which is then the last
	c.kind = kind
	for i := len(p.idle) - 1; i >= 0 && found == 0; i-- {
		if p.idle[i].kind == kind {
			c, found = p.idle[i], 1
			p.idle = append(slices.Delete(p.idle, i, i+1), c)
		}
	}
	growth := max(need-c.size, 0)
	for p.held+growth > budget && len(p.idle) > found {
		p.dropOldest(1)
	}
	if p.lent >= p.cores || p.lent > 0 && p.held+growth > budget {
		return compressor{}, false
	}
	p.idle = slices.Delete(p.idle, len(p.idle)-found, len(p.idle))
	c.size, c.need = c.size+growth, need
	p.lent, p.held, p.unused = p.lent+1, p.held+growth, min(p.unused, len(p.idle))
	return c, true
}

func (p *compressors) give(c compressor, budget int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lent--
	// One that has grown for a huge batch must not keep the others out for good.
	if oversized := c.size > budget/2 && c.size > 2*c.need; oversized || p.writers == 0 {
		p.held -= c.size
	} else {
		p.idle = append(p.idle, c)
		p.sweepLater()
	}
	signal(p.returned)
}

func (p *compressors) dropOldest(n int) {
	for _, c := range p.idle[:n] {
		p.held -= c.size
	}
	p.idle, p.unused = slices.Delete(p.idle, 0, n), max(p.unused-n, 0)
}

// takeOutput returns an empty buffer, which grows to fit.
func (p *compressors) takeOutput() *[]byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.spare) == 0 {
		return new([]byte)
	}
	output := p.popSpare()
	p.trimSpare()
	*output = (*output)[:0]
	return output
}

func (p *compressors) giveOutput(output *[]byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spare, p.spared = append(p.spare, output), p.spared+cap(*output)
	p.trimSpare()
	p.sweepLater()
}

// trimSpare keeps the spare buffers within what those in use leave of maxAhead.
func (p *compressors) trimSpare() {
	for room := max(maxAhead-p.ahead.Load(), minSpareOutput); int64(p.spared) > room; {
		p.popSpare()
	}
}

func (p *compressors) popSpare() *[]byte {
	last := len(p.spare) - 1
	output := p.spare[last]
	p.spare, p.spared = slices.Delete(p.spare, last, last+1), p.spared-cap(*output)
	return output
}

func (p *compressors) sweepLater() {
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(sweepInterval, p.sweep)
	}
}

// sweep drops the compressors that nobody has needed since the last sweep.
func (p *compressors) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropOldest(p.unused)
	p.unused = len(p.idle)
	switch {
	case p.sweeper == nil: // the last writer has just left
	case p.held > 0:
		p.sweeper.Reset(sweepInterval)
	default:
		p.dropAll()
	}
}

func (p *compressors) dropAll() {
	p.dropOldest(len(p.idle))
	p.spare, p.spared = nil, 0
	if p.sweeper != nil {
		p.sweeper.Stop()
		p.sweeper = nil
	}
}

// addWriters counts a connection's writer in or out. Without any nothing is kept, so
// a sender that has closed holds no compressor and no timer.
func (p *compressors) addWriters(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.writers += n; p.writers == 0 {
		p.dropAll()
	}
}
