package sender

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/dispatch"
	"github.com/weir/weir/monitor"
)

// At most logBurst expiries, and as many early warnings and errors, are logged
// in each logWindow. One more line counts the remaining expiries.
const (
	logBurst  = 10
	logWindow = time.Second
)

// An eventLog writes on a goroutine of its own, so that a slow handler delays nothing.
type eventLog struct {
	logger                         *slog.Logger
	expiries                       chan *accumulator.DeliveryError
	warnings                       chan monitor.Warning
	troubles                       chan *dispatch.Trouble
	skippedBatches, skippedRecords atomic.Int64

	// These belong to run.
	windowEnd                                      <-chan time.Time // nil between windows
	loggedExpiries, loggedWarnings, loggedTroubles int
}

func newEventLog(logger *slog.Logger) *eventLog {
	return &eventLog{
		logger:   logger,
		expiries: make(chan *accumulator.DeliveryError, logBurst),
		warnings: make(chan monitor.Warning, logBurst),
		troubles: make(chan *dispatch.Trouble, logBurst),
	}
}

func (l *eventLog) addExpiry(e *accumulator.DeliveryError) {
	select {
	case l.expiries <- e:
	default:
		l.skip(e)
	}
}

func (l *eventLog) addWarning(w monitor.Warning) {
	select {
	case l.warnings <- w:
	default:
	}
}

func (l *eventLog) addTrouble(t *dispatch.Trouble) {
	select {
	case l.troubles <- t:
	default:
	}
}

func (l *eventLog) skip(e *accumulator.DeliveryError) {
	l.skippedRecords.Add(int64(e.Records))
	l.skippedBatches.Add(1)
}

func (l *eventLog) run(quit <-chan struct{}) {
	for {
		select {
		case e := <-l.expiries:
			l.writeExpiry(e)
		case w := <-l.warnings:
			l.writeWarning(&w)
		case t := <-l.troubles:
			l.writeTrouble(t)
		case <-l.windowEnd:
			l.windowEnd, l.loggedExpiries, l.loggedWarnings, l.loggedTroubles = nil, 0, 0, 0
			l.writeSkipped()
		case <-quit:
			for len(l.troubles) > 0 {
				l.writeTrouble(<-l.troubles)
			}
			for len(l.warnings) > 0 {
				l.writeWarning(new(<-l.warnings))
			}
			for len(l.expiries) > 0 {
				l.writeExpiry(<-l.expiries)
			}
			l.writeSkipped()
			return
		}
	}
}

// admits counts a line, and reports whether the window has room for it.
func (l *eventLog) admits(logged *int) bool {
	if l.windowEnd == nil {
		l.windowEnd = time.After(logWindow)
	}
	*logged++
	return *logged <= logBurst
}

func (l *eventLog) writeExpiry(e *accumulator.DeliveryError) {
	if !l.admits(&l.loggedExpiries) {
		l.skip(e)
		return
	}
	l.warn(e.Error(),
		slog.String("topic", e.Topic), slog.Int("partition", int(e.Partition)), slog.Int("records", e.Records),
		slog.String("cause", e.Cause.String()), slog.Bool("maybe_written", e.MaybeWritten),
		slog.Int("broker", int(e.Broker)), slog.String("address", e.Address), slog.Int("attempts", e.Attempts))
}

func (l *eventLog) writeWarning(w *monitor.Warning) {
	if !l.admits(&l.loggedWarnings) {
		return
	}
	attrs := []slog.Attr{
		slog.String("topic", w.Topic), slog.Int("partition", int(w.Partition)), slog.Int("records", w.Records),
		slog.String("cause", w.Cause.String()), slog.Duration("time_left", w.TimeLeft),
		slog.Int("broker", int(w.Broker)), slog.String("address", w.Address), slog.String("diagnosis", w.Diagnosis),
	}
	if w.Err != nil {
		attrs = append(attrs, slog.Any("error", w.Err))
	}
	l.warn("A batch has used half of its time", attrs...)
}

func (l *eventLog) writeTrouble(t *dispatch.Trouble) {
	if !l.admits(&l.loggedTroubles) {
		return
	}
	attrs := []slog.Attr{slog.String("address", t.Address), slog.Any("error", t.Err)}
	if t.Topic != "" {
		attrs = append(attrs, slog.String("topic", t.Topic))
	}
	l.warn(t.What, attrs...)
}

func (l *eventLog) writeSkipped() {
	if batches := l.skippedBatches.Swap(0); batches > 0 {
		l.warn("More batches expired than are logged one by one",
			slog.Int64("batches", batches), slog.Int64("records", l.skippedRecords.Swap(0)))
	}
}

func (l *eventLog) warn(message string, attrs ...slog.Attr) {
	l.logger.LogAttrs(context.Background(), slog.LevelWarn, message, attrs...)
}
