package wire

import "sync"

// A chunkList holds the chunks of a batch that has more than one. It is apart from
// the Batch, so that one with a single chunk fits a cache line.
type chunkList struct {
	all      [][]byte
	current  int32 // the index of the one that is being filled
	capacity int32
	summed   int32 // how many of them sum covers
	sum      uint32
}

var chunkLists = sync.Pool{New: func() any { return new(chunkList) }}

// Room returns the number of unused bytes in the batch's chunks.
func (b *Batch) Room() int {
	if b.chunks == nil {
		return cap(b.tail) - len(b.tail)
	}
	return int(b.chunks.capacity - b.size)
}

// Grow lends the batch a chunk, which it fills to its capacity.
func (b *Batch) Grow(chunk []byte) {
	if b.tail == nil && b.chunks == nil {
		b.tail = chunk[:0]
		return
	}
	if b.chunks == nil {
		b.chunks = chunkLists.Get().(*chunkList)
		b.chunks.add(b.tail)
	}
	b.chunks.add(chunk)
}

func (l *chunkList) add(chunk []byte) {
	l.all = append(l.all, chunk[:cap(chunk)])
	l.capacity += int32(cap(chunk))
}

// Reset empties the batch and hands each of its chunks to release.
func (b *Batch) Reset(release func(chunk []byte)) {
	internals{}.Release(b, release)
	*b = Batch{}
}

// Release hands each of the batch's chunks to release. Until [Batch.Reset], Len, Size and
// MaxTimestamp keep their answers, and no method may be called that reads or adds records.
func (internals) Release(b *Batch, release func(chunk []byte)) {
	if l := b.chunks; l != nil {
		for _, chunk := range l.all {
			release(chunk)
		}
		clear(l.all)
		*l = chunkList{all: l.all[:0]}
		chunkLists.Put(l)
	} else if b.tail != nil {
		release(b.tail[:cap(b.tail)])
	}
	b.chunks, b.tail = nil, nil
}

// fullChunks returns those before the one that is being filled.
func (b *Batch) fullChunks() [][]byte {
	if b.chunks == nil {
		return nil
	}
	return b.chunks.all[:b.chunks.current]
}

// spill appends bytes that may run on into later chunks.
func (b *Batch) spill(src []byte) {
	for {
		n := min(len(src), cap(b.tail)-len(b.tail))
		b.tail = append(b.tail, src[:n]...)
		if src = src[n:]; len(src) == 0 {
			return
		}
		b.chunks.current++
		b.tail = b.chunks.all[b.chunks.current][:0]
	}
}
