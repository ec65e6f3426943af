package weirsarama

import (
	"time"

	"github.com/IBM/sarama"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
)

// retryLimits say when sarama would stop trying. It counts attempts that fail, and never the time in its queue.
type retryLimits struct {
	retries int
	// retrying is how long the attempts take if each fails at once. sarama renews the metadata between them.
	retrying time.Duration
	// idle bounds a wait in which weir sends nothing and no attempt is seen to fail, as for a producer ID.
	idle time.Duration
}

func newRetryLimits(conf *sarama.Config, cfg *weir.Config) retryLimits {
	retrying := lookupTime(conf) + attempts(cfg.Retries, cfg.RetryBackoff)
	return retryLimits{
		retries: cfg.Retries, retrying: retrying,
		idle: min(cfg.Linger, forever) + retrying + attempts(cfg.Retries, attempts(len(cfg.Brokers), cfg.ConnectTimeout)),
	}
}

// A destination is a broker, or else a partition that has no leader.
type destination struct {
	broker    int32
	topic     string
	partition int32
}

// A reading is what one snapshot says of a destination. Its counts are totals.
type reading struct {
	isWaitedFor, isInFlight bool
	hasWaitedOn             bool // one of its messages was there at the last look too
	delivered, failures     int64
	throttled               time.Duration
}

// A history is what has happened at a destination since it last acknowledged a message, or had none waiting.
type history struct {
	last         reading
	failures     int64
	failingSince time.Time
	idleSince    time.Time // in the future during a quota's pause
	isStalled    bool
}

// progress finds, in the snapshots of one weir producer, the destinations that sarama would have given up.
type progress struct {
	limits    retryLimits
	addresses int64 // so many connections fail in one attempt to get metadata
	histories map[destination]history
	lastLook  time.Time

	metadataAnswers int64 // the looks that found new metadata
	metadataErrors  int64 // the failures of the connection for it
	hasMetadata     bool  // the last that was heard of it was an answer
}

// look reports whether messages wait for a destination that has stalled, and whether any wait for another.
func (p *progress) look(stats *weir.Stats, now time.Time) (stalled, moving bool) {
	histories := make(map[destination]history)
	for d, r := range p.read(stats, now) {
		h, isKnown := p.histories[d]
		if !isKnown {
			h.last.failures = r.failures
		}
		h.update(r, now, &p.limits)
		histories[d] = h
		stalled, moving = stalled || h.isStalled, moving || r.isWaitedFor && !h.isStalled
	}
	p.histories, p.lastLook = histories, now
	return stalled, moving
}

func (p *progress) read(stats *weir.Stats, now time.Time) map[destination]reading {
	readings, metadataErrors := make(map[destination]reading), stats.ConnectionFailures
	for _, b := range stats.Brokers {
		readings[destination{broker: b.Broker}] = reading{isInFlight: b.InFlight > 0, failures: b.ConnectionFailures, throttled: b.ThrottleTime}
		metadataErrors -= b.ConnectionFailures
	}
	if stats.MetadataAge > 0 && stats.MetadataAge <= now.Sub(p.lastLook) {
		p.metadataAnswers, p.hasMetadata = p.metadataAnswers+1, true
	} else if metadataErrors > p.metadataErrors {
		p.hasMetadata = false
	}
	p.metadataErrors = metadataErrors

	for _, t := range stats.Topics {
		for _, s := range t.Partitions {
			age := t.DeliveryTimeout - s.TimeLeft
			isWaitedFor, hasWaitedOn := age > 0, age > now.Sub(p.lastLook)
			if s.Broker != accumulator.NoDestination {
				r := readings[destination{broker: s.Broker}]
				r.isWaitedFor, r.hasWaitedOn = r.isWaitedFor || isWaitedFor, r.hasWaitedOn || hasWaitedOn
				r.delivered += s.Delivered
				readings[destination{broker: s.Broker}] = r
			} else if isWaitedFor { // an attempt to find its leader has failed, with an answer or without
				failures := p.metadataAnswers + metadataErrors/p.addresses
				readings[destination{s.Broker, t.Topic, s.Partition}] = reading{isWaitedFor: true, hasWaitedOn: hasWaitedOn, delivered: s.Delivered, failures: failures}
			}
		}
	}
	return readings
}

func (h *history) update(r reading, now time.Time, limits *retryLimits) {
	last := h.last
	h.last = r
	// A message that follows a failed one between two looks has all its retries before it.
	isFresh := !r.hasWaitedOn || !last.isWaitedFor || r.delivered != last.delivered
	if resumes := now.Add(r.throttled - last.throttled); (isFresh || r.isInFlight || resumes.After(now)) && resumes.After(h.idleSince) {
		h.idleSince = resumes
	}
	switch {
	case isFresh:
		h.failures, h.isStalled = 0, false
	case r.failures > last.failures:
		if h.failures == 0 {
			h.failingSince = now
		}
		h.failures += r.failures - last.failures
		h.isStalled = h.isStalled || h.failures > int64(limits.retries) && now.Sub(h.failingSince) >= limits.retrying
	case now.Sub(h.idleSince) >= limits.idle:
		h.isStalled = true
	}
}
