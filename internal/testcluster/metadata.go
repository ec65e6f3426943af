package testcluster

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/testcluster/decode"

	"github.com/weir/weir/fault"
)

func (s *session) metadata(req *kmsg.MetadataRequest) (kmsg.Response, error) {
	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	// Before v4 a client could not forbid it.
	if c.cfg.AutoCreate > 0 && (req.AllowAutoTopicCreation || req.Version < 4) {
		for _, t := range req.Topics {
			if t.Topic != nil && c.topics[*t.Topic] == nil {
				_ = c.createTopicLocked(*t.Topic, c.cfg.AutoCreate) // the answer says that it does not exist
			}
		}
	}
	answer, err := s.askLocked(req)
	if err != nil {
		return nil, err
	}
	resp := answer.(*kmsg.MetadataResponse)
	if c.proxies() {
		c.learnLocked(resp)
	}
	if c.cfg.Racks > 0 {
		for i := range resp.Brokers {
			resp.Brokers[i].Rack = new(fmt.Sprint("rack-", int(resp.Brokers[i].NodeID)%c.cfg.Racks))
		}
	}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			listed := &t.Partitions[i]
			if p := c.topics[*t.Topic].partition(listed.Partition); p != nil && p.leaderless() {
				listed.Leader, listed.ErrorCode = -1, kerr.LeaderNotAvailable.Code
			}
		}
	}
	return resp, nil
}

// learnLocked notes the topics of an upstream cluster and their leaders, so that faults reach them.
func (c *Cluster) learnLocked(resp *kmsg.MetadataResponse) {
	for _, listed := range resp.Topics {
		if listed.Topic == nil || listed.ErrorCode != 0 {
			continue
		}
		t := c.topics[*listed.Topic]
		if t == nil {
			t = &topic{name: *listed.Topic, batchLimit: math.MaxInt32} // the node applies its own
			c.topics[t.name] = t
		}
		if listed.TopicID != [16]byte{} {
			t.id, c.topicsByID[listed.TopicID] = listed.TopicID, t
		}
		for len(t.partitions) < len(listed.Partitions) {
			c.addPartitionLocked(t).leader = c.brokers[0]
		}
		for _, state := range listed.Partitions {
			if p := t.partition(state.Partition); p != nil {
				p.leader = cmp.Or(c.frontOf(state.Leader), p.leader)
			}
		}
	}
}

// frontOf returns nil for a node that has no front.
func (c *Cluster) frontOf(nodeID int32) *broker {
	if i := slices.IndexFunc(c.brokers, func(b *broker) bool { return b.nodeID == nodeID }); i >= 0 {
		return c.brokers[i]
	}
	return nil
}

// readdress replaces each node's address in a response with that of its front, and each alias with its producer's ID.
func (c *Cluster) readdress(resp kmsg.Response) {
	replace := func(nodeID int32, host *string, port *int32) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if b := c.frontOf(nodeID); b != nil && *host != "" {
			*host, *port = b.advertised()
		}
	}
	switch r := resp.(type) {
	case *kmsg.MetadataResponse:
		for i, b := range r.Brokers {
			replace(b.NodeID, &r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.ProduceResponse:
		for i, b := range r.Brokers {
			replace(b.NodeID, &r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.FetchResponse:
		c.mu.Lock()
		aliased := c.aliased
		c.mu.Unlock()
		decode.RestoreProducers(r, aliased)
		for i, b := range r.Brokers {
			replace(b.NodeID, &r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.DescribeClusterResponse:
		for i, b := range r.Brokers {
			replace(b.NodeID, &r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.FindCoordinatorResponse:
		replace(r.NodeID, &r.Host, &r.Port)
		for i, b := range r.Coordinators {
			replace(b.NodeID, &r.Coordinators[i].Host, &r.Coordinators[i].Port)
		}
	}
}

func (b *broker) advertised() (host string, port int32) {
	if b.has(fault.KindWrongAddress) {
		return b.wrongAddress()
	}
	return b.host, b.port
}

// partition returns nil if there is no such topic or partition.
func (t *topic) partition(number int32) *partition {
	if t == nil || t.deleted || number < 0 || int(number) >= len(t.partitions) {
		return nil
	}
	return t.partitions[number]
}
