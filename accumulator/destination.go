package accumulator

import (
	"slices"

	"github.com/weir/weir/internal/list"
)

// A destination is a broker, as far as the accumulator knows one.
type destination struct {
	id        int32
	broker    int32 // its name in errors and events: id, unless it is a branch
	path      Path
	ready     list.List[Queue] // queues whose head may leave, in turn
	lingering list.List[Queue] // queues whose head may ride along
	node      list.Node[destination]
	held      int
	waiters   list.List[Waiter]
	awaited   int // the memory that they need
}

// NoDestination is the destination of a partition whose leader is not known.
const NoDestination int32 = -1

func (a *Accumulator) destination(id int32) *destination {
	d := a.destinations[id]
	if d == nil {
		d = &destination{id: id, broker: id}
		a.destinations[id] = d
		a.inOrder = append(a.inOrder, d)
	}
	return d
}

// Branch returns a new destination, for a second way to the same broker. Errors
// and events name the original. Its number is negative.
func (a *Accumulator) Branch(destination int32) int32 {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.branches++
	d := a.destination(NoDestination - a.branches)
	d.broker = destination
	return d.id
}

// ForgetDestination drops what is known of a destination, to which no queue may
// be routed any more. Naming it again starts it afresh.
func (a *Accumulator) ForgetDestination(destination int32) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if d := a.destinations[destination]; d != nil && d != &a.unrouted && d.held == 0 && d.waiters.Empty() {
		delete(a.destinations, destination)
		i := slices.Index(a.inOrder, d)
		a.inOrder = slices.Delete(a.inOrder, i, i+1)
	}
}
