package accumulator

import "time"

// markReady ends a batch's linger. It goes on taking records until it is drained,
// so batches grow by themselves when the broker is slow, and one that fills up
// meanwhile leaves for its size.
func (a *Accumulator) markReady(b *Batch, reason Reason) {
	switch {
	case b.reason == 0:
		b.reason, b.due = reason, min(b.due, a.now)
		a.observe(EventReady, b)
	case reason == ReasonSize:
		b.reason = reason
	}
}

// decideLinger sets when b's linger ends, by its topic's Strategy or linger.ms, or
// marks b ready if that is now.
func (a *Accumulator) decideLinger(b *Batch, records, size int) {
	a.decideLingerAfterQuiet(b, records, size, 0)
}

// decideLingerAfterQuiet is decideLinger with a value for [BatchInfo.Quiet].
func (a *Accumulator) decideLingerAfterQuiet(b *Batch, records, size int, quiet time.Duration) {
	age, class := a.now-b.created, b.queue.topic.class
	wait := class.linger - age
	if class.strategy != nil {
		info := BatchInfo{Topic: b.Topic(), Partition: b.Partition(), Records: records, Size: size, Age: age, Quiet: quiet, TimeLeft: a.deadline(b) - a.now}
		_ = a.guard("the Strategy", func() { wait = class.strategy.Wait(info, b.queue.dest.pathAt(a.now)) }) // after a panic, Config.Linger applies
		if wait > 0 && b.due <= a.now {
			wait = max(wait, age/1024) // a strategy that keeps asking for tiny waits would otherwise spin
		}
		wait = min(wait, a.longestLinger(class)-age)
	}
	if wait > 0 {
		b.due = a.now + wait
	} else {
		a.markReady(b, ReasonLinger)
	}
}

// longestLinger leaves a batch half of its time for being sent.
func (a *Accumulator) longestLinger(c *class) time.Duration {
	longest := max(c.linger, c.timeout/2)
	if a.cfg.ExpiryPolicy == PolicyLegacy {
		return min(longest, c.linger+a.cfg.RequestTimeout/2)
	}
	return longest
}

// reviewLinger is decideLinger for a batch that others may be appending to. The
// caller must not hold the queue's lock.
func (a *Accumulator) reviewLinger(b *Batch) {
	var (
		records, size int
		quiet         time.Duration
	)
	if b.queue.topic.class.strategy != nil {
		b.queue.mu.Lock()
		records, size, quiet = b.Len(), b.Size(), min(max(a.now-b.lastAppend, 0), a.now-b.created)
		b.queue.mu.Unlock()
	}
	a.decideLingerAfterQuiet(b, records, size, quiet)
	a.limitLinger(b)
}

// SetPath tells the accumulator, and its [Strategy], how a destination is doing.
func (a *Accumulator) SetPath(now time.Duration, destination int32, path Path) {
	a.lock(now)
	defer a.unlock()
	d := a.destination(destination)
	d.path, d.pathSet = path, a.now
	for q := d.advised.Front(); q != nil; q = d.advised.Front() {
		b := q.head
		a.reviewLinger(b)
		a.scheduleWithoutStrategy(q)
		if b.reason == 0 {
			return
		}
	}
}

// endLingers ends the linger of the batches that keep a record for q from taking memory: its
// topic's or its broker's, and everybody's if the buffer as a whole is too full.
func (a *Accumulator) endLingers(q *Queue, by obstacle, need int) {
	switch {
	case need > a.free():
		for _, d := range a.destinationList {
			a.markLingeringReady(d, nil)
		}
	case by&(byTopicShare|byQueueShare) != 0, by&byBrokerShare != 0 && q.dest.dominant.topic == q.topic && len(a.topics) > 1:
		for i := 0; i < len(a.destinationList) && q.topic.lingering > 0; i++ {
			a.markLingeringReady(a.destinationList[i], q.topic)
		}
	default:
		a.markLingeringReady(q.dest, nil)
		for _, sibling := range q.dest.siblings {
			a.markLingeringReady(sibling, nil)
		}
	}
}

// markLingeringReady is for the batches of one topic, or of all if t is nil.
func (a *Accumulator) markLingeringReady(d *destination, t *topic) {
	for _, next := range [...]*Queue{d.lingering.Front(), d.advised.Front()} {
		for q := next; q != nil; q = next {
			if next = q.node.Next(); t != nil && q.topic != t {
				continue
			}
			if q.head != nil {
				a.markReady(q.head, ReasonMemory)
			}
			a.scheduleWithoutStrategy(q)
		}
	}
}
