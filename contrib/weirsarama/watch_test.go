package weirsarama_test

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/IBM/sarama"
	"github.com/eapache/go-resiliency/breaker"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/weirtest"
)

// A tally has the results of an async producer, by the messages' numbers.
type tally struct {
	sarama.AsyncProducer
	r       *rig
	sent    int
	errs    map[int]error // nil for a success
	reading sync.WaitGroup
}

func (r *rig) tally() *tally {
	c := &tally{AsyncProducer: r.async(), r: r, errs: make(map[int]error)}
	c.reading.Go(func() {
		for {
			var result *sarama.ProducerError
			select {
			case msg := <-c.Successes():
				result = &sarama.ProducerError{Msg: msg}
			case result = <-c.Errors():
			}
			if result == nil || result.Msg == nil {
				return
			}
			n := result.Msg.Metadata.(int)
			if _, isRepeated := c.errs[n]; isRepeated {
				r.Errorf("message %d has two results", n)
			}
			c.errs[n] = result.Err
		}
	})
	return c
}

func (c *tally) send(count, size int) {
	for range count {
		msg := order(c.sent)
		msg.Value, msg.Partition = make(sarama.ByteEncoder, size), int32(c.sent%2)
		c.Input() <- msg
		c.sent++
	}
}

// close returns how many messages failed, each of which must have done so with want or after failed lookups.
func (c *tally) close(want error) (failed int) {
	c.r.Helper()
	c.AsyncClose()
	if c.reading.Wait(); len(c.errs) != c.sent {
		c.r.Errorf("%d of %d messages have a result", len(c.errs), c.sent)
	}
	for _, err := range c.errs {
		if err != nil {
			if failed++; !errors.Is(err, want) && !errors.Is(err, breaker.ErrBreakerOpen) {
				c.r.Fatalf("got %v, want %v", err, want)
			}
		}
	}
	return failed
}

func (r *rig) idempotent() {
	r.transactional()
	r.conf.Producer.Transaction.ID = ""
}

// separateClient prepares for cutOffClient. sarama's client holds a mutex while it waits
// for a silent broker, which would stop the clock of synctest.
func (r *rig) separateClient() {
	ctx, cancel := context.WithCancel(r.Context())
	r.cutOffClient, r.tune = cancel, func(cfg *weir.Config) { cfg.Dial = r.Config().Dial }
	r.conf.Net.Proxy.Dialer = dialer(func(_ context.Context, network, address string) (net.Conn, error) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		conn, err := r.Config().Dial(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	})
}

func (r *rig) wantTime(what string, began time.Time, least, most time.Duration) {
	r.Helper()
	if took := time.Since(began); took < least || took > most {
		r.Errorf("%s took %v, not %v to %v", what, took, least, most)
	}
}

func TestNothingFailsWhileTheBrokerAcknowledges(t *testing.T) {
	for name, c := range map[string]struct {
		fault       fault.Fault
		readTimeout time.Duration
		retries     int
	}{
		"quota":                     {fault.Throttle(15_000), 30 * time.Second, 3},
		"pauses beyond the timeout": {fault.Throttle(2_000), 2 * time.Second, 0},
		"slow":                      {fault.Slow(400 * time.Millisecond), 2 * time.Second, 1},
		"nearly silent":             {fault.Slow(25 * time.Second), 30 * time.Second, 0},
		"thin link":                 {fault.ThinLink(15_000), 30 * time.Second, 3},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, 2, func(r *rig) {
				r.conf.Net.ReadTimeout, r.conf.Producer.Retry.Max, r.conf.Producer.MaxMessageBytes = c.readTimeout, c.retries, 100_000
				p := r.tally()
				r.Inject(c.fault)
				p.send(3000, 1000)
				if failed := p.close(sarama.ErrRequestTimedOut); failed > 0 || len(r.Records("orders")) != 3000 {
					r.Errorf("%d failed, and %d are stored", failed, len(r.Records("orders")))
				}
			})
		})
	}
}

// outages has what goes wrong, and when and how a message then fails under sarama's defaults.
var outages = map[string]struct {
	begin       func(*rig)
	least, most time.Duration
	want        error
}{
	"refused":       {func(r *rig) { r.Inject(fault.Refuse()) }, 3 * time.Second, 5 * time.Second, sarama.ErrOutOfBrokers},
	"silent":        {func(r *rig) { r.cutOffClient(); r.Inject(fault.Silence()) }, 2 * time.Minute, 4 * time.Minute, sarama.ErrOutOfBrokers},
	"no leader":     {func(r *rig) { r.Inject(fault.LoseLeader()) }, 3 * time.Second, 5 * time.Second, sarama.ErrLeaderNotAvailable},
	"deleted topic": {func(r *rig) { r.DeleteTopic("orders") }, 3 * time.Second, 5 * time.Second, sarama.ErrUnknownTopicOrPartition},
	"refused after an attempt": {func(r *rig) {
		r.Inject(fault.StoreSilently())
		time.AfterFunc(100*time.Millisecond, func() { r.Inject(fault.Refuse()) })
	}, 3 * time.Second, 5 * time.Second, sarama.ErrOutOfBrokers},
}

func inEachOutage(t *testing.T, test func(r *rig, begin func(), least, most time.Duration, want error)) {
	t.Helper()
	for name, c := range outages {
		for mode, set := range map[string]func(*rig){"plain": func(*rig) {}, "idempotent": (*rig).idempotent} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				inRig(t, 2, func(r *rig) {
					set(r)
					r.separateClient()
					test(r, func() { c.begin(r) }, c.least, c.most, c.want)
				})
			})
		}
	}
}

func TestAnOutageFailsAMessageWhenSaramaWould(t *testing.T) {
	inEachOutage(t, func(r *rig, begin func(), least, most time.Duration, want error) {
		p := r.sync()
		must(r.T, send(p, order(0)))
		begin()
		began := time.Now()
		if err := send(p, order(0)); !errors.Is(err, want) {
			r.Errorf("got %v, want %v", err, want)
		}
		r.wantTime("the failure", began, least, most)
		if r.Inject(fault.Heal()); errors.Is(want, sarama.ErrUnknownTopicOrPartition) {
			r.CreateTopic("orders", 2)
		}
		must(r.T, send(p, order(0)))
	})
}

func TestCloseDoesNotOutlastTheRetries(t *testing.T) {
	inEachOutage(t, func(r *rig, begin func(), least, most time.Duration, want error) {
		p := r.tally()
		p.send(2, 10)
		time.Sleep(time.Second)
		begin()
		began := time.Now()
		if p.send(3000, 1000); p.close(want) != 3000 {
			r.Error("not all have failed")
		}
		r.wantTime("Close", began, least, most)
	})
}

func TestAnOutageOutlastsAFullBuffer(t *testing.T) {
	inRig(t, 2, func(r *rig) {
		r.idempotent()
		r.tune = func(cfg *weir.Config) { cfg.BufferMemory = 256 << 10 }
		p := r.tally()
		p.send(2, 10)
		time.Sleep(time.Second)
		r.Inject(fault.Refuse())
		began := time.Now()
		if p.send(600, 1000); p.close(sarama.ErrOutOfBrokers) != 600 {
			r.Error("not all have failed")
		}
		r.wantTime("three or four buffers", began, 9*time.Second, 20*time.Second)
	})
}

func TestAnOutageWithinTheRetriesFailsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		set    func(*rig)
		length time.Duration
	}{
		"defaults":     {func(*rig) {}, 3 * time.Second},
		"lingering":    {func(r *rig) { r.conf.Producer.Flush.Frequency = time.Minute }, 10 * time.Second},
		"many retries": {func(r *rig) { r.conf.Producer.Retry.Max = 100 }, time.Minute},
		"a timeout":    {func(r *rig) { r.tune = func(cfg *weir.Config) { cfg.DeliveryTimeout = time.Hour } }, 10 * time.Minute},
	} {
		inRig(t, 2, func(r *rig) {
			c.set(r)
			p := r.tally()
			for range 3 { // each has all the retries
				p.send(2, 10)
				time.Sleep(time.Second)
				r.Inject(fault.Refuse())
				time.Sleep(time.Millisecond)
				p.send(10, 10)
				time.Sleep(c.length)
				r.Inject(fault.Heal())
			}
			if failed := p.close(sarama.ErrOutOfBrokers); failed > 0 {
				r.Errorf("%s: %d failed", name, failed)
			}
		})
	}
}

func TestADeadBrokerFailsOnlyItsOwnMessages(t *testing.T) {
	const messages = 600
	for name, sendAll := range map[string]func(*rig) map[int]error{
		"async": func(r *rig) map[int]error {
			p := r.tally()
			for range messages {
				p.send(1, 10)
				time.Sleep(50 * time.Millisecond)
			}
			p.close(sarama.ErrOutOfBrokers)
			return p.errs
		},
		"sync": func(r *rig) map[int]error {
			p, errs := r.sync(), make(map[int]error)
			var calls sync.WaitGroup
			var mu sync.Mutex
			for n := range messages {
				calls.Go(func() {
					msg := order(n)
					msg.Partition = int32(n % 2)
					err := send(p, msg)
					mu.Lock()
					defer mu.Unlock()
					errs[n] = err
				})
				time.Sleep(50 * time.Millisecond)
			}
			calls.Wait()
			return errs
		},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, 2, func(r *rig) {
				r.conf.Producer.Partitioner = sarama.NewManualPartitioner
				r.Inject(fault.Slow(700*time.Millisecond).On(0), fault.Refuse().On(1))
				began, errs := time.Now(), sendAll(r)
				r.wantTime("all", began, 30*time.Second, 40*time.Second)
				for n := range messages {
					if isDead := n%2 == 1; isDead && !errors.Is(errs[n], sarama.ErrOutOfBrokers) || !isDead && errs[n] != nil {
						r.Fatalf("message %d: %v", n, errs[n])
					}
				}
				stored := r.Records("orders")
				if len(stored) != messages/2 {
					r.Fatalf("%d are stored", len(stored))
				}
				for i, record := range stored {
					if name == "async" && string(record.Key) != strconv.Itoa(2*i) {
						r.Fatalf("offset %d has message %s", i, record.Key)
					}
				}
			}, weirtest.Brokers(2))
		})
	}
}

func TestCloseGivesUpAMessageWhoseCallerHasLeft(t *testing.T) {
	inRig(t, 1, func(r *rig) {
		p := r.sync()
		must(r.T, send(p, order(0)))
		r.Inject(fault.Refuse())
		began := time.Now()
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		if _, _, err := p.SendMessageContext(ctx, order(1)); !errors.Is(err, context.DeadlineExceeded) {
			r.Error(err)
		}
		must(r.T, p.Close())
		r.wantTime("Close", began, 3*time.Second, 5*time.Second)
	})
}

func TestAnOutageSpoilsATransactionAndNotTheNext(t *testing.T) {
	for name, before := range map[string]int{"at its start": 0, "within it": 10} {
		t.Run(name, func(t *testing.T) {
			inRig(t, 2, func(r *rig) {
				r.transactional()
				p := r.tally()
				must(r.T, p.BeginTxn())
				p.send(before, 10)
				time.Sleep(time.Second)
				r.Inject(fault.Refuse())
				began := time.Now()
				p.send(100, 10)
				if err := p.CommitTxn(); !errors.Is(err, sarama.ErrOutOfBrokers) || p.TxnStatus()&sarama.ProducerTxnFlagAbortableError == 0 {
					r.Error(err, p.TxnStatus())
				}
				r.wantTime("the commit", began, 3*time.Second, 5*time.Second)
				r.Inject(fault.Heal())
				must(r.T, p.AbortTxn())
				must(r.T, p.BeginTxn())
				p.send(7, 10)
				must(r.T, p.CommitTxn())
				if failed := p.close(sarama.ErrOutOfBrokers); failed != 100 || len(r.Committed("orders")) != 7 {
					r.Errorf("%d failed, and %d are committed", failed, len(r.Committed("orders")))
				}
			})
		})
	}
}

func TestCloseLeavesAnOpenTransactionToItsCoordinatorInAnOutage(t *testing.T) {
	inRig(t, 2, func(r *rig) {
		r.transactional()
		p := r.tally()
		must(r.T, p.BeginTxn())
		p.send(10, 10)
		time.Sleep(time.Second)
		r.Inject(fault.Refuse())
		began := time.Now()
		if p.send(10, 10); p.close(sarama.ErrOutOfBrokers) != 10 {
			r.Error("not all have failed")
		}
		r.wantTime("Close", began, 3*time.Second, 9*time.Second)
	})
}

func TestMessagesFailWhileWeirCannotStartAgain(t *testing.T) {
	inRig(t, 1, func(r *rig) {
		brokers := r.Addrs() // a wrong address stands for a certificate that can no longer be read
		r.tune = func(cfg *weir.Config) { cfg.Brokers = brokers }
		p := r.sync()
		must(r.T, send(p, order(0)))
		synctest.Wait()
		brokers[0] = "not:an:address"
		r.Inject(fault.Refuse())
		if first, second := send(p, order(1)), send(p, order(2)); !errors.Is(first, sarama.ErrOutOfBrokers) || !errors.Is(second, sarama.ErrNotConnected) {
			r.Error(first, second)
		}
	})
}

func TestAHealthyBrokerIsFoundAgainWhenTheOnlySeedIsDead(t *testing.T) {
	inRig(t, 2, func(r *rig) {
		r.conf.Producer.Partitioner, r.seeds = sarama.NewManualPartitioner, r.Addrs()[1:]
		p := r.tally()
		p.send(2, 10)
		time.Sleep(time.Second)
		r.Inject(fault.Refuse().On(1))
		for range 3 {
			p.send(2, 10)
			time.Sleep(10 * time.Second)
		}
		if failed := p.close(sarama.ErrOutOfBrokers); failed != 3 || len(r.Records("orders")) != 5 {
			r.Errorf("%d failed, and %d are stored", failed, len(r.Records("orders")))
		}
	}, weirtest.Brokers(2))
}

func TestAMessageSentRightAfterAFailureHasItsOwnRetries(t *testing.T) {
	inRig(t, 1, func(r *rig) {
		p := r.sync()
		must(r.T, send(p, order(0)))
		r.Inject(fault.StoreSilently())
		if send(p, order(1)) == nil {
			r.Fatal("a message succeeded without an answer")
		}
		r.Inject(fault.Heal(), fault.Slow(time.Second))
		must(r.T, send(p, order(2)))
	})
}

func TestATransactionRightAfterAnOutageHasItsOwnRetries(t *testing.T) {
	inRig(t, 2, func(r *rig) {
		r.transactional()
		r.conf.Producer.Partitioner = sarama.NewManualPartitioner
		p, other := r.sync(), 1-r.Coordinator("payments")
		transact := func() error {
			must(r.T, p.BeginTxn())
			msg := order(0)
			msg.Partition = other
			if err := send(p, msg); err != nil {
				must(r.T, p.AbortTxn())
				return err
			}
			return p.CommitTxn()
		}
		must(r.T, transact())
		r.Inject(fault.Refuse().On(other))
		for range 3 {
			began := time.Now()
			if err := transact(); !errors.Is(err, sarama.ErrOutOfBrokers) {
				r.Error(err)
			}
			r.wantTime("the failure", began, 3*time.Second, 5*time.Second)
		}
		r.Inject(fault.Heal(), fault.Slow(time.Second))
		must(r.T, transact())
	}, weirtest.Brokers(2))
}

// A program may take context.Canceled for its own shutdown.
func TestADialThatTheWatchEndedExplainsNoLaterOutage(t *testing.T) {
	inRig(t, 1, func(r *rig) {
		var isLost atomic.Bool
		r.conf.Producer.Retry.Max = 0
		r.tune = func(cfg *weir.Config) {
			cfg.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				if isLost.Load() {
					<-ctx.Done()
					return nil, ctx.Err()
				}
				return r.Config().Dial(ctx, network, address)
			}
		}
		p := r.sync()
		isLost.Store(true)
		for range 3 {
			if err := send(p, order(0)); !errors.Is(err, sarama.ErrOutOfBrokers) || errors.Is(err, context.Canceled) {
				r.Error(err)
			}
		}
	})
}

func TestADeadBrokerFailsOnlyItsOwnMessagesWithoutAcks(t *testing.T) {
	for _, delay := range []fault.Fault{fault.Slow(700 * time.Millisecond), fault.ThinLink(5000), fault.Throttle(5000)} {
		inRig(t, 2, func(r *rig) {
			r.conf.Producer.Partitioner, r.conf.Producer.RequiredAcks = sarama.NewManualPartitioner, sarama.NoResponse
			r.separateClient()
			p := r.tally()
			r.cutOffClient()
			r.Inject(delay.On(0), fault.Refuse().On(1))
			for range 200 {
				p.send(1, 1000)
				time.Sleep(50 * time.Millisecond)
			}
			failed := p.close(sarama.ErrOutOfBrokers)
			if time.Sleep(10 * time.Minute); failed != 100 || len(r.Records("orders")) != 100 {
				r.Errorf("%v: %d failed, and %d are stored", delay, failed, len(r.Records("orders")))
			}
		}, weirtest.Brokers(2))
	}
}
