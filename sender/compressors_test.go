package sender

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/core/config"
	"github.com/weir/weir/wire"
)

const defaultBuffer = 32 << 20

func compressorsOf(t *testing.T, codec wire.Codec, level, cores int) *compressors {
	t.Helper()
	p := new(compressors)
	p.init((&config.Sending{Compression: codec}).Compressions(level), 1<<20)
	p.cores = cores
	p.addWriters(1)
	t.Cleanup(func() { p.addWriters(-p.writers) })
	return p
}

// takeAll takes compressors until it would have to wait.
func takeAll(p *compressors, batchSize, budget int) (lent []compressor) {
	for {
		c, ok := p.tryTake(p.kind(), compressorMemory(p.kind(), batchSize), budget)
		if !ok {
			return lent
		}
		lent = append(lent, c)
	}
}

func TestCompressorsWorkSideBySideAsFarAsTheirBudgetAllows(t *testing.T) {
	for _, tc := range []struct {
		codec                                 wire.Codec
		level, cores, batchSize, buffer, want int
	}{
		{wire.Zstd, 0, 2, 1 << 20, 1 << 20, 2},
		{wire.Zstd, 0, 64, 1 << 20, defaultBuffer, 3},
		{wire.Zstd, 0, 64, 16 << 10, defaultBuffer, 7},
		{wire.Zstd, 0, 64, 1 << 20, 16 * defaultBuffer, 17},
		{wire.Zstd, 9, 64, 1 << 20, defaultBuffer, 1},
		{wire.Zstd, 22, 64, 1 << 20, defaultBuffer, 1},
		{wire.Gzip, 0, 2, 1 << 20, defaultBuffer, 2},
		{wire.Gzip, 0, 64, 1 << 20, defaultBuffer, 11},
		{wire.Snappy, 0, 64, 1 << 20, defaultBuffer, 8},
		{wire.LZ4, 0, 64, 1 << 20, defaultBuffer, 31},
	} {
		p := compressorsOf(t, tc.codec, tc.level, tc.cores)
		if got := len(takeAll(p, tc.batchSize, p.budget(tc.buffer))); got != tc.want {
			t.Errorf("%+v: %d at once", tc, got)
		}
	}
}

func TestCompressorsStayInTheirBudgetAsBatchesGrowAndShrink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := compressorsOf(t, wire.Zstd, 0, 64)
		budget := p.budget(defaultBuffer)
		for _, step := range []struct{ batchSize, want int }{{16 << 10, 7}, {1 << 20, 3}, {20 << 20, 1}, {16 << 10, 1}, {16 << 10, 7}} {
			lent := takeAll(p, step.batchSize, budget)
			if len(lent) != step.want || len(lent) > 1 && p.held > budget {
				t.Errorf("%+v: %d hold %d bytes", step, len(lent), p.held)
			}
			for _, c := range lent {
				p.give(c, budget)
			}
		}
	})
}

func TestCompressorsAreDroppedWhenIdleAndWithTheLastWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := compressorsOf(t, wire.Gzip, 0, 4)
		budget := p.budget(defaultBuffer)
		want := func(when string, compressors, outputs int) {
			t.Helper()
			synctest.Wait()
			p.mu.Lock()
			defer p.mu.Unlock()
			if len(p.idle) != compressors || p.held != compressors*compressorMemory(config.Compression{Codec: wire.Gzip}, 0) || len(p.spare) != outputs {
				t.Errorf("%s: %d compressors of %d bytes, and %d outputs", when, len(p.idle), p.held, len(p.spare))
			}
		}
		for _, c := range takeAll(p, 0, budget) {
			p.give(c, budget)
		}
		for range 5 {
			c, _ := p.take(t.Context(), p.kind(), 0, budget)
			p.giveOutput(p.takeOutput())
			p.give(c, budget)
			time.Sleep(sweepInterval * 2 / 3)
		}
		want("with work for one", 1, 1)
		time.Sleep(2 * sweepInterval)
		want("without work", 0, 0)

		lent := takeAll(p, 0, budget)
		p.give(lent[0], budget)
		p.addWriters(-1)
		for _, c := range lent[1:] {
			p.give(c, budget)
		}
		want("without a writer", 0, 0)
	})
}

func TestTheWaitForACompressorIsInOrderAndEndsWithTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := compressorsOf(t, wire.LZ4, 0, 1)
		budget := p.budget(defaultBuffer)
		only, _ := p.take(t.Context(), p.kind(), 0, budget)
		ending, end := context.WithCancel(t.Context())
		served := make(chan int, 4)
		for i, ctx := range []context.Context{ending, t.Context(), ending, t.Context()} {
			go func() {
				if c, ok := p.take(ctx, p.kind(), 0, budget); ok {
					served <- i
					p.give(c, budget)
				}
			}()
			synctest.Wait()
		}
		end()
		synctest.Wait()
		p.give(only, budget)
		if synctest.Wait(); len(served) != 2 || <-served != 1 || <-served != 3 {
			t.Error("those that still waited were not served in order")
		}
	})
}

func TestSpareOutputsAreBounded(t *testing.T) {
	p := compressorsOf(t, wire.LZ4, 0, 1)
	for range 100 {
		p.giveOutput(new(make([]byte, 1<<20)))
	}
	if p.spared != maxAhead {
		t.Errorf("%d bytes are kept", p.spared)
	}
}

func (p *compressors) kind() config.Compression { return p.kinds.For("t") }
