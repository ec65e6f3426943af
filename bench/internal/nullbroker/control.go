package nullbroker

import (
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxAPIVersions = 4

// advertised lists Produce v0, Fetch and FindCoordinator though they are not
// served: librdkafka infers from them which batch format and codecs it may use.
var advertised = []kmsg.ApiVersionsResponseApiKey{
	{ApiKey: kmsg.Produce.Int16(), MaxVersion: maxProduce},
	{ApiKey: kmsg.Fetch.Int16(), MaxVersion: 12},
	{ApiKey: kmsg.Metadata.Int16(), MaxVersion: 13},
	{ApiKey: kmsg.FindCoordinator.Int16(), MaxVersion: 4},
	{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: maxAPIVersions},
	{ApiKey: kmsg.InitProducerID.Int16(), MaxVersion: 5},
}

// control appends the response to a request other than Produce. These are
// rare, so they go through kmsg.
func (c *Cluster) control(in *request, out []byte) []byte {
	req := in.key.Request()
	if req == nil {
		in.refuse("no request has key %d", in.key)
		return out
	}
	req.SetVersion(in.version)
	in.flexible = req.IsFlexible()
	in.skipTags()
	var body []byte
	for in.left > 0 && in.err == nil {
		body = append(body, in.take(min(in.left, readBuffer))...)
	}
	if in.key == kmsg.ApiVersions {
		return apiVersions(in.version).AppendTo(out) // its header never has tags
	}
	if err := req.ReadFrom(body); err != nil {
		in.refuse("%v", err)
		return out
	}
	if in.flexible {
		out = append(out, 0)
	}
	switch req := req.(type) {
	case *kmsg.MetadataRequest:
		return c.metadata(req).AppendTo(out)
	case *kmsg.InitProducerIDRequest:
		resp := kmsg.InitProducerIDResponse{Version: in.version, ProducerID: c.producerIDs.Add(1)}
		return resp.AppendTo(out)
	}
	in.refuse("not served")
	return out
}

func apiVersions(version int16) *kmsg.ApiVersionsResponse {
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.Version, resp.ApiKeys = version, advertised
	if version > maxAPIVersions {
		resp.Version, resp.ErrorCode = 0, kerr.UnsupportedVersion.Code
	}
	return resp
}

func (c *Cluster) metadata(req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	resp := kmsg.NewPtrMetadataResponse()
	resp.Version, resp.ClusterID, resp.ControllerID = req.Version, new("null"), 0
	for node, addr := range c.Addrs() {
		host, digits, _ := net.SplitHostPort(addr) // a listener's own address
		port, _ := strconv.Atoi(digits)
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: int32(node), Host: host, Port: int32(port)})
	}
	if req.Topics == nil {
		for _, t := range c.topics {
			resp.Topics = append(resp.Topics, c.describe(t))
		}
	}
	for _, asked := range req.Topics {
		t := c.byID[asked.TopicID]
		if asked.Topic != nil && t == nil {
			t = c.byName[*asked.Topic]
		}
		if t == nil {
			resp.Topics = append(resp.Topics, kmsg.MetadataResponseTopic{
				Topic: asked.Topic, TopicID: asked.TopicID, ErrorCode: kerr.UnknownTopicOrPartition.Code,
			})
			continue
		}
		resp.Topics = append(resp.Topics, c.describe(t))
	}
	return resp
}

func (c *Cluster) describe(t *topic) kmsg.MetadataResponseTopic {
	partitions := make([]kmsg.MetadataResponseTopicPartition, len(t.ends))
	for p := range partitions {
		leader := []int32{int32(c.leader(p))}
		partitions[p] = kmsg.MetadataResponseTopicPartition{
			Partition: int32(p), Leader: leader[0], Replicas: leader, ISR: leader,
		}
	}
	return kmsg.MetadataResponseTopic{Topic: &t.name, TopicID: t.id, Partitions: partitions}
}
