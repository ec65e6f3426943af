package dispatch

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/accumulator"
)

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
	switch codeOf(err) {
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
