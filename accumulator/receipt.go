package accumulator

import (
	"math"
	"unsafe"
)

// A receipt holds what the results of a run of records need. Neighbours
// usually share a callback and a millisecond, and have equal or consecutive
// tags, so most records only add one to a count.
type receipt struct {
	done      func(Result)
	tag       uint64 // of the first record
	timestamp int64
	choice    int32
	count     uint16
	step      uint8 // from one tag to the next: 0 or 1
	direct    bool
}

// takes reports whether a record can join the run.
func (c *receipt) takes(done func(Result), tag uint64, timestamp int64, choice int32, direct bool) bool {
	gap := tag - c.tag
	return (gap == uint64(c.count)*uint64(c.step) || gap == 1 && c.count == 1) && c.timestamp == timestamp &&
		sameFunc(&c.done, &done) && c.choice == choice && c.direct == direct && c.count < math.MaxUint16
}

func (c *receipt) extend(tag uint64) {
	if c.count == 1 {
		c.step = uint8(tag - c.tag)
	}
	c.count++
}

// sameFunc reports whether f and g are one closure. A func value is a pointer
// to its closure, but the language does not let two be compared.
func sameFunc(f, g *func(Result)) bool {
	return *(*unsafe.Pointer)(unsafe.Pointer(f)) == *(*unsafe.Pointer)(unsafe.Pointer(g))
}

// runFor returns the last receipt if c, which is for one record, can join it.
func (b *Batch) runFor(c *receipt) *receipt {
	if n := len(b.receipts); n > 0 && b.receipts[n-1].takes(c.done, c.tag, c.timestamp, c.choice, c.direct) {
		return &b.receipts[n-1]
	}
	return nil
}

// hasRoomFor reports whether the receipts can take c without growing.
func (b *Batch) hasRoomFor(c *receipt) bool {
	return len(b.receipts) < cap(b.receipts) || b.runFor(c) != nil
}

func (b *Batch) addReceipt(c *receipt) {
	if run := b.runFor(c); run != nil {
		run.extend(c.tag)
		return
	}
	*b.newReceipt() = *c
	b.hasDirect = b.hasDirect || c.direct
	b.hasCallbacks = b.hasCallbacks || c.inOrder()
}

// newReceipt returns the next slot, which is zero.
func (b *Batch) newReceipt() *receipt {
	b.receipts = b.receipts[:len(b.receipts)+1]
	return &b.receipts[len(b.receipts)-1]
}
