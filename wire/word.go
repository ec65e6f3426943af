package wire

import (
	"encoding/binary"
	"unsafe"
)

const wordSize = 8

// A word holds up to wordSize bytes, the first one lowest.
type word struct {
	bytes uint64
	size  int
}

// varint encodes n, which must be under 1<<21.
func varint(n uint64) word {
	switch {
	case n < 1<<7:
		return word{n, 1}
	case n < 1<<14:
		return word{n + n&^0x7f | 0x80, 2}
	default:
		return word{n + n&^0x7f + n&^0x3fff<<1 | 0x8080, 3}
	}
}

func (w word) then(next word) word {
	return word{w.bytes | next.bytes<<(8*w.size&63), w.size + next.size}
}

// put stores all wordSize bytes, and returns the address after those that count.
func (w word) put(at unsafe.Pointer) unsafe.Pointer {
	binary.LittleEndian.PutUint64((*[wordSize]byte)(at)[:], w.bytes)
	return unsafe.Add(at, w.size)
}
