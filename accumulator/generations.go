package accumulator

import (
	"cmp"
	"slices"
)

// generations lets a flush tell in constant time whether all batches before it
// have their outcomes. A generation is the batches that were started between two
// flushes, and each counts those that have no outcome.
type generations struct {
	flushedThrough uint64       // the id of the last batch before the latest flush
	current        int          // of the batches since
	closed         []generation // oldest first; the first is never empty
	inline         [4]generation
}

type generation struct {
	through   uint64 // the id of its last batch
	unsettled int
}

// countUnsettled adds to the count of the generation in which b's records were accepted.
func (g *generations) countUnsettled(b *Batch, change int) {
	if b.extra.unawaited {
		return
	}
	origin := b.origin()
	if origin > g.flushedThrough {
		g.current += change
		return
	}
	i, _ := slices.BinarySearchFunc(g.closed, origin, func(c generation, id uint64) int { return cmp.Compare(c.through, id) })
	g.closed[i].unsettled += change
	for len(g.closed) > 0 && g.closed[0].unsettled == 0 {
		g.closed = g.closed[1:]
	}
}

// closeGeneration ends the current one with the batch of this id.
func (g *generations) closeGeneration(through uint64) {
	if len(g.closed) == 0 {
		g.closed = g.inline[:0] // so that a few flushes at a time allocate nothing
	}
	if g.current > 0 {
		g.closed = append(g.closed, generation{through, g.current})
	}
	g.flushedThrough, g.current = through, 0
}

// settledThrough reports whether all batches up to the end of a closed generation have outcomes.
func (g *generations) settledThrough(id uint64) bool {
	return len(g.closed) == 0 || g.closed[0].through > id
}
