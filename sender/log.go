package sender

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/internal/core/diagnose"
	"github.com/weir/weir/internal/usercode"
	"github.com/weir/weir/monitor"
)

// At most logBurst lines of each kind are logged in each logWindow.
const (
	logBurst  = 10
	logWindow = time.Second
)

// An eventLog writes on a goroutine of its own, so that a slow handler delays nothing.
// Without a logger it is given only misbehaviours, which go to the default logger.
type eventLog struct {
	logger               *slog.Logger
	expiries, rejections chan *accumulator.DeliveryError
	warnings             chan monitor.Warning
	troubles             chan *diagnose.Trouble
	misbehaviours        chan *usercode.Error
	quit, ended          chan struct{}

	expired, rejected, warned, troubled, misbehaved lineCounter

	windowEnd <-chan time.Time               // belongs to run; nil between windows
	failure   atomic.Pointer[usercode.Error] // the first of the logger itself
	muted     atomic.Bool                    // Close has run out of time, so further lines are dropped
}

// A lineCounter counts the lines of one kind.
type lineCounter struct {
	lines            int          // in this window; belongs to run
	batches, records atomic.Int64 // that got no line
}

func (r *lineCounter) skip(records int) {
	r.records.Add(int64(records))
	r.batches.Add(1)
}

func startEventLog(logger *slog.Logger) *eventLog {
	l := &eventLog{
		logger:        logger,
		expiries:      make(chan *accumulator.DeliveryError, logBurst),
		rejections:    make(chan *accumulator.DeliveryError, logBurst),
		warnings:      make(chan monitor.Warning, logBurst),
		troubles:      make(chan *diagnose.Trouble, logBurst),
		misbehaviours: make(chan *usercode.Error, logBurst),
		quit:          make(chan struct{}),
		ended:         make(chan struct{}),
	}
	go l.serve()
	return l
}

// serve starts afresh after a handler that does not return. Only that line is lost.
func (l *eventLog) serve() {
	usercode.Code{Name: "the logger"}.Catch(l.run, func(e *usercode.Error) {
		l.failure.CompareAndSwap(nil, e)
		go l.serve()
	})
}

// addOutcome picks out expiries and rejections. Close and Abort tell their callers what they gave up.
func (l *eventLog) addOutcome(event accumulator.Event) {
	switch e, failed := errors.AsType[*accumulator.DeliveryError](event.Err); {
	case !failed:
	case e.Is(accumulator.ErrExpired) && !offer(l.expiries, e):
		l.expired.skip(e.Records)
	case e.Cause == accumulator.CauseRejected && !offer(l.rejections, e):
		l.rejected.skip(e.Records)
	}
}

func (l *eventLog) addWarning(w monitor.Warning) {
	if !offer(l.warnings, w) {
		l.warned.skip(w.Records)
	}
}

func (l *eventLog) addTrouble(t *diagnose.Trouble) { offer(l.troubles, t) }

func (l *eventLog) addMisbehaviour(e *usercode.Error) { offer(l.misbehaviours, e) }

// offer never waits, and reports whether the queue had room.
func offer[E any](queue chan<- E, entry E) bool {
	select {
	case queue <- entry:
		return true
	default:
		return false
	}
}

func (l *eventLog) run() {
	for {
		select {
		case e := <-l.expiries:
			l.writeFailure(e, &l.expired)
		case e := <-l.rejections:
			l.writeFailure(e, &l.rejected)
		case w := <-l.warnings:
			l.writeWarning(&w)
		case t := <-l.troubles:
			l.writeTrouble(t)
		case e := <-l.misbehaviours:
			l.writeMisbehaviour(e)
		case <-l.windowEnd:
			l.endWindow()
		case <-l.quit:
			for len(l.misbehaviours) > 0 {
				l.writeMisbehaviour(<-l.misbehaviours)
			}
			for len(l.troubles) > 0 {
				l.writeTrouble(<-l.troubles)
			}
			for len(l.warnings) > 0 {
				l.writeWarning(new(<-l.warnings))
			}
			for len(l.expiries) > 0 {
				l.writeFailure(<-l.expiries, &l.expired)
			}
			for len(l.rejections) > 0 {
				l.writeFailure(<-l.rejections, &l.rejected)
			}
			l.endWindow()
			close(l.ended)
			return
		}
	}
}

// admits counts a line, and reports whether the window has room for it.
func (l *eventLog) admits(r *lineCounter) bool {
	if l.windowEnd == nil {
		l.windowEnd = time.After(logWindow)
	}
	r.lines++
	return r.lines <= logBurst
}

func (l *eventLog) writeFailure(e *accumulator.DeliveryError, r *lineCounter) {
	if !l.admits(r) {
		r.skip(e.Records)
		return
	}
	l.warn(e.Error(),
		slog.String("topic", e.Topic), slog.Int("partition", int(e.Partition)), slog.Int("records", e.Records),
		slog.String("cause", e.Cause.String()), slog.Bool("maybe_written", e.MaybeWritten),
		slog.Int("broker", int(e.Broker)), slog.String("address", e.Address), slog.Int("attempts", e.Attempts))
}

func (l *eventLog) writeWarning(w *monitor.Warning) {
	if !l.admits(&l.warned) {
		l.warned.skip(w.Records)
		return
	}
	attrs := []slog.Attr{
		slog.String("topic", w.Topic), slog.Int("partition", int(w.Partition)), slog.Int("records", w.Records),
		slog.String("cause", w.Cause.String()), slog.Int64("time_left_ms", w.TimeLeft.Milliseconds()),
		slog.Int("broker", int(w.Broker)), slog.String("address", w.Address), slog.String("diagnosis", w.Diagnosis),
	}
	if w.Err != nil {
		attrs = append(attrs, slog.Any("error", w.Err))
	}
	l.warn("A batch has used half of its time", attrs...)
}

func (l *eventLog) writeTrouble(t *diagnose.Trouble) {
	if !l.admits(&l.troubled) {
		return
	}
	level, attrs := slog.LevelInfo, []slog.Attr(nil)
	if t.Address != "" {
		attrs = append(attrs, slog.String("address", t.Address))
	}
	if t.Err != nil {
		level, attrs = slog.LevelWarn, append(attrs, slog.Any("error", t.Err))
	}
	if t.Topic != "" {
		attrs = append(attrs, slog.String("topic", t.Topic))
	}
	l.write(level, t.What, attrs...)
}

func (l *eventLog) writeMisbehaviour(e *usercode.Error) {
	if l.admits(&l.misbehaved) {
		l.warn("Code that was given to weir misbehaved", slog.Any("error", e))
	}
}

func (l *eventLog) endWindow() {
	l.windowEnd, l.troubled.lines, l.misbehaved.lines = nil, 0, 0
	l.renew(&l.warned, "More batches used half of their time than are logged one by one")
	l.renew(&l.expired, "More batches expired than are logged one by one")
	l.renew(&l.rejected, "More batches were rejected than are logged one by one")
}

// renew starts r afresh, with a line that counts the batches that got none.
func (l *eventLog) renew(r *lineCounter, message string) {
	r.lines = 0
	if batches := r.batches.Swap(0); batches > 0 {
		l.warn(message, slog.Int64("batches", batches), slog.Int64("records", r.records.Swap(0)))
	}
}

func (l *eventLog) warn(message string, attrs ...slog.Attr) {
	l.write(slog.LevelWarn, message, attrs...)
}

func (l *eventLog) write(level slog.Level, message string, attrs ...slog.Attr) {
	if !l.muted.Load() {
		cmp.Or(l.logger, slog.Default()).LogAttrs(context.Background(), level, message, attrs...)
	}
}
