package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/wire"
)

// A finding is a cause, with its evidence and what to change.
type finding struct {
	cause accumulator.Cause
	text  string
	err   error
	// proven is set where an error shows the cause. Otherwise it is inferred from
	// silence or slowness, which a pause of this process would explain as well.
	proven bool
}

// diagnose names the cause of an expiry. It follows the batch's way to the
// broker, and stops at the first thing that was missing.
func (d *Dispatcher) diagnose(e accumulator.Expiry, t *topic, p *partition) {
	life := e.Age
	var f finding
	e.Err.Address = d.control.address
	switch {
	case p == nil || p.leader == nil:
		f = d.whyNoLeader(t, e)
	case d.identity.wanted:
		f = d.whyNoIdentity()
	default:
		e.Err.Address = p.leader.address
		f = d.whyNotAcknowledged(p, e, life)
	}
	if frozen := d.pause.overlap(e.Batch.Created()); frozen >= pauseThreshold {
		late := fmt.Sprintf("A timer fired %v late, so this process was frozen or starved.", rounded(d.pause.to-d.pause.from))
		if frozen > life/2 || frozen >= life/10 && !f.proven {
			f.cause, f.text = accumulator.CausePaused, late+" Look for CPU limits, swapping, a suspended machine or a debugger; or raise "+limit(e)+" above the pause."
		} else {
			f.text += " " + late
		}
	}
	if e.Err.Stages.Linger > life/2 && !f.proven && f.cause != accumulator.CausePaused {
		f.text += " The batch spent most of its time lingering: leave more room between linger.ms and delivery.timeout.ms."
	}
	if e.Early {
		f.text += fmt.Sprintf(" Under expiry.policy legacy the limit is %s, which is %v.", limit(e), d.cfg.RequestTimeout)
	}
	if e.Batch.Partition() == accumulator.Unassigned {
		f.text += " Partition -1 means that none could be chosen."
	}
	e.Err.Cause, e.Err.Diagnosis = f.cause, f.text
	e.Err.Err = cmp.Or(f.err, e.Err.Err)
}

// limit names the setting that the batch ran into.
func limit(e accumulator.Expiry) string {
	if e.Early {
		return "request.timeout.ms"
	}
	return "delivery.timeout.ms"
}

func (d *Dispatcher) whyNoLeader(t *topic, e accumulator.Expiry) finding {
	c, index := &d.control, e.Batch.Partition()
	heard := t.answered && (t.answeredAt >= e.Batch.Created() || c.failures == 0)
	switch {
	case !heard && c.bootstrap != "" && c.answered > e.Batch.Created() && c.failures == 0 && !t.answered:
		return finding{accumulator.CauseUnknownTopic, "The cluster's metadata leaves the topic out.", nil, true}
	case !heard:
		return d.whyNoControl("metadata")
	case errors.Is(t.err, kerr.UnknownTopicOrPartition):
		return finding{accumulator.CauseUnknownTopic, d.unknownTopicAdvice(t), t.err, true}
	case t.err == nil && int(index) >= t.count:
		return finding{accumulator.CauseUnknownTopic, fmt.Sprintf(
			"The topic has %d partition(s), so partition %d does not exist. Pin another, or add partitions.", t.count, index),
			kerr.UnknownTopicOrPartition, true}
	case t.err != nil && !errors.Is(t.err, kerr.LeaderNotAvailable):
		return finding{accumulator.CauseBrokerError, "The topic's metadata comes with an error. " + adviceFor(t.err), t.err, true}
	default:
		return finding{accumulator.CauseNoLeader,
			"The cluster names no leader for the partition. Bring one of its replicas back, or raise " + limit(e) + " to outlast the election.",
			kerr.LeaderNotAvailable, true}
	}
}

func (d *Dispatcher) unknownTopicAdvice(t *topic) string {
	advice := fmt.Sprintf("The cluster has no topic %q. Create it, or check the name and the cluster", t.name)
	if !d.cfg.AutoCreateTopics {
		advice += "; allow.auto.create.topics is off"
	}
	return advice + "."
}

func (d *Dispatcher) whyNoIdentity() finding {
	if err := d.identity.lastErr; err != nil && d.control.failures == 0 {
		return finding{accumulator.CauseBrokerError, "The cluster has given no producer ID. Check its controllers.", err, true}
	}
	return d.whyNoControl("a producer ID")
}

func (d *Dispatcher) whyNoControl(missing string) finding {
	c := &d.control
	if c.talksNonsense() {
		return c.whyNonsense(accumulator.CauseUnreachable, c.address)
	}
	if c.silent() {
		return finding{accumulator.CauseNoResponse, fmt.Sprintf(
			"%s accepted a connection, but has not given %s. Check that it is a healthy Kafka broker.", c.address, missing),
			c.lastFault.err, c.lastFault.err != nil}
	}
	const shown = 3
	addresses := strings.Join(d.cfg.Brokers[:min(len(d.cfg.Brokers), shown)], ", ")
	if len(d.cfg.Brokers) > shown {
		addresses += ", ..."
	}
	return finding{accumulator.CauseUnreachable, fmt.Sprintf(
		"No broker could be reached for %s (bootstrap.servers: %s). Check the addresses, and that the brokers are up.", missing, addresses),
		c.lastFault.err, c.lastFault.err != nil}
}

func (b *broker) talksNonsense() bool { return errors.Is(b.lastFault.err, wire.ErrBadResponse) }

func (b *broker) whyNonsense(cause accumulator.Cause, name string) finding {
	return finding{cause, name + " answers, but not as a Kafka broker does. Check the port, and any proxy in between.", b.lastFault.err, true}
}

// silent reports whether something accepts b's connections, and then says nothing.
func (b *broker) silent() bool {
	if f := &b.lastFault; f.err != nil && !b.usable() {
		return f.timedOut && f.state != dialing
	}
	return b.conn != nil && b.conn.state != dialing
}

// unreachable reports whether b's connections fail before they are ready.
func (b *broker) unreachable() bool {
	if b.usable() || b.silent() {
		return false
	}
	return b.lastFault.err == nil || b.lastFault.state != ready
}

func (d *Dispatcher) whyNotAcknowledged(p *partition, e accumulator.Expiry, life time.Duration) finding {
	b := p.leader
	name := fmt.Sprintf("Broker %d at %s", b.id, b.address)
	var refusal *kerr.Error
	// A slow broker is not silent, however long its answers take.
	answering := b.answers > 0 && b.failures == 0 && d.now-b.lastAnswer <= max(life/2, 2*b.responseTime())
	switch {
	case b.talksNonsense() && b.lastFault.state == ready:
		return b.whyNonsense(accumulator.CauseNoResponse, name)
	case b.talksNonsense():
		return b.whyNonsense(accumulator.CauseUnreachable, name)
	case b.unreachable():
		return d.whyUnreachable(b, name, e)
	case b.throttle.total > 0 && d.now-b.throttle.until < life/2 && b.throttle.total >= life/4:
		return finding{accumulator.CauseThrottled, fmt.Sprintf(
			"%s has imposed %v of pauses under a quota in the last %v: %s Raise this client's producer_byte_rate, compress, or send less.",
			name, rounded(b.throttle.total-max(b.throttle.until-d.now, 0)), rounded(d.now-b.throttle.since), rates(e, life)), nil, true}
	case errors.As(p.lastErr, &refusal) && (answering || p.inFlight == 0 && b.failures == 0):
		return finding{accumulator.CauseBrokerError, fmt.Sprintf("%s keeps answering %s. %s", name, refusal.Message, adviceFor(refusal)), p.lastErr, true}
	}
	if f, ok := d.aftermath(p, name, e, life); ok {
		return f
	}
	if e.Shed || answering && (e.Acked > 0 || e.Batch.Attempts() == 0 || b.lastAnswer > e.Batch.Created()) {
		return d.backlog(b, name, e, life)
	}
	return d.whySilent(b, name)
}

func (d *Dispatcher) whyUnreachable(b *broker, name string, e accumulator.Expiry) finding {
	text := name + " cannot be reached. Check that it is up, and the network in between; or raise " + limit(e) + " to outlast the outage."
	if !b.reached && b.address != d.control.bootstrap {
		text = fmt.Sprintf("%s has never been reached, though the bootstrap address %s worked. "+
			"Check the broker's advertised.listeners; a longer timeout would only delay this error.", name, d.control.bootstrap)
	}
	return finding{accumulator.CauseUnreachable, text, b.lastFault.err, b.lastFault.err != nil}
}

func (d *Dispatcher) whySilent(b *broker, name string) finding {
	text := name + " has not answered"
	if b.owesSince != Never {
		text += fmt.Sprintf(" for %v", rounded(d.now-b.owesSince))
	}
	idle := b.lastFault.idleBefore
	if b.usable() {
		idle = max(idle, b.conn.idleBefore)
	}
	// Shorter than any load balancer's limit that is met in practice.
	const suspiciouslyIdle = 30 * time.Second
	switch {
	case idle >= suspiciouslyIdle:
		text += fmt.Sprintf(". The connection had been idle for %v, so a load balancer or firewall may have dropped it: "+
			"set connections.max.idle.ms below their limit.", rounded(idle))
	case d.cfg.RequestTimeout >= d.timeout:
		text += ". Check its health and the network. With request.timeout.ms below delivery.timeout.ms, a new connection would be tried in time."
	default:
		text += ". Check its health and the network."
	}
	return finding{accumulator.CauseNoResponse, text, b.lastFault.err, b.lastFault.err != nil}
}

func (d *Dispatcher) backlog(b *broker, name string, e accumulator.Expiry, life time.Duration) finding {
	text := name + " is answering, but too slowly: " + rates(e, life)
	if e.Arrived < e.Acked {
		text = name + " is answering, but has not worked off an earlier burst. In this batch's life " + rates(e, life)
	}
	if e.Shed {
		text += fmt.Sprintf(" The batch was held back, as responses take %v.", rounded(b.responseTime()))
	}
	const hotShare = 0.75
	if e.Share >= hotShare && d.topic(e.Batch.Topic()).count > 1 {
		text += fmt.Sprintf(" It is a hot partition, with %.0f%% of all buffered bytes: spread the keys, send less, raise batch.size or compress", 100*e.Share)
	} else {
		text += " Send less, raise batch.size, compress or add brokers"
	}
	return finding{cause: accumulator.CauseBacklog, text: text + "; or lower buffer.memory, so that callers wait instead."}
}

func rates(e accumulator.Expiry, life time.Duration) string {
	return fmt.Sprintf("the partition took in %.0f records/s, and %.0f records/s were acknowledged.",
		float64(e.Arrived)/life.Seconds(), float64(e.Acked)/life.Seconds())
}

// rejection describes a failure that is no expiry.
func (d *Dispatcher) rejection(p *partition, a *answer) accumulator.DeliveryError {
	failure := accumulator.DeliveryError{
		Cause: accumulator.CauseRejected, MaybeWritten: !a.unwritten, Err: a.err, Address: p.sentTo.address, Diagnosis: adviceFor(a.err),
	}
	if a.verdict == retriable {
		failure.Diagnosis = fmt.Sprintf("The retries are used up (retries is %d).", d.cfg.Retries)
	}
	return failure
}

func adviceFor(err error) string {
	var code *kerr.Error
	errors.As(err, &code)
	switch code {
	case kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend:
		return "The partition has too few in-sync replicas: bring the missing ones back, or lower the topic's min.insync.replicas."
	case kerr.NotLeaderForPartition, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.FencedLeaderEpoch:
		return "Metadata still names it as the leader: check the cluster's controllers."
	case kerr.RequestTimedOut:
		return "Its replicas are slow to follow: check them, or raise request.timeout.ms."
	case kerr.MessageTooLarge, kerr.RecordListTooLarge:
		return "Raise the topic's limit, or lower max.request.size to match it."
	case kerr.TopicAuthorizationFailed:
		return "Allow this client to describe and write to the topic."
	case kerr.InvalidRecord, kerr.InvalidTimestamp:
		return "Check the records against the topic's settings: a compacted topic needs keys, and timestamps may be limited."
	case kerr.OutOfOrderSequenceNumber, kerr.UnknownProducerID, kerr.InvalidProducerEpoch:
		return "The broker refused the batch's sequence, and sending it under another could have doubled or reordered it."
	case kerr.UnsupportedCompressionType:
		return "Choose another compression.type."
	default:
		return "The broker's log may say more."
	}
}

func rounded(d time.Duration) time.Duration {
	if d < time.Millisecond {
		return d.Round(time.Microsecond)
	}
	return d.Round(time.Millisecond)
}
