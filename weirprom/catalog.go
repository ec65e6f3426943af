package weirprom

import (
	"math"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/monitor"
)

// The metrics that come from a snapshot. Users' dashboards hold these names, so none may change.

var (
	failedRecords  = breakdown{"weir_failed_records_total", "cause", "Records that failed, expired ones included."}
	expiredRecords = breakdown{"weir_expired_records_total", "cause", "Records that ran out of time."}
	sentBatches    = breakdown{"weir_sent_batches_total", "reason", "Batches sent, not counting retries, by why they left."}
)

func producerMetrics() []metric[monitor.Stats] {
	type stats = monitor.Stats
	return append(trafficMetrics("weir_", func(s *stats) *monitor.Traffic { return &s.Traffic }),
		counter("weir_delivered_records_total", "Records that were delivered.",
			func(s *stats) float64 { return float64(s.Delivered) }),
		counter("weir_refused_records_total", "Records that were never accepted, as when the buffer is full.",
			func(s *stats) float64 { return float64(s.Refused) }),
		gauge("weir_time_left_seconds", "Time until the oldest record expires; with none, the delivery timeout.",
			func(s *stats) float64 { return s.TimeLeft.Seconds() }),
		gauge("weir_delivery_timeout_seconds", "The time that a record is given.",
			func(s *stats) float64 { return s.DeliveryTimeout.Seconds() }),

		counter("weir_sent_records_total", "Records sent, not counting retries.",
			func(s *stats) float64 { return float64(s.BatchRecords) }),
		counter("weir_sent_batch_bytes_total", "Size of the batches sent, before compression, not counting retries.",
			func(s *stats) float64 { return float64(s.BatchBytes) }),
		counter("weir_queue_time_seconds_total", "Time from each batch's creation until it was first sent.",
			func(s *stats) float64 { return s.QueueTime.Seconds() }),
		counter("weir_retried_batches_total", "Batches sent again.",
			func(s *stats) float64 { return float64(s.Retries) }),
		counter("weir_retried_records_total", "Records sent again.",
			func(s *stats) float64 { return float64(s.RetriedRecords) }),
		counter("weir_split_batches_total", "Batches that were too large for the broker, and were divided.",
			func(s *stats) float64 { return float64(s.Splits) }),

		gauge("weir_buffer_memory_bytes", "The setting buffer.memory.",
			func(s *stats) float64 { return float64(s.BufferMemory) }),
		gauge("weir_buffered_bytes", "Buffer memory in use.",
			func(s *stats) float64 { return float64(s.BufferedBytes) }),
		gauge("weir_waiters", "Callers that are waiting for memory.",
			func(s *stats) float64 { return float64(s.Waiters) }),
		counter("weir_blocked_time_seconds_total", "Time that callers spent waiting for memory.",
			func(s *stats) float64 { return s.BlockedTime.Seconds() }),

		counter("weir_committed_transactions_total", "Transactions that were committed.",
			func(s *stats) float64 { return float64(s.Commits) }),
		counter("weir_aborted_transactions_total", "Transactions that were aborted.",
			func(s *stats) float64 { return float64(s.Aborts) }),

		gauge("weir_metadata_age_seconds", "Time since the cluster last gave metadata; 0 if it never has.",
			func(s *stats) float64 { return s.MetadataAge.Seconds() }),
		counter("weir_dropped_events_total", "Events that hooks missed by falling behind.",
			func(s *stats) float64 { return float64(s.DroppedEvents) }),
	)
}

// trafficMetrics serves the producer as a whole, and each broker.
func trafficMetrics[T any](prefix string, traffic func(*T) *monitor.Traffic) []metric[T] {
	return []metric[T]{
		counter(prefix+"requests_total", "Produce requests made.",
			func(t *T) float64 { return float64(traffic(t).Requests) }),
		counter(prefix+"wire_bytes_total", "Size of the Produce requests, after compression.",
			func(t *T) float64 { return float64(traffic(t).WireBytes) }),
		gauge(prefix+"in_flight_requests", "Produce requests that await a response.",
			func(t *T) float64 { return float64(traffic(t).InFlight) }),
		counter(prefix+"responses_total", "Produce requests that were answered, or written with acks 0.",
			func(t *T) float64 { return float64(traffic(t).Responses) }),
		counter(prefix+"response_time_seconds_total", "Time that the answered requests waited.",
			func(t *T) float64 { return traffic(t).ResponseTime.Seconds() }),
		counter(prefix+"throttle_time_seconds_total", "Pauses imposed under a quota.",
			func(t *T) float64 { return traffic(t).ThrottleTime.Seconds() }),
		gauge(prefix+"connections", "Connections that are ready for Produce requests.",
			func(t *T) float64 { return float64(traffic(t).Connections) }),
		counter(prefix+"connection_failures_total", "Connections that failed.",
			func(t *T) float64 { return float64(traffic(t).ConnectionFailures) }),
	}
}

func brokerMetrics() []metric[monitor.BrokerStats] {
	type stats = monitor.BrokerStats
	return append(trafficMetrics("weir_broker_", func(b *stats) *monitor.Traffic { return &b.Traffic }),
		gauge("weir_broker_partitions", "Partitions that the broker leads, in the topics in use.",
			func(b *stats) float64 { return float64(b.Partitions) }),
		gauge("weir_broker_down", "1 if the broker's last connection failed and no new one is ready, or else 0.",
			func(b *stats) float64 {
				if b.Down {
					return 1
				}
				return 0
			}),
	)
}

func topicMetrics() []metric[topicSums] {
	return []metric[topicSums]{
		counter("weir_topic_accepted_records_total", "Records accepted, counted once they have a partition.",
			func(t *topicSums) float64 { return float64(t.records) }),
		counter("weir_topic_accepted_bytes_total", "Size of the accepted records' batches, before compression.",
			func(t *topicSums) float64 { return float64(t.bytes) }),
		counter("weir_topic_delivered_records_total", "Records that were delivered.",
			func(t *topicSums) float64 { return float64(t.delivered) }),
		gauge("weir_topic_buffered_bytes", "Buffer memory in use.",
			func(t *topicSums) float64 { return float64(t.bufferedBytes) }),
		gauge("weir_topic_time_left_seconds", "Time until the oldest record expires; with none, the delivery timeout.",
			func(t *topicSums) float64 { return t.timeLeft.Seconds() }).mergedBy(math.Min),
		gauge("weir_topic_partitions", "Partitions that are known.",
			func(t *topicSums) float64 { return float64(t.partitions) }),
		gauge("weir_topic_skew_ratio", "Recent bytes of the busiest partition, as a multiple of the mean.",
			func(t *topicSums) float64 { return t.skew }).mergedBy(nil),
		gauge("weir_topic_busiest_partition", "The partition that took in the most bytes lately; 0 without traffic.",
			func(t *topicSums) float64 { return float64(t.busiest) }).mergedBy(nil),
	}
}

// topicSums is a topic, summed over its partitions.
type topicSums struct {
	records, bytes, delivered int64
	bufferedBytes, partitions int
	timeLeft                  time.Duration
	skew                      float64
	busiest                   int32
}

func sumUp(t accumulator.TopicStats, timeout time.Duration) *topicSums {
	sums := &topicSums{timeLeft: timeout, skew: t.Skew, busiest: t.Busiest}
	for _, p := range t.Partitions {
		sums.records += p.Records
		sums.bytes += p.Bytes
		sums.delivered += p.Delivered
		sums.bufferedBytes += p.BufferedBytes
		sums.timeLeft = min(sums.timeLeft, p.TimeLeft)
		if p.Partition != accumulator.Unassigned {
			sums.partitions++
		}
	}
	return sums
}
