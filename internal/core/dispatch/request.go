package dispatch

import (
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/core/protocol"
	"github.com/weir/weir/internal/core/sequence"
	"github.com/weir/weir/monitor"
	"github.com/weir/weir/wire"
)

// A Request is one request on one connection. The driver may read it, and set
// its batches' Compressed, until it reports it Answered or Written, or its
// connection Closed. After that the dispatcher uses it again.
type Request struct {
	// Message is a [*wire.ProduceRequest] or one of kmsg's.
	Message kmsg.Request
	// The driver sets WireSize when it starts to write a Produce request.
	WireSize atomic.Int64
	// HasCodec says that some of a Produce request's batches are to be compressed.
	HasCodec bool

	produce  wire.ProduceRequest
	attempts []attempt // one for each of produce.Batches
	size     int       // of those, before compression
	limit    int       // on that size, when the request was made
	records  int
	sentAt   time.Duration
	ping     *pingCall // that it is for, if any
	probe    bool      // only the fact of its answer matters
}

type attempt struct {
	partition *partition
	batch     *accumulator.Batch
}

// ExpectsResponse is false for a Produce request with acks 0.
func (r *Request) ExpectsResponse() bool {
	return len(r.attempts) == 0 || r.produce.Acks != wire.AcksNone
}

func (d *Dispatcher) newRequest() *Request {
	if r := d.idleRequests.Get(); r != nil {
		return r
	}
	return new(Request)
}

func (d *Dispatcher) recycle(r *Request) {
	clear(r.attempts)
	clear(r.produce.Batches)
	r.WireSize.Store(0)
	r.size, r.limit, r.records, r.probe, r.HasCodec = 0, 0, 0, false, false
	r.Message, r.ping, r.attempts, r.produce.Batches = nil, nil, r.attempts[:0], r.produce.Batches[:0]
	d.idleRequests.Put(r)
}

func (d *Dispatcher) send(b *connSlot, r *Request) {
	c := b.conn
	if len(c.requests) == 0 {
		c.idleBefore = d.now - c.lastActive
	}
	r.sentAt = d.now
	b.record.Asked(d.now)
	c.requests = append(c.requests, r)
	d.actions = append(d.actions, Action{Kind: Send, Conn: c, Request: r})
	d.setTimer(b)
}

// ask sends a request other than Produce.
func (d *Dispatcher) ask(b *connSlot, message kmsg.Request) {
	r := d.newRequest()
	r.Message = message
	d.send(b, r)
}

// probe sends a request that changes nothing, to see it answered.
func (d *Dispatcher) probe(b *connSlot, message kmsg.Request) {
	r := d.newRequest()
	r.Message, r.probe = message, true
	d.send(b, r)
}

func (d *Dispatcher) serveReady() {
	d.ready = d.acc.Ready(d.now, d.ready[:0])
	for _, id := range d.ready {
		if b := d.slots[id]; b != nil {
			d.serve(b)
			d.suspendIfBlocked(b)
		}
	}
}

// takesBatches reports whether b's connection has room for a Produce request. None
// goes behind a probe: a hang-up on it could discard the probe's answer, and with
// acks 0 it would be done first, out of turn, as it would behind a ping.
func (b *connSlot) takesBatches(maxInFlight int) bool {
	requests := b.conn.requests
	if len(requests) == 0 {
		return true
	}
	newest := requests[len(requests)-1]
	return len(requests) < maxInFlight && !requests[0].probe && (b.acks != wire.AcksNone || newest.ping == nil) && (newest.size == 0 || !b.bandwidth.OnTrial(newest.transfer()))
}

// serve sends b as many requests as it may have.
func (d *Dispatcher) serve(b *connSlot) {
	d.dial(b)
	d.probeSize(b)
	for (b.acks != wire.AcksAll || d.haveProducerID()) && b.usable() && b.takesBatches(d.cfg.MaxInFlight) && d.now >= b.throttledUntil {
		r := d.drain(b)
		if r == nil {
			return
		}
		if b.conn.produce < protocol.ZstdProduceVersion {
			d.refuseUnsupported(b, r)
		}
		if len(r.attempts) > 0 {
			d.sendProduce(b, r)
		} else {
			d.recycle(r)
		}
	}
}

// drain returns a request with an attempt begun for each of b's next batches, or nil if none is ready.
func (d *Dispatcher) drain(b *connSlot) *Request {
	d.draining.slot = b
	d.drained = d.internals.DrainUpTo(d.now, b.destination, d.requestLimit(b), d.drained[:0], d.beginEach)
	clear(d.drained)
	r := d.draining.request
	d.draining.request = nil
	return r
}

func (d *Dispatcher) beginAttempts(batches []*accumulator.Batch) {
	if d.draining.request == nil && len(batches) > 0 {
		d.draining.request = d.newRequest()
	}
	b, r := d.draining.slot, d.draining.request
	for _, batch := range batches {
		t := d.topic(batch.Topic())
		p := t.partition(batch.Partition())
		r.size, r.records = r.size+batch.Size(), r.records+batch.Len()
		r.attempts = append(r.attempts, attempt{p, batch})
		r.produce.Batches = append(r.produce.Batches, wire.ProduceBatch{
			Topic: t.Name, TopicID: t.ID, Partition: batch.Partition(), Codec: t.cfg.Compression, Batch: batch.Wire(), Sequence: d.begin(p, b, batch),
		})
		r.HasCodec = r.HasCodec || t.cfg.Compression != wire.None
	}
}

// refuseUnsupported fails those of r's batches that b could never take, and leaves r the others.
func (d *Dispatcher) refuseUnsupported(b *connSlot, r *Request) {
	kept := 0
	for i, a := range r.attempts {
		if err := protocol.CheckProduceVersion(b.conn.Address, b.conn.produce, r.produce.Batches[i].Codec == wire.Zstd); err != nil {
			r.size, r.records = r.size-a.batch.Size(), r.records-a.batch.Len()
			d.conclude(a.partition, a.batch, &sequence.Answer{Verdict: sequence.Final, Unwritten: true, Err: err})
			continue
		}
		r.attempts[kept], r.produce.Batches[kept] = a, r.produce.Batches[i]
		kept++
	}
	r.attempts, r.produce.Batches = slices.Delete(r.attempts, kept, len(r.attempts)), slices.Delete(r.produce.Batches, kept, len(r.attempts))
}

// inTopicOrder sorts a request's batches, and its attempts with them.
type inTopicOrder Request

func (r *inTopicOrder) Len() int { return len(r.attempts) }
func (r *inTopicOrder) Less(i, j int) bool {
	return r.produce.Batches[i].Topic < r.produce.Batches[j].Topic
}

func (r *inTopicOrder) Swap(i, j int) {
	r.attempts[i], r.attempts[j] = r.attempts[j], r.attempts[i]
	r.produce.Batches[i], r.produce.Batches[j] = r.produce.Batches[j], r.produce.Batches[i]
}

func (d *Dispatcher) sendProduce(b *connSlot, r *Request) {
	if len(d.topics) > 1 {
		sort.Sort((*inTopicOrder)(r))
	}
	version := b.conn.produce
	if slices.ContainsFunc(r.produce.Batches, func(b wire.ProduceBatch) bool { return b.TopicID == [16]byte{} }) {
		version = min(version, protocol.TopicIDProduceVersion-1)
	}
	r.limit = b.bandwidth.Limit()
	if d.txn != nil {
		version, r.produce.TransactionalID = d.txn.ProduceVersion(version), d.cfg.TransactionalID
		d.txn.Sending(d.now)
	}
	r.produce.Version, r.produce.Acks = version, b.acks
	r.produce.TimeoutMillis = protocol.Millis(d.cfg.RequestTimeout)
	r.Message = &r.produce
	d.count(b, func(t *monitor.Traffic) { t.Requests, t.InFlight = t.Requests+1, t.InFlight+1 })
	d.send(b, r)
	d.describePath(b)
}
