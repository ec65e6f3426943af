package sender

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/internal/testcluster"
)

// A caller listens only on plain TCP, so these tests cannot use virtual time.
type listenRig struct {
	*Sender
	t       *testing.T
	cluster *testcluster.Cluster
	settled chan uint64 // the goroutine that gave each record its result
}

// newListenRig returns once the reader rests.
func newListenRig(t *testing.T, attention time.Duration) *listenRig {
	t.Helper()
	r := &listenRig{t: t, settled: make(chan uint64, 1)}
	var err error
	r.cluster, err = testcluster.Start(testcluster.Config{Brokers: 1, Loopback: true, AutoCreate: 1})
	r.must(err)
	t.Cleanup(r.cluster.Close)
	acc, err := accumulator.New(accumulator.DefaultConfig(), time.Now())
	r.must(err)
	r.Sender, err = New(acc, DefaultConfig(r.cluster.Addrs()...))
	r.must(err)
	r.attention = attention
	t.Cleanup(func() { r.must(r.Close(context.WithoutCancel(t.Context()))) })
	r.eventually("the reader rests", func() bool {
		r.send(true)
		<-r.settled
		return r.vacant()
	})
	return r
}

func (r *listenRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *listenRig) eventually(what string, holds func() bool) {
	r.t.Helper()
	for start := time.Now(); !holds(); runtime.Gosched() {
		if time.Since(start) > 20*time.Second {
			r.t.Fatalf("it never comes true that %s", what)
		}
	}
}

func (r *listenRig) send(sync bool) {
	r.must(r.Append(&accumulator.Record{Topic: "t"}, accumulator.AppendOptions{Sync: sync, Done: func(result accumulator.Result) {
		if result.Err != nil {
			r.t.Error(result.Err)
		}
		r.settled <- goroutineID()
	}}))
	if sync {
		r.Await()
	}
}

func (r *listenRig) vacant() (vacant bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.conns {
		c.mu.Lock()
		vacant = vacant || c.listening.vacant
		c.mu.Unlock()
	}
	return vacant
}

func TestACallerReadsItsOwnResponseAndTheReaderAnyOther(t *testing.T) {
	r := newListenRig(t, time.Hour)
	r.eventually("a caller reads its response", func() bool {
		r.send(true)
		return <-r.settled == goroutineID()
	})
	r.send(false)
	r.eventually("the reader reads again", func() bool { return len(r.settled) > 0 })
}

func TestACallerLeavesALateResponseToTheReader(t *testing.T) {
	const attention = 40 * time.Millisecond
	r := newListenRig(t, attention)
	r.must(r.cluster.Inject(fault.Slow(5 * attention)))
	r.send(true)
	if <-r.settled == goroutineID() {
		t.Error("the caller listened for the whole wait")
	}
	if stats := r.Stats(); stats.Retries > 0 {
		t.Errorf("its deadline cost %d retries", stats.Retries)
	}
}

func TestARestingReaderComesBackToNoticeAHangUp(t *testing.T) {
	r := newListenRig(t, 40*time.Millisecond)
	r.must(r.cluster.Inject(fault.Refuse()))
	r.eventually("the connection is known to be lost", func() bool { return r.Stats().Connections == 0 })
}
