//go:build !race

package wire_test

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/weir/weir/internal/core/spi/decl"
	"github.com/weir/weir/wire"
)

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// A new release of a codec's library can change these sizes, on which the bound on memory rests.
func TestACompressorAllocatesNoMoreThanItSays(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{16 << 10, 200 << 10, 1_000_000} {
		if testing.Short() && size > 16<<10 {
			break
		}
		// Noise makes the most literals, and short words make the most matches.
		noise, words := make([]byte, size), make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
		for i := 0; i < size; i += 5 {
			copy(words[i:], noise[5*random.IntN(500):][:5])
		}
		batches := []*wire.Batch{build(4096, record{value: noise}), build(4096, record{value: words})}
		output := make([]byte, 0, 2*size)
		for codec, levels := range map[wire.Codec][]int{wire.Gzip: {0, 6, 7}, wire.Snappy: {0}, wire.LZ4: {0, 3}, wire.Zstd: {0, 1, 6, 10}} {
			for _, level := range levels {
				runtime.GC() // with the next, this empties the libraries' pools
				before, c := liveHeap(), newCompressor(t, codec, level)
				for _, b := range batches {
					c.Compress(output, b)
				}
				// Snappy keeps its table on the heap only where it has assembly.
				held, said := liveHeap()-before, wire.Internal(decl.Pass{}).CompressorMemory(codec, level, batches[0].Size())
				if t.Logf("%v level %d, batches of %d bytes: %d KiB held, of %d", codec, level, size, held>>10, said>>10); held > said || held < said/3 && codec != wire.Snappy {
					t.Error("that is not what it says")
				}
				runtime.KeepAlive(c)
			}
		}
		runtime.KeepAlive(batches)
		runtime.KeepAlive(output)
	}
}
