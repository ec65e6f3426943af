package crashtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/internal/testcluster"
	"github.com/weir/weir/spool"
)

var (
	schedules = flag.Uint64("schedules", 400, "how many schedules to play")
	firstSeed = flag.Uint64("first", 0, "the seed of the first")
)

// Each schedule leaves little but garbage, so collecting that seldom halves the time.
func TestMain(m *testing.M) {
	debug.SetGCPercent(500)
	m.Run()
}

func TestSchedules(t *testing.T) {
	var (
		total    tally
		failures int
	)
	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		r, err := play(t, seed, func(*run) {})
		if err != nil {
			t.Errorf("seed %d: %v\n%s", seed, err, strings.Join(r.story, "\n"))
			failures++
		}
		if failures == 10 { // goroutines race, so a seed may not fail twice, and a long run should tell of several
			t.FailNow()
		}
		total.add(&r.tally)
	}
	t.Logf("%d schedules: %+v", *schedules, total)
	if *schedules >= 400 && min(total.Kills, total.PowerCuts, total.FailedSyncs, total.Repeats, total.Aside, total.Damaged, total.Dropped, total.Full,
		total.FailedReads, total.Invalid, total.Isolated) == 0 {
		t.Error("some fault never had an effect")
	}
}

// A tally shows that the schedules reach what they are meant to.
type tally struct {
	Synced, Kills, PowerCuts, FailedSyncs, Full, Repeats, Aside, Damaged, Dropped, LostPositions int64
	// Invalid counts answers with INVALID_RECORD, and Isolated the spools that had to drain beside a stuck topic.
	FailedReads, UnreadableOpens, Invalid, Isolated int64
}

func (t *tally) add(o *tally) {
	*t = tally{
		t.Synced + o.Synced, t.Kills + o.Kills, t.PowerCuts + o.PowerCuts, t.FailedSyncs + o.FailedSyncs, t.Full + o.Full,
		t.Repeats + o.Repeats, t.Aside + o.Aside, t.Damaged + o.Damaged, t.Dropped + o.Dropped, t.LostPositions + o.LostPositions,
		t.FailedReads + o.FailedReads, t.UnreadableOpens + o.UnreadableOpens, t.Invalid + o.Invalid, t.Isolated + o.Isolated,
	}
}

// A record is one that Append took. Its index among them starts its value.
type record struct {
	topic  string
	size   int
	poison bool // the broker will never take it
	hurry  bool // it has a deadline
	synced bool
}

// A run is one schedule under way.
type run struct {
	tally
	rng     *rand.Rand
	dir     string
	machine *machine
	cluster *testcluster.Cluster
	probe   testcluster.Probe
	cfg     weir.Config
	opts    spool.Options
	topics  []string
	// The kinds of fault that this schedule may have, beside the cluster's outages.
	crashes, diskFaults, decays, refusals bool
	forgetful                             bool // the cluster has no position for a process that follows a dead one
	invalids, namesInvalid                bool // some records lack the key that their topic needs, and the broker says which

	mu     sync.Mutex // guards the next three, and Invalid
	armed  bool
	key    kmsg.Key
	detour testcluster.Detour // for the next request with that key

	process       *process
	lives         []spool.Stats // the last of each process
	records       []record
	unsynced      int // the first record that the present process has appended and not synced
	decayed       int64
	unreadableFor time.Duration
	story         []string
	failure       error
}

// A process is one opening of the spool, with the connections that die with it.
type process struct {
	*spool.Spool
	mu    sync.Mutex
	dead  bool
	conns []net.Conn
}

func (p *process) die() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dead = true
	for _, conn := range p.conns {
		_ = conn.Close()
	}
}

func (p *process) isDead() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dead
}

const (
	partitions = 2
	batchLimit = 2000
)

// play runs a schedule, whose settings adjust may change first.
func play(t *testing.T, seed uint64, adjust func(*run)) (r *run, err error) {
	t.Helper()
	synctest.Test(t, func(*testing.T) {
		r = newRun(seed)
		defer machines.Delete(r.dir)
		defer r.cluster.Close()
		adjust(r)
		r.open()
		for range 10 + r.rng.IntN(30) {
			r.step()
			if r.process.isDead() {
				r.reopen()
			}
		}
		r.finish()
		err = errors.Join(r.failure, r.check())
	})
	return r, err
}

func pick[T any](r *run, choices ...T) T { return choices[r.rng.IntN(len(choices))] }

func (r *run) chance(percent int) bool { return r.rng.IntN(100) < percent }

func (r *run) tell(format string, args ...any) {
	r.story = append(r.story, time.Now().Format("04:05.000 ")+fmt.Sprintf(format, args...))
}

func (r *run) fail(format string, args ...any) {
	r.failure = errors.Join(r.failure, fmt.Errorf(format, args...))
}

func newRun(seed uint64) *run {
	r := &run{rng: rand.New(rand.NewPCG(seed, 1)), dir: strconv.FormatUint(seed, 10), machine: newMachine(rand.New(rand.NewPCG(seed, 2)))}
	machines.Store(r.dir, r.machine)
	r.cluster = must(testcluster.Start(testcluster.Config{Brokers: pick(r, 1, 2), Probe: &r.probe}))
	for i := range pick(r, 1, 1, 2, 3) {
		r.topics = append(r.topics, fmt.Sprint("t", i))
		must(0, errors.Join(r.cluster.CreateTopic(r.topics[i], partitions), r.cluster.LimitBatchSize(r.topics[i], batchLimit), r.cluster.RequireKeys(r.topics[i], true)))
	}
	r.cfg = weir.DefaultConfig(r.cluster.Addrs()...)
	r.cfg.BatchSize, r.cfg.BufferMemory, r.cfg.MaxBlock = pick(r, 200, 1500), pick(r, 32<<10, 1<<20), time.Second
	r.cfg.RequestTimeout, r.cfg.TransactionTimeout = 4*time.Second, pick(r, 5*time.Second, time.Minute)
	r.cfg.RetryBackoff, r.cfg.ReconnectBackoff = 300*time.Millisecond, 300*time.Millisecond
	r.opts = spool.Options{
		MaxBytes: pick[int64](r, 16<<10, 64<<10, 256<<10), MaxRepeats: pick(r, 4, 30, 0),
		SyncInterval: pick(r, 10*time.Millisecond, time.Second, time.Minute), MaxProducers: pick(r, 1, 2, 0),
	}
	switch kind := r.rng.IntN(100); {
	case kind < 40:
		r.cfg.TransactionalID = "spool"
	case kind < 50:
		r.cfg.Overflow, r.opts.MaxBytes = weir.OverflowDropOldest, 16<<10
	}
	r.crashes, r.diskFaults, r.decays, r.refusals = r.chance(85), r.chance(50), r.chance(15), r.chance(40)
	r.forgetful = r.cfg.TransactionalID != "" && r.chance(10)
	r.invalids, r.namesInvalid = r.chance(25), r.chance(50)
	r.probe.Divert(r.divert)
	r.tell("%q, %v, %d topics, %+v", r.cfg.TransactionalID, r.cfg.Overflow, len(r.topics), r.opts)
	return r
}

func (r *run) divertNext(key kmsg.Key, detour testcluster.Detour) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.armed, r.key, r.detour = true, key, detour
}

// divert plays the detour that is armed, or else has the broker name invalid records if it is one that does.
func (r *run) divert(req testcluster.Request) testcluster.Detour {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.armed && req.Body.Key() == r.key.Int16() {
		r.armed = false
		return r.detour
	}
	keyless := make([][]kmsg.ProduceResponseTopicPartitionErrorRecord, len(req.Batches))
	found := false
	for i, b := range req.Batches {
		for j, record := range b.Records {
			if record.Key == nil {
				keyless[i], found = append(keyless[i], kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: int32(j)}), true
			}
		}
	}
	if found {
		r.Invalid++
	}
	if !found || !r.namesInvalid {
		return testcluster.Detour{}
	}
	return testcluster.Detour{Edit: func(resp kmsg.Response) {
		for _, topic := range resp.(*kmsg.ProduceResponse).Topics {
			for i := range topic.Partitions {
				if topic.Partitions[i].ErrorCode == kerr.InvalidRecord.Code {
					topic.Partitions[i].ErrorRecords = keyless[0]
				}
				keyless = keyless[1:]
			}
		}
	}}
}

// open starts a process. Only a disk that is failing may keep it from that.
func (r *run) open() {
	// What an opener finds it may send, so that must be safe from then on. After a failed sync it need not be.
	var found []int
	if r.process != nil && r.process.isDead() && !r.diskFaults {
		for record, err := range spool.ReadWaiting(r.dir) {
			if i, unknown := r.indexOf(record.Topic, record.Value); err == nil && unknown == nil {
				found = append(found, i)
			}
		}
	}
	for attempt := 0; ; attempt++ {
		p, life, cfg := new(process), len(r.lives), r.cfg
		counted := make(chan struct{}) // a failure in sending would add to the repeats that the crash has left
		cfg.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			select {
			case <-counted:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.dead {
				return nil, errDead
			}
			conn, err := r.cluster.Dial(ctx, network, address)
			if err == nil {
				r.cluster.Attribute(conn, life)
				p.conns = append(p.conns, conn)
			}
			return conn, err
		}
		m, healthy := r.machine, false
		m.locked(func() {
			if attempt > 1 {
				m.fuse, m.failWrites, m.failSyncs, m.failOthers, m.failReads = 0, 0, 0, 0, 0
			}
			// Open waits so long for what it cannot read. After that it may take the state for lost, which halts transactions.
			patience := time.Now().Add(3 * time.Second)
			unreadable := m.failReads > 0 && m.failReadsUntil.After(patience)
			if unreadable && r.cfg.TransactionalID != "" {
				m.failReadsUntil, unreadable = patience, false
			}
			if unreadable {
				r.UnreadableOpens++
			}
			m.died, healthy = p.die, m.fuse+m.failWrites+m.failSyncs+m.failOthers == 0 && !unreadable
		})
		var err error
		if p.Spool, err = spool.Open(r.dir, cfg, r.opts); err == nil {
			r.process, r.unsynced = p, len(r.records)
			for _, i := range found {
				r.records[i].synced = r.records[i].synced || attempt == 0
			}
			repeats := p.Stats().PossibleRepeats
			close(counted)
			r.tell("life %d, with %d possible repeats", life, repeats)
			if !r.diskFaults && r.opts.MaxRepeats > 0 && repeats > int64(len(r.topics)*r.opts.MaxRepeats) {
				r.fail("%d records may repeat, which is more than MaxRepeats allows", repeats)
			}
			return
		}
		r.tell("%v", err)
		if healthy {
			r.fail("on a sound disk: %w", err)
			m.locked(func() { m.capacity = 0 })
		}
		if attempt > 3 {
			panic(err)
		}
	}
}

// stop closes the spool. For a process that has died, that only ends its goroutines.
func (r *run) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), pick(r, 0, time.Minute))
	defer cancel()
	r.synced(r.process.Close(ctx))
	stats := r.process.Stats()
	r.lives = append(r.lives, stats)
	r.tell("closed with %d waiting, %d delivered, %d possible repeats, %d damaged; %v %v",
		stats.Waiting, stats.Delivered, stats.PossibleRepeats, stats.Damaged, stats.Err, stats.Topics)
}

func (r *run) reopen() {
	r.stop()
	if r.process.isDead() && r.forgetful {
		r.hidePosition()
	}
	if r.process.isDead() && r.chance(20) {
		r.arm(1 + r.rng.IntN(12)) // it dies again while it recovers
	}
	r.open()
}

// synced notes the result of a call that syncs.
func (r *run) synced(err error) {
	if err != nil {
		r.tell("%v", err)
		if strings.Contains(err.Error(), "a sync has failed") && !r.process.isDead() {
			r.FailedSyncs++
		}
		return
	}
	for ; r.unsynced < len(r.records); r.unsynced++ {
		r.records[r.unsynced].synced = true
		r.Synced++
	}
}

// arm has the process die at one of its next changes to the disk, or at once.
func (r *run) arm(changes int) {
	m, cut := r.machine, r.chance(60)
	r.tell("dies after %d changes, power cut %v", changes, cut)
	if cut {
		r.PowerCuts++
	} else {
		r.Kills++
	}
	m.locked(func() {
		m.fuse, m.cutPower = changes, cut
		if changes == 0 {
			m.die()
		}
	})
}

func (r *run) step() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	switch n := r.rng.IntN(100); {
	case n < 30:
		r.append(ctx)
	case n < 45:
		r.tell("sync")
		r.synced(r.process.Sync(ctx))
	case n < 48:
		r.tell("flush")
		r.synced(r.process.Flush(ctx))
	case n < 63:
		time.Sleep(time.Duration(pick(r, 1, 3, 20, 200, 1500, 6000)) * time.Millisecond)
	case n < 73:
		r.strikeCluster()
	case n < 80:
		r.tell("heal the cluster")
		must(0, r.cluster.Inject(fault.Heal()))
	case n < 90 && r.crashes:
		r.arm(pick(r, 0, 1+r.rng.IntN(10), 1+r.rng.IntN(60)))
	case n < 96 && r.diskFaults:
		r.strikeDisk()
	case n >= 98 && r.decays:
		r.decay()
	case n >= 96 && r.crashes:
		r.reopen()
	}
}

func (r *run) append(ctx context.Context) {
	topic, first := pick(r, r.topics...), len(r.records)
	for range pick(r, 1, 5, 20, 60) {
		out := weir.Record{Topic: topic, Key: []byte{byte(r.rng.IntN(4))}}
		in := record{topic: topic, size: pick(r, 10, 60, 200)}
		switch n := r.rng.IntN(200); {
		case r.cfg.Overflow == weir.OverflowDropOldest:
			in.size *= 2
		case n >= 194 && r.invalids:
			in.poison, out.Key = true, nil
			if n >= 198 { // it may expire in a batch that it then spoils
				in.hurry, out.Deadline = true, time.Now().Add(time.Duration(pick(r, 30, 3000))*time.Millisecond)
			}
		case n == 0:
			in.poison, in.size = true, batchLimit
		case n == 1:
			in.poison, out.Partition = true, weir.To(partitions)
		case n < 5:
			in.hurry, out.Deadline = true, time.Now().Add(time.Duration(pick(r, -1, 30, 3000))*time.Millisecond)
		case n < 10:
			out.Partition = weir.To(r.rng.Int32N(partitions))
		}
		out.Value = valueOf(len(r.records), in.size)
		if err := r.process.Append(ctx, out); err != nil {
			r.tell("%v", err)
			if errors.Is(err, spool.ErrFull) {
				r.Full++
			}
			break
		}
		r.records = append(r.records, in)
	}
	r.tell("appended %d to %d to %s", first, len(r.records)-1, topic)
}

func valueOf(index, size int) []byte { return fmt.Appendf(nil, "%0*d", size, index) }

func (r *run) strikeCluster() {
	topic, broker := pick(r, r.topics...), r.rng.Int32N(int32(len(r.cluster.Addrs())))
	if r.refusals && r.chance(40) {
		r.refuse(topic)
		return
	}
	f := pick(r,
		fault.Refuse(), fault.Refuse().On(broker), fault.Cut(), fault.Silence().On(broker), fault.StoreSilently().On(broker),
		fault.Slow(30*time.Millisecond), fault.Slow(5*time.Millisecond), fault.DeliverLate(time.Second).On(broker),
		fault.LoseLeader().In(topic, 0), fault.MoveLeader(broker).In(topic),
		fault.Error("NOT_ENOUGH_REPLICAS").In(topic), fault.Error("REQUEST_TIMED_OUT").In(topic, 1),
	)
	r.tell("%v", f)
	must(0, r.cluster.Inject(f))
}

// refuse brings about what is no mere outage: a producer gives records up, or a position is not there.
func (r *run) refuse(topic string) {
	switch n := r.rng.IntN(4); {
	case n == 0:
		r.tell("%s is forbidden", topic)
		must(0, r.cluster.Inject(fault.Error("TOPIC_AUTHORIZATION_FAILED").In(topic)))
	case r.cfg.TransactionalID != "" && n == 1:
		r.tell("a commit is not answered")
		r.divertNext(kmsg.EndTxn, testcluster.Detour{Garble: func([]byte) []byte { return nil }})
	case r.cfg.TransactionalID != "":
		r.hidePosition()
	case n == 1:
		r.tell("one request is refused")
		r.divertNext(kmsg.Produce, testcluster.Detour{Refuse: func(testcluster.Batch) *kerr.Error { return kerr.TopicAuthorizationFailed }})
	default:
		r.tell("one request is stored, and fails")
		r.divertNext(kmsg.Produce, testcluster.Detour{Edit: func(resp kmsg.Response) {
			resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode = kerr.UnknownServerError.Code
		}})
	}
}

func (r *run) hidePosition() {
	r.tell("a position is gone")
	r.divertNext(kmsg.OffsetFetch, testcluster.Detour{Edit: func(resp kmsg.Response) {
		for _, topic := range resp.(*kmsg.OffsetFetchResponse).Topics {
			topic.Partitions[0].Offset = -1
		}
	}})
	r.LostPositions++
}

func (r *run) strikeDisk() {
	m, rate, slack, kind := r.machine, pick(r, 5, 30, 100), pick[int64](r, 1, 500, 3000), r.rng.IntN(9)
	// Reads fail for under a minute in all, since what stays unreadable for longer counts as damage.
	spell := min(pick(r, 50*time.Millisecond, 2*time.Second, 20*time.Second), 40*time.Second-r.unreadableFor)
	r.tell("disk fault %d, %d%%, slack %d, for %v", kind, rate, slack, spell)
	m.locked(func() {
		switch kind {
		case 0:
			m.failWrites = rate
		case 1:
			m.failSyncs = rate
		case 2:
			m.failOthers = rate
		case 3, 4:
			m.capacity, m.copyOnWrite = m.used()+slack, kind == 4
		case 5:
			m.failReads, m.failReadsUntil = rate, time.Now().Add(spell)
			r.unreadableFor += spell
		default:
			m.heal()
		}
	})
}

func (m *machine) heal() {
	m.failWrites, m.failSyncs, m.failOthers, m.failReads, m.capacity = 0, 0, 0, 0, 0
}

// decay flips a bit while the spool is closed.
func (r *run) decay() {
	m, kind := r.machine, pick(r, ".log", ".log", "state")
	m.locked(func() { m.heal(); m.fuse = 0 })
	r.stop()
	m.locked(func() {
		if !r.process.isDead() && r.lives[len(r.lives)-1].Err == nil && m.decay(kind) {
			r.tell("a bit has flipped in a file with %s", kind)
			r.decayed++
		}
	})
	r.open()
}

// finish heals everything, and demands that the spool drains.
func (r *run) finish() {
	r.tell("heal all")
	r.machine.locked(func() { r.machine.heal(); r.machine.fuse = 0 })
	r.divertNext(-1, testcluster.Detour{})
	must(0, r.cluster.Inject(fault.Heal()))
	if len(r.topics) > 1 && r.LostPositions == 0 && r.chance(30) {
		r.drainBesideAStuckTopic()
	}
	flush := func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
		defer cancel()
		return r.process.Flush(ctx)
	}
	err := flush()
	if err != nil && (r.process.isDead() || strings.Contains(err.Error(), "a sync has failed") || r.LostPositions > 0 && errors.Is(err, spool.ErrPositionLost)) {
		r.stop()
		r.open()
		err = flush()
	}
	r.synced(err)
	if err != nil {
		r.fail("it does not drain: %w", err)
	}
	r.stop()
	r.cluster.Settle()
	r.FailedReads = r.machine.failedReads
}

func (r *run) drainBesideAStuckTopic() {
	stuck := r.topics[0]
	f := pick(r, fault.LoseLeader().In(stuck), fault.Error("NOT_ENOUGH_REPLICAS").In(stuck))
	r.tell("%v", f)
	must(0, r.cluster.Inject(f))
	defer func() { must(0, r.cluster.Inject(fault.Heal())) }()
	if r.process.Sync(context.Background()) != nil || r.process.isDead() {
		return
	}
	r.Isolated++
	othersWait := func(t spool.TopicStats) bool { return t.Topic != stuck && t.Waiting > 0 }
	for began := time.Now(); slices.ContainsFunc(r.process.Stats().Topics, othersWait); time.Sleep(time.Second) {
		if time.Since(began) > 10*time.Minute {
			r.fail("a stuck topic holds up others: %+v", r.process.Stats().Topics)
			return
		}
	}
}
