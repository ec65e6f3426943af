package dispatch

import "github.com/weir/weir/accumulator"

// cutter returns where to split a batch that was refused for its size or for
// some of its records, or nil if no piece of it could do better.
func cutter(batch *accumulator.Batch, a *answer) func(index, size int) bool {
	if batch.Len() == 1 {
		return nil
	}
	if a.verdict == tooLarge {
		// Halving by bytes isolates a large record at once, and always makes progress.
		half := batch.Size() / 2
		return func(_, size int) bool { return size > half }
	}
	guilty := a.guilty(batch.Len())
	if len(guilty) == 0 || len(guilty) == batch.Len() {
		return nil
	}
	return func(index, _ int) bool {
		_, this := guilty[index]
		_, previous := guilty[index-1]
		return this != previous
	}
}

// guilty returns what the broker says of each record that it names.
func (a *answer) guilty(records int) map[int]*string {
	guilty := make(map[int]*string, len(a.culprits))
	for i := range a.culprits {
		if c := &a.culprits[i]; 0 <= c.RelativeOffset && int(c.RelativeOffset) < records {
			guilty[int(c.RelativeOffset)] = c.ErrorMessage
		}
	}
	return guilty
}

// split replaces an unwritten batch with pieces. Those that hold the culprits
// fail, and the others go back to the queue.
func (d *Dispatcher) split(p *partition, batch *accumulator.Batch, a *answer, cut func(index, size int) bool) {
	if a.verdict == tooLarge {
		p.queue.LimitBatchSize(batch.Size() / 2)
	}
	guilty, index := a.guilty(batch.Len()), 0
	for _, piece := range d.acc.Split(d.now, batch, cut) {
		message, isGuilty := guilty[index]
		index += piece.Len()
		if isGuilty {
			d.acc.Fail(d.now, piece, d.rejection(p, &answer{verdict: final, unwritten: true, err: brokerError(a.code, message)}))
		} else {
			d.acc.Retry(d.now, piece, accumulator.Attempt{Unwritten: true}, 0)
		}
	}
}
