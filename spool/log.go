package spool

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// At most logBurst lines with one message are logged in each logWindow, as by a producer.
const (
	logBurst  = 10
	logWindow = time.Second
)

// A logLimiter is the handler of the spool's own lines. For those that it
// holds back, one more line gives their number and the sum of their "records".
type logLimiter struct {
	next slog.Handler

	ending    sync.Mutex // is held over endWindow, so that Close waits for the timer's lines
	mu        sync.Mutex
	kinds     map[string]lineCount // by message; nil between windows
	windowEnd *time.Timer
}

type lineCount struct {
	lines   int64
	records int64 // of the lines that were held back
}

func (l *logLimiter) Enabled(ctx context.Context, level slog.Level) bool {
	return l.next.Enabled(ctx, level)
}

// The spool calls neither of these.
func (l *logLimiter) WithAttrs([]slog.Attr) slog.Handler { return l }
func (l *logLimiter) WithGroup(string) slog.Handler      { return l }

func (l *logLimiter) Handle(ctx context.Context, r slog.Record) error {
	if !l.admits(&r) {
		return nil
	}
	return l.next.Handle(ctx, r)
}

// admits counts a line, and reports whether the window has room for it.
func (l *logLimiter) admits(r *slog.Record) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.kinds == nil {
		l.kinds, l.windowEnd = map[string]lineCount{}, time.AfterFunc(logWindow, l.endWindow)
	}
	count := l.kinds[r.Message]
	count.lines++
	for attr := range r.Attrs {
		if count.lines > logBurst && attr.Key == "records" {
			count.records += attr.Value.Int64()
		}
	}
	l.kinds[r.Message] = count
	return count.lines <= logBurst
}

// endWindow logs the counts of what was held back. Close calls it too.
func (l *logLimiter) endWindow() {
	l.ending.Lock()
	defer l.ending.Unlock()
	l.mu.Lock()
	kinds := l.kinds
	if kinds != nil {
		l.kinds = nil
		l.windowEnd.Stop()
	}
	l.mu.Unlock()
	for _, message := range slices.Sorted(maps.Keys(kinds)) {
		count := kinds[message]
		if count.lines <= logBurst {
			continue
		}
		attrs := []slog.Attr{slog.String("kind", message), slog.Int64("lines", count.lines-logBurst)}
		if count.records > 0 {
			attrs = append(attrs, slog.Int64("records", count.records))
		}
		slog.New(l.next).LogAttrs(context.Background(), slog.LevelWarn, "The spool has more lines of a kind than are logged one by one", attrs...)
	}
}
