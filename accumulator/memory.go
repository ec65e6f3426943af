package accumulator

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/list"
)

// budget counts all the memory that batches hold: their chunks, their receipts
// and themselves. It gates new records only. Repacking never waits, and may
// overdraw.
type budget struct {
	held    int
	waiting int               // Waiters in all destinations' lines
	tickets uint64            // Waiters that have ever joined one
	roaming list.List[Waiter] // those of them that could go to another destination
	pools   pools
}

const (
	minChunk    = 256
	maxChunk    = 64 << 10
	minReceipts = 4

	batchCost   = int(unsafe.Sizeof(Batch{}))
	receiptCost = int(unsafe.Sizeof(receipt{})) + closureCost
	topicCost   = 1 << 10 // about what tracking a topic takes, here and in a sender
	closureCost = 16      // the least that a callback made for one record keeps alive

	// shareFactor caps a destination at this many times the free memory. One
	// that stalls thus stops at 4/5 of the buffer, and the others keep flowing.
	shareFactor = 4
)

// BufferedBytes returns the part of Config.BufferMemory that is in use.
func (a *Accumulator) BufferedBytes() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.held
}

// A need is the memory that a batch must take before it can hold one more record.
type need struct {
	batch      bool
	fullChunks int // of maxChunk bytes
	lastChunk  int // its size, or 0
	receipts   int // the number to add room for
	reserve    int // bytes that are counted now, and needed later
}

func (n need) total() int {
	total := n.fullChunks*maxChunk + n.lastChunk + n.receipts*receiptCost + n.reserve
	if n.batch {
		total += batchCost
	}
	return total
}

// plan works out what b, or a new batch if b is nil, needs for a record of this size.
func (a *Accumulator) plan(q *Queue, b *Batch, size int, c *receipt) need {
	n := need{batch: b == nil}
	if q.partition == Unassigned {
		// Scattered over partitions, it may need a receipt of its own, in a slice that doubles.
		n.reserve = 2 * receiptCost
	}
	if q.isNewcomer() {
		n.reserve += topicCost
	}
	// A batch starts at about the size of the last, and doubles from there.
	// When memory is short, it takes little more than the record needs.
	missing, wish, spare := size, q.lastSize, max(a.cfg.BufferMemory-a.held, 0)/16
	if b != nil {
		missing = size - b.records.Room()
		wish = min(b.Size(), 2*(int(b.limit)-b.Size()))
		if !b.hasRoomFor(c) {
			n.receipts = cap(b.receipts)
		}
	} else if expected := min(q.lastReceipts, spare/receiptCost); expected > minReceipts {
		n.receipts = powerOfTwo(expected) - minReceipts
	}
	if missing <= 0 {
		return n
	}
	n.fullChunks = missing / maxChunk
	if rest := missing % maxChunk; rest > 0 {
		wish = min(wish, maxChunk, spare)
		n.lastChunk = powerOfTwo(max(rest, wish*3/4, minChunk))
	}
	return n
}

// powerOfTwo rounds n up.
func powerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }

// provide gives b what plan found it to need.
func (a *Accumulator) provide(b *Batch, n need) {
	for range n.fullChunks {
		b.records.Grow(a.pools.chunks.get(maxChunk))
	}
	if n.lastChunk > 0 {
		b.records.Grow(a.pools.chunks.get(n.lastChunk))
	}
	if n.receipts > 0 {
		old := b.receipts
		b.receipts = append(a.pools.receipts.get(cap(old)+n.receipts), old...)
		a.pools.putReceipts(old)
	}
	n.batch = false // newBatch charged it
	a.charge(b, n.total())
}

func (a *Accumulator) charge(b *Batch, bytes int) {
	b.held += bytes
	b.queue.held += bytes
	b.queue.dest.held += bytes
	a.held += bytes
}

// freeIfDone frees b once neither a sender nor a callback can read it.
func (a *Accumulator) freeIfDone(b *Batch) {
	if b.stage != finished || b.outcome != reported || b.held == 0 {
		return
	}
	t := b.queue.topic
	t.batches, t.lastUsed = t.batches-1, a.now
	a.charge(b, -b.held)
	a.pools.recycle(b)
	a.serveWaiters()
}

// A Waiter holds a caller's place in the line for memory. Each destination has
// its own line, served in order. See AppendOptions.Waiter.
type Waiter struct {
	// Wake says that it is time to append again. It runs under the
	// accumulator's lock: it must be quick and must not call back.
	Wake func()

	dest    *destination // nil while in no line
	ticket  uint64
	need    int
	node    list.Node[Waiter]
	roaming list.Node[Waiter] // in budget.roaming
}

// EndWait takes w out of its line. Call it when its record has been accepted or given up.
func (a *Accumulator) EndWait(w *Waiter) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.dismiss(w)
}

func (a *Accumulator) dismiss(w *Waiter) {
	if d := w.dest; d != nil {
		d.waiters.Remove(&w.node)
		a.roaming.Remove(&w.roaming)
		d.awaited -= w.need
		w.dest, w.need = nil, 0
		a.waiting--
		a.serveWaiters()
	}
}

// isNewcomer reports whether the queue's topic is empty, and may have no metadata yet.
func (q *Queue) isNewcomer() bool { return q.topic.batches == 0 && q.dest.id == NoDestination }

// admit decides whether a record for q may take this much memory. If not, it
// lines w up and starts the batches moving that are in the way.
func (a *Accumulator) admit(q *Queue, need int, opts AppendOptions) bool {
	d, w := q.dest, opts.Waiter
	// Only an accepted record gets its topic looked up. So a topic that is stuck
	// without a leader must not keep out the first record of another.
	if free := a.cfg.BufferMemory - a.held; q.isNewcomer() && need <= free && d.held/(2*shareFactor) < free {
		return true
	}
	if w != nil && w.dest != d {
		a.dismiss(w)
	}
	// Passing the line delays nobody if there is enough for it too. Otherwise a
	// line that has once formed lasts, and costs a goroutine switch per chunk.
	ahead := 0
	if first := d.waiters.Front(); first != nil && first != w {
		ahead = d.awaited
	}
	if need == 0 || a.affords(d, need+ahead) && (ahead == 0 || need+ahead <= a.cfg.BufferMemory) {
		return true
	}
	if w != nil {
		d.awaited += need - w.need
		w.need = need
		if w.dest == nil {
			a.tickets++
			w.dest, w.ticket = d, a.tickets
			d.waiters.PushBack(&w.node, w)
			a.waiting++
		}
		if opts.AnyQueue && !w.roaming.Linked() {
			a.roaming.PushBack(&w.roaming, w)
		}
	}
	a.relieve(d, need)
	return false
}

func (a *Accumulator) affords(d *destination, need int) bool {
	// An empty buffer takes any valid record, though the overhead may overdraw.
	room := a.held == 0 || need <= a.cfg.BufferMemory-a.held && a.withinShare(d)
	return room && (a.waiting == 0 || !a.mustYield(d, need))
}

// mustYield keeps the destination that holds the most from taking back all that
// it frees, while an older waiter in another line needs more than is left. Only
// that one yields, or a waiter could hold up destinations that are not in its way.
func (a *Accumulator) mustYield(d *destination, need int) bool {
	own, starving := d.waiters.Front(), false
	for _, other := range a.inOrder {
		if other.held > d.held {
			return false
		}
		w := other.waiters.Front()
		starving = starving || w != nil && (own == nil || w.ticket < own.ticket) &&
			need+w.need > a.cfg.BufferMemory-a.held && a.withinShare(other)
	}
	return starving
}

func (a *Accumulator) withinShare(d *destination) bool {
	// Records without a leader must leave room even before any leader is known.
	alone := d != &a.unrouted && len(a.inOrder) <= 2
	return alone || d.held/shareFactor < a.cfg.BufferMemory-a.held
}

// relieve ends the linger of the batches that keep d from taking memory: its
// own, and everybody's if the buffer as a whole is too full.
func (a *Accumulator) relieve(d *destination, need int) {
	a.releaseLingering(d)
	if need > a.cfg.BufferMemory-a.held {
		for _, other := range a.inOrder {
			a.releaseLingering(other)
		}
	}
}

func (a *Accumulator) releaseLingering(d *destination) {
	for q := d.lingering.Front(); q != nil; q = d.lingering.Front() {
		if b := q.waiting.Front(); b != nil {
			a.release(b, ReasonMemory)
		}
		a.scheduleHeld(q)
	}
}

func (a *Accumulator) serveWaiters() {
	if a.waiting == 0 {
		return
	}
	for _, d := range a.inOrder {
		a.serve(d)
	}
	a.serveRoaming()
}

// serveRoaming wakes, in turn, the waiters that are stuck with a destination over
// its share while another has room.
func (a *Accumulator) serveRoaming() {
	w := a.roaming.Front()
	if w == nil {
		return
	}
	a.roaming.Remove(&w.roaming)
	a.roaming.PushBack(&w.roaming, w)
	hasRoom := func(d *destination) bool { return d != &a.unrouted && !d.path.Down && a.withinShare(d) }
	if !a.withinShare(w.dest) && slices.ContainsFunc(a.inOrder, hasRoom) {
		w.Wake()
	}
}

func (a *Accumulator) serve(d *destination) {
	switch w := d.waiters.Front(); {
	case w == nil:
	case a.affords(d, w.need):
		w.Wake()
	default:
		a.relieve(d, w.need)
	}
}

func (d *destination) wakeAll() {
	for w := d.waiters.Front(); w != nil; w = w.node.Next() {
		w.Wake()
	}
}
