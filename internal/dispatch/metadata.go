package dispatch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/accumulator"
)

// refresh marks a topic's metadata as needed.
func (d *Dispatcher) refresh(t *topic) {
	if !t.wanted.Linked() {
		d.control.wanted.PushBack(&t.wanted, t)
	}
}

func (d *Dispatcher) refreshAll() {
	for t := d.topicList.Front(); t != nil; t = t.node.Next() {
		d.refresh(t)
	}
}

func (d *Dispatcher) askForMetadata() {
	const lowestVersion, highestVersion = 1, 13
	c := &d.control
	message := kmsg.NewPtrMetadataRequest()
	message.Version = c.conn.version(kmsg.Metadata, lowestVersion, highestVersion)
	if message.Version < 0 {
		d.hangUp(&c.broker, fmt.Errorf("%s has no usable Metadata request, so it may be a controller's port: %w", c.address, kerr.UnsupportedVersion))
		return
	}
	message.AllowAutoTopicCreation = d.cfg.AutoCreateTopics
	for t := c.wanted.Front(); t != nil; t = c.wanted.Front() {
		c.wanted.Remove(&t.wanted)
		message.Topics = append(message.Topics, kmsg.MetadataRequestTopic{Topic: &t.name})
	}
	c.newTopic = false
	r := d.newRequest()
	r.Message = message
	d.send(&c.broker, r)
}

func (d *Dispatcher) askAgain(asked *kmsg.MetadataRequest) {
	for i := range asked.Topics {
		if t := d.topics[*asked.Topics[i].Topic]; t != nil {
			d.refresh(t)
		}
	}
}

// toleratedStaleAnswers is how often in a row a broker may have no news before another is asked.
const toleratedStaleAnswers = 3

// learn applies a Metadata response.
func (d *Dispatcher) learn(r *Request, resp *kmsg.MetadataResponse) error {
	if err := checkMetadata(resp); err != nil {
		return err
	}
	d.noteMetadata()
	c := &d.control
	asked := r.Message.(*kmsg.MetadataRequest)
	if resp.ErrorCode != 0 || len(resp.Brokers) == 0 {
		// A broker that is starting, or one that sends clients back to the
		// bootstrap addresses (KIP-1102).
		d.askAgain(asked)
		c.fruitless++
		c.askAt = d.now + d.retryBackoff(c.fruitless)
		if resp.ErrorCode == kerr.RebootstrapRequired.Code {
			d.unlistBrokers()
			d.hangUp(&c.broker, nil)
		}
		d.askElsewhere()
		return nil
	}
	if c.learnedAt = d.now; c.bootstrap == "" {
		c.bootstrap = c.address
	}
	d.unlistBrokers()
	for i := range resp.Brokers {
		d.locate(resp.Brokers[i].NodeID, advertised(resp.Brokers[i].Host, resp.Brokers[i].Port))
	}
	changed := false
	for i := range resp.Topics {
		if name := resp.Topics[i].Topic; name != nil && d.topics[*name] != nil {
			changed = d.learnTopic(d.topics[*name], &resp.Topics[i]) || changed
		}
	}
	d.forgetBrokers()
	if c.fruitless++; changed {
		c.fruitless = 0
	}
	c.askAt = d.now + d.retryBackoff(c.fruitless)
	if c.renewAt == Never && len(d.topics) > 0 {
		c.renewAt = max(d.now+d.cfg.MetadataMaxAge, c.askAt)
	}
	for i := range asked.Topics {
		if t := d.topics[*asked.Topics[i].Topic]; t != nil {
			d.tendStranded(t)
		}
	}
	if c.fruitless > 0 && c.fruitless%toleratedStaleAnswers == 0 {
		d.askElsewhere()
	}
	return nil
}

const maxHostLength = 255

// checkMetadata rejects what would otherwise size or index something.
func checkMetadata(resp *kmsg.MetadataResponse) error {
	for i := range resp.Brokers {
		if id := resp.Brokers[i].NodeID; id < 0 {
			return fmt.Errorf("it lists a broker with ID %d", id)
		}
		if n := len(resp.Brokers[i].Host); n > maxHostLength {
			return fmt.Errorf("it lists a broker whose host name has %d bytes", n)
		}
	}
	for i := range resp.Topics {
		partitions := resp.Topics[i].Partitions
		for j := range partitions {
			if index := partitions[j].Partition; index < 0 || int(index) >= len(partitions) {
				return fmt.Errorf("it lists partition %d in a topic of %d", index, len(partitions))
			}
		}
	}
	return nil
}

func (d *Dispatcher) unlistBrokers() {
	for _, b := range d.brokerList {
		b.listed = false
	}
}

// forgetBrokers drops those that have left the cluster.
func (d *Dispatcher) forgetBrokers() {
	for _, b := range d.brokerList {
		if !b.listed {
			d.narrow(b)
		}
	}
	d.brokerList = slices.DeleteFunc(d.brokerList, func(b *broker) bool {
		gone := !b.listed && !b.isExtraLane() && b.leads == 0 && b.conn == nil
		if gone {
			delete(d.brokers, b.destination)
			d.brokerTimers.Cancel(&b.timer)
			d.acc.ForgetDestination(b.destination)
		}
		return gone
	})
}

// locate notes a broker's address.
func (d *Dispatcher) locate(id int32, address string) {
	b := d.brokers[id]
	if b == nil {
		b = &broker{id: id, destination: id, owesSince: Never}
		d.enlist(b)
	}
	b.listed = true
	if b.address != address {
		b.address, b.reached, b.failures, b.retryAt, b.lastFault = address, false, 0, 0, fault{}
		d.narrow(b)
		d.hangUp(b, nil)
	}
}

func (d *Dispatcher) enlist(b *broker) {
	d.brokers[b.destination] = b
	d.brokerList = append(d.brokerList, b)
	d.describePath(b) // so that the others leave it a share of the memory
}

// broker returns nil for an ID that the cluster has not listed.
func (d *Dispatcher) broker(id int32) *broker {
	if id < 0 {
		return nil // it is not the destination of a lane
	}
	return d.brokers[id]
}

// learnTopic reports whether the partitions or their leaders changed.
func (d *Dispatcher) learnTopic(t *topic, news *kmsg.MetadataResponseTopic) (changed bool) {
	d.remember(&t.history, d.topicSpell(t))
	earlier := t.err
	t.answered, t.answeredAt, t.err = true, d.now, nil
	if news.ErrorCode != 0 || len(news.Partitions) == 0 {
		t.err = kerr.LeaderNotAvailable
		if news.ErrorCode != 0 {
			t.err = brokerError(news.ErrorCode, nil)
		}
		if !errors.Is(t.err, earlier) {
			d.report(Trouble{What: "A topic has no metadata", Address: d.control.address, Topic: t.name, Err: t.err})
		}
		if errors.Is(t.err, kerr.UnknownTopicOrPartition) {
			// It is gone, or this broker lags. Either way its records wait.
			for _, p := range t.partitions {
				changed = d.lead(p, nil) || changed
			}
		}
		return changed
	}
	t.unknownSince = Never

	// Without IDs a new topic of the old name cannot be told from a stale view,
	// so every answer is believed. With them, a stale view takes nothing back.
	count, sameTopic := len(news.Partitions), news.TopicID == t.id && t.id != noTopicID
	if sameTopic {
		count = max(count, t.count)
	} else {
		d.reset(t, news.TopicID, count)
	}
	d.grow(t, count)
	for i := range news.Partitions {
		about := &news.Partitions[i]
		p := t.partitions[about.Partition]
		if p.believes(about.LeaderEpoch) {
			changed = d.lead(p, d.broker(about.Leader)) || changed
		}
	}
	if count != t.count {
		t.count, changed = count, true
		d.publish(d.now, t, d.random.Uint64())
	}
	return changed
}

// reset forgets what was true only of an earlier topic of this name.
func (d *Dispatcher) reset(t *topic, id [16]byte, count int) {
	for index, p := range t.partitions {
		p.leaderEpoch = -1
		if index >= count {
			d.lead(p, nil)
		}
		if id != t.id {
			p.broken, p.confirmed = true, false
			d.tidy(p)
		}
	}
	t.id = id
}

// tendStranded fails the records that metadata has just left without hope, and
// keeps asking for the others.
func (d *Dispatcher) tendStranded(t *topic) {
	stranded := d.stranded(t)
	if len(stranded) == 0 {
		t.unknownSince, t.warned = Never, false
		return
	}
	if t.err == nil && !t.warned {
		t.warned = true
		d.report(Trouble{What: "A partition has no leader", Address: d.control.address, Topic: t.name, Err: t.whyStranded(stranded[0].Partition())})
	}
	failure := accumulator.DeliveryError{Err: t.err, Address: d.control.address}
	switch {
	case errors.Is(t.err, kerr.TopicAuthorizationFailed), errors.Is(t.err, kerr.InvalidTopicException):
		failure.Cause, failure.Diagnosis = accumulator.CauseRejected, adviceFor(t.err)
	case errors.Is(t.err, kerr.UnknownTopicOrPartition) && d.waitedLongEnough(t):
		failure.Cause, failure.Diagnosis = accumulator.CauseUnknownTopic, d.topicGivenUp(t)
	default:
		d.refresh(t)
		return
	}
	for _, q := range stranded {
		for _, expiry := range d.acc.FailUnsent(d.now, q, failure) {
			d.actions = append(d.actions, Action{Kind: ReportExpiry, Expiry: expiry})
		}
	}
	d.forgetSoonIfUnknown(t)
	d.refresh(t) // a batch that was sent before may be left
}

func (d *Dispatcher) waitedLongEnough(t *topic) bool {
	if d.cfg.UnknownTopicWait == 0 {
		return false
	}
	t.unknownSince = min(t.unknownSince, d.now)
	limit := t.unknownSince + d.cfg.UnknownTopicWait
	if d.now < limit {
		d.control.askAt = min(d.control.askAt, limit)
		return false
	}
	t.unknownSince = Never
	return true
}
