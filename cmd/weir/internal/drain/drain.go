// Package drain is what "weir spool" and "weir produce --spool" share: opening
// a spool, waiting for it to empty, and the report of what it holds.
package drain

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/spool"
)

// Open opens a spool. Unless opts has a MaxBytes, the directory keeps the one that it had.
// It refuses to send without transactions what was meant for them, unless opts accepts repeats.
func Open(dir string, cfg weir.Config, opts spool.Options) (*spool.Spool, error) {
	before, _ := spool.Inspect(dir) // Open reports what matters of a failure
	if before.Waiting > 0 && before.TransactionalID != "" && cfg.TransactionalID == "" && !opts.ResendInDoubt {
		return nil, fmt.Errorf("the spool %s was filled with the transactional.id %q: set that to deliver each record once, or give --resend-in-doubt to accept repeats",
			dir, before.TransactionalID)
	}
	if opts.MaxBytes == 0 {
		opts.MaxBytes = before.MaxBytes
	}
	return spool.Open(dir, cfg, opts)
}

const tickInterval = 250 * time.Millisecond

// Wait flushes a spool. It gives up when ctx ends,
// and when no record has left for the time of patience. Neither is an error.
func Wait(ctx context.Context, s *spool.Spool, patience time.Duration) error {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	flushed := make(chan error, 1)
	go func() { flushed <- s.Flush(ctx) }()
	ticker := time.NewTicker(min(tickInterval, patience))
	defer ticker.Stop()
	for waiting, since := s.Stats().Waiting, time.Now(); ; {
		select {
		case err := <-flushed:
			if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
				return nil
			}
			return err
		case <-ticker.C:
		}
		stats := s.Stats()
		if stats.Waiting < waiting {
			waiting, since = stats.Waiting, time.Now()
		}
		if time.Since(since) >= patience {
			giveUp()
		}
	}
}

// Contents is what a spool holds. Its JSON form is that of "weir spool --json".
type Contents struct {
	Dir             string  `json:"dir"`
	Waiting         int64   `json:"waiting"`
	OldestAgeMillis int64   `json:"oldest_age_ms"`
	PossibleRepeats int64   `json:"possible_repeats"`
	SetAside        int64   `json:"set_aside"`
	Bytes           int64   `json:"bytes"`
	MaxBytes        int64   `json:"max_bytes"`
	Topics          []Topic `json:"topics"`
	TransactionalID string  `json:"transactional_id,omitempty"`
}

// A Topic is the part of the [Contents] that is for one topic.
type Topic struct {
	Topic           string `json:"topic"`
	Waiting         int64  `json:"waiting"`
	OldestAgeMillis int64  `json:"oldest_age_ms"`
	Bytes           int64  `json:"bytes"`
	Error           string `json:"error,omitempty"`
}

// ContentsOf returns the form in which a spool's contents are printed.
func ContentsOf(dir string, s spool.Contents) Contents {
	c := Contents{dir, s.Waiting, s.OldestAge.Milliseconds(), s.PossibleRepeats, s.SetAside, s.Bytes, s.MaxBytes, []Topic{}, s.TransactionalID}
	for _, t := range s.Topics {
		c.Topics = append(c.Topics, Topic{t.Topic, t.Waiting, t.OldestAge.Milliseconds(), t.Bytes, text(t.Err)})
	}
	return c
}

// A Report is what became of a spool's records while it was open, and what it holds now.
type Report struct {
	Contents
	Appended  int64  `json:"appended"`
	Delivered int64  `json:"delivered"`
	Rejected  int64  `json:"rejected"`
	Expired   int64  `json:"expired"`
	Damaged   int64  `json:"damaged"`
	Dropped   int64  `json:"dropped"`
	Evicted   int64  `json:"evicted"`
	Error     string `json:"error,omitempty"`
}

// Close closes a spool, and reports on it. failure is that of [Wait].
func Close(ctx context.Context, dir string, s *spool.Spool, failure error) Report {
	if err := s.Close(ctx); err != nil {
		failure = fmt.Errorf("not every record is safe on the disk: %s", text(err))
	}
	stats := s.Stats()
	if failure == nil && stats.Waiting > 0 {
		failure = stats.Err
	}
	return Report{
		ContentsOf(dir, stats.Contents), stats.Appended, stats.Delivered,
		stats.Rejected, stats.Expired, stats.Damaged, stats.Dropped, stats.Evicted, text(failure),
	}
}

func text(err error) string {
	if err == nil {
		return ""
	}
	return strings.TrimPrefix(err.Error(), "weir: ")
}
