package testcluster

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/fault"
	"github.com/weir/weir/internal/sim/faultrule"
	"github.com/weir/weir/internal/testcluster/decode"
)

// A Batch is one record batch as a broker got it.
type Batch struct {
	decode.Batch
	Topic     string // empty if the request gave an ID that no topic ever had
	Partition int32

	in      *topic
	topicID [16]byte
	encoded []byte
	invalid bool
}

// A Fate is what a broker did with a batch.
type Fate struct {
	Appended bool  // by this request
	Repeated bool  // it was in the log already, and was known by its sequence
	Code     int16 // the error in the response
}

// inspect decodes the batches of a request, and notes what is wrong with them. It fails if their records do not fit in memory.
func (s *session) inspect(req *kmsg.ProduceRequest, body []byte) ([]Batch, error) {
	c := s.cluster
	if c.cfg.Service == nil && !bytes.Equal(req.AppendTo(nil), body) {
		s.violate(fmt.Errorf("a Produce v%d request is not encoded as its content would be", req.Version))
	}
	type place struct {
		name      string
		id        [16]byte
		partition int32
	}
	var batches []Batch
	seen := map[place]bool{}
	for _, t := range req.Topics {
		in := c.resolve(req.Version, t)
		for _, p := range t.Partitions {
			content, err := c.decoder.Decode(p.Records, req.Version)
			if err := s.take(content.Memory); err != nil {
				return nil, err
			}
			b := Batch{Batch: content, Topic: t.Topic, Partition: p.Partition, in: in, topicID: t.TopicID, encoded: p.Records}
			if in != nil {
				b.Topic = in.name
			}
			here := place{t.Topic, t.TopicID, p.Partition}
			if seen[here] {
				err = errors.New("it is the second for its partition in one request")
			}
			seen[here] = true
			if err != nil {
				b.invalid = true
				s.violate(fmt.Errorf("a batch for %q, partition %d, is invalid: %w", b.Topic, b.Partition, err))
			}
			batches = append(batches, b)
		}
	}
	return batches, nil
}

// firstWithTopicIDs is the first Produce version that names no topics.
const firstWithTopicIDs = 13

func (c *Cluster) resolve(version int16, t kmsg.ProduceRequestTopic) *topic {
	c.mu.Lock()
	defer c.mu.Unlock()
	if version >= firstWithTopicIDs {
		return c.topicsByID[t.TopicID]
	}
	return c.topics[t.Topic]
}

// produce returns no response under acks 0, and then an error where Kafka would
// close the connection. It fills in the fate of each batch.
func (s *session) produce(r Request, req *kmsg.ProduceRequest, fates []Fate, refuse func(Batch) *kerr.Error) (kmsg.Response, time.Duration, error) {
	resp := req.ResponseKind().(*kmsg.ProduceResponse)
	var failure error
	for i, b := range r.Batches {
		if refuse != nil {
			if err := refuse(b); err != nil {
				fates[i].Code = err.Code
			}
		}
		outcome, err := s.store(req, resp, b, &fates[i])
		if err != nil {
			return nil, 0, err
		}
		fates[i].Code = outcome.ErrorCode
		failure = errors.Join(failure, kerr.ErrorForCode(outcome.ErrorCode))
		if last := len(resp.Topics) - 1; last < 0 || resp.Topics[last].Topic != b.Topic || resp.Topics[last].TopicID != b.topicID {
			resp.Topics = append(resp.Topics, kmsg.ProduceResponseTopic{Topic: b.Topic, TopicID: b.topicID})
		}
		t := &resp.Topics[len(resp.Topics)-1]
		t.Partitions = append(t.Partitions, outcome)
	}
	s.cluster.mu.Lock()
	throttle := s.broker.charge(r.Size, time.Now())
	s.cluster.mu.Unlock()
	if req.Acks == 0 && !s.cluster.cfg.AnswerAcksNone {
		return nil, throttle, failure
	}
	resp.ThrottleMillis = max(resp.ThrottleMillis, int32(min(throttle.Milliseconds(), math.MaxInt32)))
	return resp, throttle, nil
}

// store offers one batch to the node, unless a fault or a code that its fate has already keeps it out.
func (s *session) store(req *kmsg.ProduceRequest, resp *kmsg.ProduceResponse, b Batch, fate *Fate) (kmsg.ProduceResponseTopicPartition, error) {
	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	if req.Version < firstWithTopicIDs {
		b.in = c.topics[b.Topic] // which may have been replaced while the request was held up
	}
	p, code := b.in.partition(b.Partition), fate.Code
	if code == 0 {
		code = s.objectionLocked(b, p)
	}
	refusal := kmsg.NewProduceResponseTopicPartition()
	refusal.Partition, refusal.ErrorCode, refusal.BaseOffset = b.Partition, code, -1
	if code != 0 && code != kerr.RequestTimedOut.Code && code != kerr.NotEnoughReplicasAfterAppend.Code {
		return refusal, nil
	}

	alone := *req
	if alone.Acks == 0 {
		alone.Acks = 1 // to learn the offset
	}
	alone.Topics = []kmsg.ProduceRequestTopic{{
		Topic: b.Topic, TopicID: b.topicID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: b.Partition, Records: c.aliasLocked(b, p)}},
	}}
	answer, err := s.askLocked(&alone)
	if err != nil {
		return refusal, err
	}
	verdict := answer.(*kmsg.ProduceResponse)
	if len(verdict.Topics) != 1 || len(verdict.Topics[0].Partitions) != 1 {
		return refusal, errors.New("the node did not answer for the batch")
	}
	if resp.ThrottleMillis = max(resp.ThrottleMillis, verdict.ThrottleMillis); len(verdict.Brokers) > 0 {
		resp.Brokers = verdict.Brokers
	}
	outcome := verdict.Topics[0].Partitions[0]
	if outcome.ErrorCode != 0 {
		return outcome, nil
	}
	fate.Repeated = p != nil && b.ProducerID >= 0 && outcome.BaseOffset < p.ends[b.ProducerID]
	if fate.Appended = !fate.Repeated; fate.Appended && p != nil {
		c.logLocked(p, outcome.BaseOffset, b, s.origin)
	}
	if code != 0 {
		return refusal, nil
	}
	return outcome, nil
}

// objectionLocked returns the error that the front has for a batch, or 0.
func (s *session) objectionLocked(b Batch, p *partition) int16 {
	switch {
	case b.invalid && !s.cluster.proxies():
		return kerr.InvalidRecord.Code
	case p == nil || p.leader != s.broker:
		return 0 // the node knows what to say
	case p.leaderless():
		return kerr.NotLeaderForPartition.Code
	case b.Size > p.topic.batchLimit:
		return kerr.MessageTooLarge.Code
	case p.topic.compacted && slices.ContainsFunc(b.Records, func(r decode.Record) bool { return r.Key == nil }):
		return kerr.InvalidRecord.Code
	}
	f, _ := s.broker.findIn(fault.KindError, p)
	return faultrule.Code(f)
}

// aliasLocked returns the batch under its producer's alias in the partition.
func (c *Cluster) aliasLocked(b Batch, p *partition) []byte {
	if p == nil || b.ProducerID < 0 || b.Transactional || c.cfg.EpochPerProducer || c.proxies() {
		return b.encoded
	}
	if p.aliases[b.ProducerID] == 0 {
		c.aliased = append(c.aliased, b.ProducerID)
		p.aliases[b.ProducerID] = int64(len(c.aliased))
	}
	return decode.WithProducer(b.encoded, p.aliases[b.ProducerID])
}

func (c *Cluster) logLocked(p *partition, offset int64, b Batch, origin int) {
	end := offset + int64(len(b.Records))
	p.ends[b.ProducerID] = end
	if c.cfg.Service != nil {
		c.retainLocked(p, end, b.Size)
		return
	}
	for i, r := range b.Records {
		c.log = append(c.log, Entry{
			Record: r, Topic: p.topic.name, Partition: p.number, Offset: offset + int64(i), Origin: origin, in: p.topic,
		})
	}
}
