package stress

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/internal/testcluster"
	"github.com/weir/weir/spool"
)

// The crash tests have one caller and a disk that fails. Here the disk is sound and real, and the callers are many.
func TestStormOnASpoolLosesNothing(t *testing.T) {
	var (
		total                 spool.Stats
		played, reopens, full int64
	)
	eachSeed(t, rounds(8), chosenClock(), func(t *testing.T, seed uint64) {
		t.Helper()
		r := newSpoolRound(t, seed, chosenClock())
		r.run()
		r.check()
		total = sumOf(append(r.closed, total))
		played, reopens, full = played+1, reopens+int64(len(r.closed)-1), full+r.full.Load()
	})
	t.Logf("%d rounds, %d reopenings, %d appends found it full; %d delivered, %d rejected, %d expired, %d dropped, %d evicted, %d possible repeats",
		played, reopens, full, total.Delivered, total.Rejected, total.Expired, total.Dropped, total.Evicted, total.PossibleRepeats)
	if played >= 8 && min(reopens, full, total.Delivered, total.Rejected, total.Expired) == 0 {
		t.Error("the storm was too mild to show anything")
	}
}

const (
	spoolCallers   = 6
	spoolCallsEach = 80
	batchLimit     = 2000 // of the topics
	spoolTick      = 10 * time.Millisecond
)

// A spoolRound is the life of one directory.
type spoolRound struct {
	t        *testing.T
	seed     uint64
	cluster  *testcluster.Cluster
	scissors scissors
	dir      string
	cfg      weir.Config
	opts     spool.Options

	open   atomic.Pointer[spool.Spool] // callers go on using it while it is closed
	closed []spool.Stats               // the last of each opening
	full   atomic.Int64

	mu     sync.Mutex
	offers []offer             // a record's value is its index here
	aside  map[int]spool.Entry // all that has been seen set aside
}

// An offer is a record that was given to Append.
type offer struct {
	weir.Record
	caller     int
	accepted   bool
	unsendable bool // the broker will never take it
}

func newSpoolRound(t *testing.T, seed uint64, clock clock) *spoolRound {
	t.Helper()
	r := &spoolRound{t: t, seed: seed, dir: filepath.Join(t.TempDir(), "spool"), aside: map[int]spool.Entry{}}
	mode := mode(seed%2 == 1)
	var (
		layout testcluster.Config
		err    error
	)
	layout.Apply([]testcluster.Option{layoutOf(seed, clock, mode)})
	r.cluster, err = testcluster.Start(layout)
	r.must(err)
	t.Cleanup(r.cluster.Close)
	for _, topic := range topics {
		r.must(errors.Join(r.cluster.CreateTopic(topic, partitions), r.cluster.LimitBatchSize(topic, batchLimit)))
	}

	random := streamOf(seed, settingsStream)
	r.scissors.random = streamOf(seed, cutStream)
	r.cfg = weir.DefaultConfig(r.cluster.Addrs()...)
	choose(random, &r.cfg, [][]string{
		{"batch.size", "300", "1500", "16384"},
		{"buffer.memory", "20000", "33554432"},
		{"max.block.ms", "20", "500"},
		{"request.timeout.ms", "100", "1000"},
		{"retry.backoff.ms", "5", "100"},
		{"max.in.flight", "1", "5", "5"},
		{"topics[payments].buffer.memory", "6000", "33554432"},
		{"topics[payments].compression.type", "none", "snappy"},
		{"topics[payments].buffer.overflow", "block", "fail", "drop-oldest"},
	})
	if mode == transactional {
		choose(random, &r.cfg, [][]string{
			{"transactional.id", "storm"},
			{"transaction.timeout.ms", "500", "60000"},
			{"topics[payments].buffer.overflow", "block", "fail"},
		})
	}
	r.opts = spool.Options{
		MaxBytes: pick[int64](random, 16<<10, 16<<10, 64<<10, 1<<20), MaxRepeats: pick(random, 8, 0, 0),
		SyncInterval: pick(random, spoolTick, time.Second), MaxProducers: pick(random, 1, 0),
	}
	return r
}

func (r *spoolRound) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *spoolRound) inject(faults ...fault.Fault) {
	if err := r.cluster.Inject(faults...); err != nil {
		r.t.Error(err)
	}
}

// openSpool marks what each opening writes to the log with its number.
func (r *spoolRound) openSpool() {
	cfg, opening := r.cfg, len(r.closed)
	cfg.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := r.cluster.Dial(ctx, network, address)
		if err == nil {
			r.cluster.Attribute(conn, opening)
		}
		return conn, err
	}
	if r.seed%3 != 0 {
		cfg.Dial = r.scissors.wrap(cfg.Dial)
	}
	s, err := spool.Open(r.dir, cfg, r.opts)
	r.must(err)
	r.open.Store(s)
}

func (r *spoolRound) closeSpool(patience time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s := r.open.Load()
	if err := s.Close(ctx); err != nil {
		r.t.Errorf("Close returned %v", err)
	}
	stats := s.Stats()
	if r.closed = append(r.closed, stats); stats.Producer.BufferedBytes != 0 {
		r.t.Errorf("after Close, %d bytes are buffered", stats.Producer.BufferedBytes)
	}
}

func (r *spoolRound) run() {
	r.openSpool()
	var calling, breaking sync.WaitGroup
	ctx, calm := context.WithCancel(r.t.Context())
	breaking.Go(func() { breakThings(ctx, streamOf(r.seed, faultStream), spoolTick, r.inject) })
	for i := range spoolCallers {
		c := spoolCaller{spoolRound: r, number: i, random: streamOf(r.seed, firstCallerStream+uint64(i))}
		calling.Go(func() {
			for range spoolCallsEach {
				c.call()
			}
		})
	}
	breaking.Go(func() { calling.Wait(); calm() })
	for random := streamOf(r.seed, ownerStream); ctx.Err() == nil; {
		time.Sleep(time.Duration(random.IntN(100)) * spoolTick)
		if random.IntN(2) == 0 {
			r.closeSpool(pick(random, 0, spoolTick, time.Minute))
			r.openSpool()
		}
	}
	breaking.Wait()
	r.scissors.blunt.Store(true)
	r.inject(fault.Heal())

	ctx, cancel := context.WithTimeout(r.t.Context(), 100*time.Second)
	defer cancel()
	if err := r.open.Load().Flush(ctx); err != nil {
		r.t.Errorf("it does not drain: %v", err)
	}
	r.closeSpool(time.Minute)
	r.cluster.Settle()
}

// A spoolCaller makes random calls, one at a time.
type spoolCaller struct {
	*spoolRound
	number int
	random *rand.Rand
	sure   []int // its records that can be neither set aside nor dropped, since it last looked for them
}

func (c *spoolCaller) call() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(pick(c.random, 0, 1, 10, 30))*spoolTick)
	defer cancel()
	var err error
	switch n, s := c.random.IntN(100), c.open.Load(); {
	case n < 80:
		err = c.append(ctx, s)
	case n < 88:
		if err = s.Sync(ctx); err == nil {
			c.findRecords("Sync", c.readWaiting())
		}
	case n < 92:
		if err = s.Flush(ctx); err == nil {
			c.findRecords("Flush", map[int]bool{})
		}
	case n < 94:
		if last, found := c.readAside(); found {
			err = s.DiscardSetAside(last)
		}
	case n < 96:
		_, err = spool.Inspect(c.dir)
	default:
		if stats := s.Stats(); stats.Bytes > c.opts.MaxBytes || stats.Waiting < 0 || stats.Err != nil {
			c.t.Errorf("Stats returned %+v and %v", stats.Contents, stats.Err)
		}
	}
	if err != nil && !errors.Is(err, weir.ErrClosed) && !errors.Is(err, ctx.Err()) {
		c.t.Errorf("a call returned %v", err)
	}
	time.Sleep(time.Duration(pick(c.random, 0, 0, 0, 1, 1, 5)) * spoolTick)
}

func (c *spoolCaller) append(ctx context.Context, s *spool.Spool) error {
	o := offer{Record: weir.Record{Topic: pick(c.random, topics...), Key: []byte{byte(c.random.IntN(8))}}, caller: c.number}
	size := pick(c.random, 10, 100, 300, 600)
	switch n := c.random.IntN(100); {
	case n == 0:
		o.Topic, o.unsendable, size = topics[0], true, batchLimit // that topic is never compressed
	case n == 1:
		o.Partition, o.unsendable = weir.To(partitions), true
	case n < 10:
		o.Deadline = time.Now().Add(time.Duration(pick(c.random, 1, 2, 10, 100)) * spoolTick)
	case n < 30:
		o.Partition = weir.To(c.random.Int32N(partitions))
	}
	c.mu.Lock()
	index := len(c.offers)
	o.Value = fmt.Appendf(nil, "%0*d", size, index)
	c.offers = append(c.offers, o)
	c.mu.Unlock()

	record := o.Record
	record.Value = slices.Clone(o.Value)
	err := s.Append(ctx, record)
	clear(record.Value)
	if errors.Is(err, spool.ErrFull) {
		c.full.Add(1)
		return nil
	}
	if err == nil && !o.maySetAside() && !c.drops(o.Topic) {
		c.sure = append(c.sure, index)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offers[index].accepted = err == nil
	return err
}

func (o offer) maySetAside() bool { return o.unsendable || !o.Deadline.IsZero() }

func (r *spoolRound) drops(topic string) bool {
	return r.cfg.ForTopic(topic).Overflow == weir.OverflowDropOldest
}

// findRecords demands that the caller's records are in Kafka, unless they were found a moment ago.
func (c *spoolCaller) findRecords(after string, found map[int]bool) {
	for _, e := range c.delivered() {
		found[c.indexOf(e.Topic, e.Value)] = true
	}
	if missing := slices.DeleteFunc(c.sure, func(i int) bool { return found[i] }); len(missing) > 0 {
		c.t.Errorf("after %s, the records %v are missing", after, missing)
	}
	c.sure = nil
}

func (r *spoolRound) readWaiting() map[int]bool {
	waiting := map[int]bool{}
	for record, err := range spool.ReadWaiting(r.dir) {
		if err != nil {
			r.t.Errorf("ReadWaiting gave %v", err)
			continue
		}
		waiting[r.indexOf(record.Topic, record.Value)] = true
	}
	return waiting
}

// readAside notes what is set aside, and returns the number of the last entry.
func (r *spoolRound) readAside() (last int64, found bool) {
	for e, err := range spool.ReadSetAside(r.dir) {
		if err != nil {
			r.t.Errorf("ReadSetAside gave %v", err)
			continue
		}
		index := r.indexOf(e.Record.Topic, e.Record.Value)
		r.mu.Lock()
		r.aside[index], last, found = e, e.Number, true
		r.mu.Unlock()
	}
	return last, found
}

// delivered returns what a read_committed consumer gets.
func (r *spoolRound) delivered() (all []testcluster.Entry) {
	read := r.cluster.Entries
	if r.cfg.TransactionalID != "" {
		read = r.cluster.Committed
	}
	for _, topic := range topics {
		entries, err := read(topic)
		if err != nil {
			r.t.Error(err)
		}
		all = append(all, entries...)
	}
	return all
}

func (r *spoolRound) indexOf(topic string, value []byte) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	i, err := strconv.Atoi(string(value))
	if err != nil || i >= len(r.offers) || r.offers[i].Topic != topic || !slices.Equal(r.offers[i].Value, value) {
		r.t.Errorf("nobody appended %q to %s", value, topic)
		return 0
	}
	return i
}
