package sender

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/weir/weir/accumulator"
)

// At most logBurst expiries are logged in each logWindow. One more line counts the rest.
const (
	logBurst  = 10
	logWindow = time.Second
)

// expiryLog writes on a goroutine of its own, so that a slow handler delays nothing.
type expiryLog struct {
	logger                         *slog.Logger
	queue                          chan *accumulator.DeliveryError
	skippedBatches, skippedRecords atomic.Int64
}

func newExpiryLog(logger *slog.Logger) *expiryLog {
	return &expiryLog{logger: logger, queue: make(chan *accumulator.DeliveryError, logBurst)}
}

func (l *expiryLog) add(e *accumulator.DeliveryError) {
	select {
	case l.queue <- e:
	default:
		l.skip(e)
	}
}

func (l *expiryLog) skip(e *accumulator.DeliveryError) {
	l.skippedRecords.Add(int64(e.Records))
	l.skippedBatches.Add(1)
}

func (l *expiryLog) run(quit <-chan struct{}) {
	var (
		windowEnd <-chan time.Time // nil between windows
		logged    int
	)
	handle := func(e *accumulator.DeliveryError) {
		if windowEnd == nil {
			windowEnd, logged = time.After(logWindow), 0
		}
		if logged++; logged <= logBurst {
			l.write(e)
		} else {
			l.skip(e)
		}
	}
	for {
		select {
		case e := <-l.queue:
			handle(e)
		case <-windowEnd:
			windowEnd = nil
			l.writeSkipped()
		case <-quit:
			for len(l.queue) > 0 {
				handle(<-l.queue)
			}
			l.writeSkipped()
			return
		}
	}
}

func (l *expiryLog) write(e *accumulator.DeliveryError) {
	l.logger.LogAttrs(context.Background(), slog.LevelWarn, e.Error(),
		slog.String("topic", e.Topic), slog.Int("partition", int(e.Partition)), slog.Int("records", e.Records),
		slog.String("cause", e.Cause.String()), slog.Bool("maybe_written", e.MaybeWritten),
		slog.Int("broker", int(e.Broker)), slog.String("address", e.Address), slog.Int("attempts", e.Attempts))
}

func (l *expiryLog) writeSkipped() {
	if batches := l.skippedBatches.Swap(0); batches > 0 {
		l.logger.LogAttrs(context.Background(), slog.LevelWarn, "More batches expired than are logged one by one",
			slog.Int64("batches", batches), slog.Int64("records", l.skippedRecords.Swap(0)))
	}
}
