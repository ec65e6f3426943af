package accumulator_test

import (
	"testing"
	"time"

	"github.com/weir/weir/accumulator"
)

// The times and messages in the first five tests are those of the Java client 2.0.

func newLegacyRig(t *testing.T, topic string, requestTimeout, linger time.Duration, batchSize int) *rig {
	t.Helper()
	r := newRig(t, func(c *accumulator.Config) {
		c.ExpiryPolicy, c.RequestTimeout, c.Linger, c.BatchSize = accumulator.PolicyLegacy, requestTimeout, linger, batchSize
	})
	r.topic = topic
	r.route(0, 0)
	return r
}

func TestLegacyExpiryLeavesTheLingerOutOfItsCount(t *testing.T) {
	for _, linger := range []time.Duration{0, 5 * ms} {
		r := newLegacyRig(t, "xxxxx", 30_000*ms, linger, 16384)
		r.add(0, 10)
		r.at(30_000*ms + linger).wantExpiry()
		r.at(30_030*ms + linger).wantExpiry("Expiring 1 record(s) for xxxxx-0: 30030 ms has passed since batch creation plus linger time")
	}
}

func TestLegacyExpiryCountsFromTheFirstOfTenRecords(t *testing.T) {
	r := newLegacyRig(t, "TOPIC", 5000*ms, 100*ms, 16384)
	for now := 0 * ms; now <= 90*ms; now += 10 * ms {
		r.at(now).add(0, 10)
	}
	r.at(5100 * ms).wantExpiry()
	r.at(6786 * ms).wantExpiry("Expiring 10 record(s) for TOPIC-0: 6686 ms has passed since batch creation plus linger time")
}

func TestLegacyExpiryOfAFullBatchNamesTheFirstRuleThatFires(t *testing.T) {
	twoBatches := func() *rig {
		r := newLegacyRig(t, "t", 1000*ms, 0, 1024)
		r.add(0, 600)
		r.at(200*ms).add(0, 10)
		r.at(500*ms).add(0, 600)
		return r
	}
	r := twoBatches()
	r.at(1201 * ms).wantExpiry("Expiring 2 record(s) for t-0: 1001 ms has passed since last append")
	r.at(1500 * ms).wantExpiry()
	r.at(1501 * ms).wantExpiry("Expiring 1 record(s) for t-0: 1001 ms has passed since batch creation plus linger time")

	twoBatches().at(1001 * ms).wantExpiry("Expiring 2 record(s) for t-0: 1001 ms has passed since batch creation plus linger time")
}

func TestLegacyExpiryStopsAtARetryThatShieldsAnOverdueBatch(t *testing.T) {
	r := newLegacyRig(t, "t", 1000*ms, 0, 16384)
	r.add(0, 10)
	first := r.wantDrain("p0 [1] linger")[0]
	r.at(10*ms).add(0, 10)
	r.at(900*ms).retry(first, refused, 100*ms)
	r.at(2000 * ms).wantExpiry()
	r.at(2001*ms).wantExpiry(
		"Expiring 1 record(s) for t-0: 1001 ms has passed since last attempt plus backoff time",
		"Expiring 1 record(s) for t-0: 1991 ms has passed since batch creation plus linger time")
}

func TestLegacyExpirySkipsAMutedPartition(t *testing.T) {
	r := newLegacyRig(t, "t", 1000*ms, 0, 16384)
	r.queue(0).SetGate(r.now, accumulator.GateMuted)
	r.at(10*ms).add(0, 10)
	r.at(5000 * ms).wantExpiry()
	r.queue(0).SetGate(r.now, accumulator.GateOpen)
	r.at(6000 * ms).wantExpiry("Expiring 1 record(s) for t-0: 5990 ms has passed since batch creation plus linger time")
}

func TestLegacyExpiryLeavesBatchesInFlightOrWithoutAPartitionToTheBackstop(t *testing.T) {
	r := newLegacyRig(t, "t", 1000*ms, 0, 16384)
	r.add(0, 10)
	r.wantDrain("p0 [1] linger")
	r.add(unpinned, 10)
	r.at(119_999 * ms).wantExpiry()
	r.at(120_000*ms).wantExpiry(
		"Expiring 1 record(s) for t-0:120000 ms has passed since batch creation",
		"Expiring 1 record(s) for t--1:120000 ms has passed since batch creation")
}

func TestLegacyExpiryWakesInTheFirstMillisecondPastTheTimeout(t *testing.T) {
	r := newLegacyRig(t, "t", 100*ms, 50*ms, 16384)
	r.queue(0).SetGate(r.now, accumulator.GateShut)
	r.add(0, 10)
	r.at(20*ms).add(7, 10) // it has no leader
	r.wantWake(151 * ms)
	r.at(151 * ms).wantResults("1 p0 backlog")
	r.wantWake(171 * ms)
	r.at(171 * ms).wantResults("2 p7 no-leader")
}

func TestLegacyExpiryLooksPastAKeptBatch(t *testing.T) {
	r := newLegacyRig(t, "t", 1000*ms, 0, 0)
	r.add(0, 10)
	kept := r.drain(0)[0]
	r.Retry(r.now, kept, unanswered, 0)
	r.at(500*ms).add(0, 10)
	r.at(1101*ms).Expire(r.now, keepAll)
	r.wantResults("1 p0 broker-error?")
	r.at(1500 * ms).wantExpiry()
	r.at(1501 * ms).wantExpiry("Expiring 1 record(s) for t-0: 1001 ms has passed since last append")
}

func TestLegacyExpiryGoesOnPastAShieldThatTheBackstopEnds(t *testing.T) {
	r := newLegacyRig(t, "t", 1000*ms, 0, 0)
	r.add(0, 10)
	shield := r.drain(0)[0]
	r.at(10*ms).add(0, 10)
	r.at(119_500*ms).retry(shield, refused, 0)
	r.at(120_000*ms).wantExpiry(
		"Expiring 1 record(s) for t-0:120000 ms has passed since batch creation",
		"Expiring 1 record(s) for t-0: 119990 ms has passed since last append")
}
