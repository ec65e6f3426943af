package spool

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/spool/internal/ledger"
)

// Options are a spool's own settings. Zero stands for the default of each.
//
// What happens when it is full is up to the Config, as for a producer's buffer:
// Overflow, also by topic, and MaxBlock.
type Options struct {
	// MaxBytes bounds the size of all its files together. The default is 1 GiB, and the least 16 KiB.
	MaxBytes int64
	// SyncInterval is how soon a sync begins after an append, if nobody asks for
	// one. Records are sent only once they are synced. The default is 100 ms.
	SyncInterval time.Duration
	// MaxRepeats bounds how many records of one topic a crash can repeat, and so
	// how many can be on their way at once. The default is 1,000,000.
	MaxRepeats int
	// MaxProducers bounds the producers that are open at once with a TransactionalID, where
	// each topic needs its own. More topics than that take turns. The default is 16.
	MaxProducers int
	// ResendInDoubt settles an [ErrPositionLost]: the records that may have been
	// committed are sent again, and counted as possible repeats. Set it for one
	// run only: while it is set, every lost position is settled so, with no error.
	ResendInDoubt bool
}

// effective returns the options as they act.
func (o Options) effective() (Options, error) {
	switch {
	case o.MaxBytes != 0 && o.MaxBytes < ledger.MinBytes:
		return o, fmt.Errorf("MaxBytes is %d: it must be at least %d", o.MaxBytes, ledger.MinBytes)
	case o.SyncInterval < 0:
		return o, fmt.Errorf("SyncInterval is %v: it must not be negative", o.SyncInterval)
	case o.MaxRepeats < 0:
		return o, fmt.Errorf("MaxRepeats is %d: it must not be negative; for no repeats, set a transactional.id", o.MaxRepeats)
	case o.MaxProducers < 0:
		return o, fmt.Errorf("MaxProducers is %d: it must not be negative", o.MaxProducers)
	}
	o.MaxProducers = cmp.Or(o.MaxProducers, 16)
	o.MaxBytes = cmp.Or(o.MaxBytes, 1<<30)
	o.SyncInterval = cmp.Or(o.SyncInterval, 100*time.Millisecond)
	o.MaxRepeats = min(cmp.Or(o.MaxRepeats, 1_000_000), math.MaxInt32)
	return o, nil
}

// producerConfig returns the settings of the producer behind a spool. It never gives a record
// up, since one that expired in flight could only be sent again as a possible repeat. And it
// hardly lingers, as records come to it a whole sync at a time.
func producerConfig(cfg weir.Config) (weir.Config, error) {
	if _, _, err := cfg.Parts(); err != nil {
		return cfg, err
	}
	if cfg.Idempotence == weir.IdempotenceOff {
		return cfg, errors.New("enable.idempotence is false, but a spool needs it to keep order and to count repeats")
	}
	if cfg.Acks != weir.AcksAll {
		return cfg, fmt.Errorf("acks is %v, but a spool deletes what is acknowledged, so it needs all", cfg.Acks)
	}
	const forever = 30 * 365 * 24 * time.Hour
	cfg.DeliveryTimeout, cfg.ExpiryPolicy, cfg.UnknownTopicWait = forever, accumulator.PolicyRecord, 0
	cfg.Retries, cfg.Idempotence, cfg.MaxInFlight = math.MaxInt32, weir.IdempotenceOn, min(cfg.MaxInFlight, 5)
	cfg.Linger, cfg.Strategy, cfg.Overflow = time.Millisecond, nil, weir.OverflowBlock
	cfg.Hooks = oneAtATime(cfg.Hooks)
	cfg.Topics = maps.Clone(cfg.Topics)
	for _, pattern := range slices.Sorted(maps.Keys(cfg.Topics)) {
		t := cfg.Topics[pattern]
		if t.Acks != nil && *t.Acks != weir.AcksAll {
			return cfg, fmt.Errorf("topics[%s].acks is %v, but a spool deletes what is acknowledged, so it needs all", pattern, *t.Acks)
		}
		t.DeliveryTimeout, t.Linger, t.Strategy, t.Overflow = nil, nil, nil, nil
		cfg.Topics[pattern] = t
	}
	return cfg, nil
}
