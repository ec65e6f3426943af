package spool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/spool/internal/admin"
	"github.com/weir/weir/spool/internal/disk"
	"github.com/weir/weir/spool/internal/layout"
	"github.com/weir/weir/spool/internal/ledger"
	"github.com/weir/weir/spool/internal/store"
)

// Errors to look for with [errors.Is].
var (
	// ErrFull means that there is no room under MaxBytes, or on the disk.
	ErrFull = store.ErrFull
	// ErrLocked means that the directory is open already, in this process or in another.
	ErrLocked = disk.ErrLocked
	// ErrFormat means that a later release has written the directory.
	ErrFormat = store.ErrFormat
	// ErrPositionLost means that a transaction may have committed, and that the cluster cannot
	// say whether it did. Its topic waits, until the spool is opened with [Options.ResendInDoubt].
	ErrPositionLost = errors.New("the position is lost")
)

var errClosed = fmt.Errorf("the spool is closed: %w", weir.ErrClosed)

// A Spool is a directory of records on their way to Kafka. It is safe for concurrent use.
type Spool struct {
	// Three goroutines work for it. The store's syncs what is appended. The sender gives what is synced to the
	// producer, or with transactions starts a goroutine and a producer for each topic. The keeper makes
	// checkpoints: it sets records aside, saves how far each topic has come, and deletes what is behind that.

	opts    Options
	given   weir.Config // as the caller gave it
	cfg     weir.Config // that of the producer
	log     *slog.Logger
	limiter logLimiter               // is the handler of log
	rules   *accumulator.Accumulator // holds no records; it knows which a producer would refuse
	store   *store.Store
	reader  *store.Reader // the sender's
	admin   *admin.Client
	shared  *sender // of all topics; nil with transactions

	// Close ends running at once, and finishing when it stops waiting for the broker.
	running, finishing context.Context
	stop, giveUp       context.CancelFunc
	workers            sync.WaitGroup
	closing            sync.Once
	closeErr           error

	wakeSender, wakeKeeper signal
	storeGrew              signal // has the keeper look how far the logs reach
	saveSoon               *time.Timer
	flushes                atomic.Int32           // that are waiting
	shrunk                 atomic.Pointer[string] // a topic for whose sake the shared producer is to be replaced
	checkpointMu           sync.Mutex             // is held over each checkpoint, and comes before mu

	// mu guards what follows, and every topic. It is held over TryProduce, but over no I/O of the disk.
	mu      sync.Mutex
	topics  []*topic      // in the order of the store's logs
	unsaved bool          // a cursor has changed, and saveSoon is set
	saved   chan struct{} // is closed and replaced after each checkpoint
	closed  bool
	keepErr error // of the last checkpoint
	// These blocks wait to be set aside, oldest first. Only a checkpoint takes any off.
	leaving      []*asideBlock
	leavingBytes int64
	connections  connectionFailures

	buffer          ledger.Buffer // with transactions, what the producers share
	closedProducers weir.Stats    // the sum of their counts
}

// Open opens the spool in a directory, which it makes if it is missing, and starts
// to send what is there. It needs no broker to be up.
//
// cfg is that of a producer, and must leave acks=all and idempotence on. No record expires
// but by its own Deadline, so the settings for timeouts of delivery, retries and linger have no effect.
func Open(dir string, cfg weir.Config, opts Options) (*Spool, error) {
	s, err := open(dir, cfg, opts)
	if err != nil {
		return nil, inDir("open", dir, err)
	}
	s.workers.Go(s.keep)
	s.workers.Go(func() { s.admin.KeepRenewed(s.running, s.log) })
	if s.transactional() {
		s.workers.Go(s.shareProducers)
	} else {
		s.workers.Go(s.send)
		s.workers.Go(s.watchPartitions)
	}
	return s, nil
}

func open(dir string, cfg weir.Config, opts Options) (s *Spool, err error) {
	s = &Spool{given: cfg, wakeSender: newSignal(), wakeKeeper: newSignal(), storeGrew: newSignal(), saved: make(chan struct{})}
	s.given.Topics = maps.Clone(cfg.Topics)
	s.connections.byAddress = map[string]connectionFailure{}
	s.log, s.limiter.next = slog.New(&s.limiter), slog.DiscardHandler
	if cfg.Logger != nil {
		s.limiter.next = cfg.Logger.Handler()
	}
	if dir == "" {
		return nil, errors.New("the directory has no name")
	}
	if s.opts, err = opts.effective(); err != nil {
		return nil, err
	}
	if s.cfg, err = producerConfig(cfg); err != nil {
		return nil, err
	}
	s.cfg.Logger = newProducerLog(s, cfg.Logger)
	batching, sending, err := s.cfg.Parts()
	if err != nil {
		return nil, err
	}
	if s.rules, err = accumulator.New(batching, time.Now()); err != nil {
		return nil, err
	}
	producer, err := weir.New(s.cfg)
	if err != nil {
		return nil, err
	}
	var found store.Found
	s.store, found, err = store.Open(dir, store.Config{
		Budget: s.budget(), SyncInterval: s.opts.SyncInterval, TransactionalID: cfg.TransactionalID, Closed: errClosed,
		DropsOldest: func(topic string) bool { return s.given.ForTopic(topic).Overflow == weir.OverflowDropOldest },
		Patience:    s.patience,
		Changed:     s.storeChanged,
	})
	if err != nil {
		return nil, errors.Join(err, producer.Close(context.Background()))
	}
	s.admin, s.reader = admin.New(sending), s.store.NewReader()
	if s.transactional() { // each topic will get its own, and this one only gives the sums their settings
		_ = producer.Close(context.Background()) // it has had no record
		s.closedProducers = producer.Stats()
		s.buffer = ledger.Buffer{Memory: int64(s.cfg.BufferMemory), Producers: s.opts.MaxProducers}
	} else {
		s.shared = &sender{producer: producer, reader: s.reader, wake: s.wakeSender}
	}
	s.running, s.stop = context.WithCancel(context.Background())
	s.finishing, s.giveUp = context.WithCancel(context.Background())
	s.saveSoon, s.unsaved = time.NewTimer(0), true
	s.resume(found)
	return s, nil
}

func inDir(verb, dir string, err error) error {
	return fmt.Errorf("weir: cannot %s the spool %s: %w", verb, dir, unprefixed{err})
}

// unprefixed is an error of package weir within a sentence.
type unprefixed struct{ error }

func (e unprefixed) Error() string { return strings.TrimPrefix(e.error.Error(), "weir: ") }
func (e unprefixed) Unwrap() error { return e.error }

func (s *Spool) budget() ledger.Budget { return ledger.Budget(s.opts.MaxBytes) }
func (s *Spool) transactional() bool   { return s.cfg.TransactionalID != "" }

// Append copies a record into the spool. The record is safe once a sync has covered it. A record
// without a Timestamp gets the present time, and its Tag is not kept.
//
// If the spool is full, Append waits until ctx ends or Config.MaxBlock has passed, and then fails
// with [ErrFull]; Config.Overflow can have it fail at once, or drop the topic's oldest records.
// Like a producer, it refuses a record that is invalid or too large.
func (s *Spool) Append(ctx context.Context, r weir.Record) error {
	if err := s.rules.Check(&r); err != nil {
		return err
	}
	const maxBlock = 1<<31 - 1<<20
	size := layout.MaxRecordSize(&r)
	if size > min(s.budget().MaxRecord(), maxBlock) {
		return fmt.Errorf("%w: it is %d bytes, and a spool takes up to half of MaxBytes, which is %d", weir.ErrRecordTooLarge, size, s.opts.MaxBytes)
	}
	return prefixed(s.store.Append(ctx, &r, size))
}

func (s *Spool) patience(topic string) time.Duration {
	if s.given.ForTopic(topic).Overflow != weir.OverflowBlock {
		return 0
	}
	return s.given.MaxBlock
}

func prefixed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("weir: %w", err)
}

// Sync returns nil once all that was appended before the call is on disk. Calls that overlap share one sync.
//
// After an error those records may be delivered, or lost. If the disk could not take them, as with
// [ErrFull], they are kept in memory and Sync may be called again. If it could not sync
// them, every later Append and Sync fails, while what was synced before is still sent.
func (s *Spool) Sync(ctx context.Context) error { return prefixed(s.store.Sync(ctx)) }

// Flush syncs, and returns nil once all that was appended before the call is in Kafka,
// set aside or dropped. In an outage it waits until ctx ends, and the records stay;
// the error then wraps the cause, if [Stats] has one.
func (s *Spool) Flush(ctx context.Context) error {
	s.flushes.Add(1)
	defer s.flushes.Add(-1)
	goals := s.store.Extents(nil)
	// On a full disk, sending makes the room, and the store tries again by itself.
	if err := s.Sync(ctx); err != nil && !errors.Is(err, ErrFull) {
		return err
	}
	s.refresh()
	s.wakeKeeper.send()
	for {
		s.mu.Lock()
		waiting, halted := s.shortOf(goals)
		saved, closed := s.saved, s.closed
		s.mu.Unlock()
		switch {
		case !waiting:
			return prefixed(halted)
		case closed:
			return prefixed(errClosed)
		}
		select {
		case <-saved:
			if err := s.store.Broken(); err != nil && s.lacksSynced(goals) {
				return prefixed(err)
			}
		case <-ctx.Done():
			return s.explain(ctx.Err())
		}
	}
}

// shortOf reports whether a topic that can go on has yet to reach its goal, and why others cannot.
func (s *Spool) shortOf(goals []store.Extent) (waiting bool, halted error) {
	for i, goal := range goals {
		switch t := s.topics[i]; {
		case t.window.Reached(goal.End) && t.kept >= goal.End:
		case t.halted != nil:
			halted = errors.Join(halted, t.halted)
		default:
			waiting = true
		}
	}
	return waiting, halted
}

func (s *Spool) lacksSynced(goals []store.Extent) bool {
	for i, e := range s.store.Extents(nil)[:len(goals)] {
		if e.Synced < goals[i].End {
			return true
		}
	}
	return false
}

// explain adds what is known of a delay to the error that ended the wait.
func (s *Spool) explain(err error) error {
	stats := s.Stats()
	err = fmt.Errorf("weir: %d record(s) are still in the spool: %w", stats.Waiting, err)
	for _, t := range stats.Topics {
		if t.Err != nil && stats.Err == nil {
			stats.Err = t.Err
		}
	}
	if stats.Err != nil {
		return fmt.Errorf("%w; the last error: %w", err, unprefixed{stats.Err})
	}
	return err
}

// closeGrace is how long Close waits for the answers to what is in flight.
const closeGrace = 2 * time.Second

// Close syncs, stops sending and lets go of the directory. What is not delivered stays for the
// next [Open], and is no error; call [Spool.Flush] first to deliver it. It may be called twice.
//
// So that they need not be repeated, it waits for the records that are in
// flight, until ctx ends and for at most 2 seconds. It syncs even if ctx has ended.
func (s *Spool) Close(ctx context.Context) error {
	s.closing.Do(func() { s.closeErr = prefixed(s.close(ctx)) })
	return s.closeErr
}

func (s *Spool) close(ctx context.Context) error {
	defer s.limiter.endWindow()
	s.keepHoldups()
	s.stop()
	err := s.store.Stop()

	ctx, cancel := context.WithTimeout(ctx, closeGrace)
	defer cancel()
	defer s.giveUp()
	defer context.AfterFunc(ctx, s.giveUp)()
	s.workers.Wait()
	if s.shared != nil {
		closeProducer(ctx, s.shared.producer)
	}

	s.refresh()
	more, failure := s.checkpoint(true)
	for more && failure == nil {
		more, failure = s.checkpoint(true)
	}
	if failure != nil { // records may then repeat as after a crash, but none is lost
		s.log.Warn("The spool cannot write its files", "error", failure)
	}
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	s.mu.Lock()
	s.closed = true
	s.saveSoon.Stop()
	close(s.saved)
	s.mu.Unlock()
	return errors.Join(err, s.store.Close())
}

// A signal wakes a goroutine, or keeps it from its next sleep.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (c signal) send() {
	select {
	case c <- struct{}{}:
	default:
	}
}

// wait returns at the signal, at the end of ctx, or at a time if that is not zero.
func (c signal) wait(ctx context.Context, until time.Time) {
	var due <-chan time.Time
	if !until.IsZero() {
		due = time.After(time.Until(until))
	}
	select {
	case <-c:
	case <-due:
	case <-ctx.Done():
	}
}
