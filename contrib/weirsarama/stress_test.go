package weirsarama_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/weirtest"
)

const stressBrokers, stressSenders = 3, 3

// A stress has senders at work while brokers 1 and 2 fail at random. Broker 0, which leads partition 0, is at most slow.
// The remainder of a message's number is its sender.
type stress struct {
	*rig
	seed   uint64
	ending chan struct{}

	mu      sync.Mutex
	sent    []*sarama.ProducerMessage
	results map[*sarama.ProducerMessage][]error
}

func TestRandomOutages(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inRig(t, stressBrokers, func(r *rig) {
				s := &stress{rig: r, seed: seed, ending: make(chan struct{}), results: make(map[*sarama.ProducerMessage][]error)}
				// The watch's timer keeps synctest from seeing a deadlock.
				defer time.AfterFunc(time.Hour, func() { panic(fmt.Sprint("no end with seed ", seed)) }).Stop()
				s.run()
				s.check()
			}, weirtest.Brokers(stressBrokers))
		})
	}
}

func (s *stress) random(stream int) *rand.Rand { return rand.New(rand.NewPCG(s.seed, uint64(stream))) }

func upTo(random *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(most)))
}

func (s *stress) run() {
	random := s.random(stressSenders)
	if s.seed&1 != 0 {
		s.idempotent()
	}
	s.separateClient()
	separate := s.tune
	s.tune = func(cfg *weir.Config) { separate(cfg); cfg.BufferMemory = 256 << 10 }
	s.conf.Producer.Partitioner, s.conf.Net.ReadTimeout, s.conf.Net.DialTimeout = sarama.NewManualPartitioner, 2*time.Second, time.Second
	s.conf.ChannelBufferSize, s.seeds = 8*random.IntN(2), []string{s.Addrs()[random.IntN(stressBrokers)]}
	start := s.startAsync
	if s.seed&2 != 0 {
		start = s.startSync
	}
	finish := start()
	s.cutOffClient()
	faults := []fault.Fault{fault.Refuse(), fault.Refuse(), fault.Silence(), fault.StoreSilently(), fault.LoseLeader(), fault.Cut(), fault.Heal()}
	time.Sleep(time.Second)
	for range 1 + random.IntN(6) {
		broker := 1 + random.Int32N(stressBrokers-1)
		s.Inject(fault.Heal().On(0, broker), fault.Slow(1+upTo(random, time.Second)).On(0), faults[random.IntN(len(faults))].On(broker))
		time.Sleep(upTo(random, 12*time.Second))
	}
	close(s.ending)
	finish()
}

// startSenders has each give groups of messages to send, until the end.
func (s *stress) startSenders(send func([]*sarama.ProducerMessage)) *sync.WaitGroup {
	var senders sync.WaitGroup
	for sender := range stressSenders {
		senders.Go(func() {
			for n, random := sender, s.random(sender); ; {
				msgs := make([]*sarama.ProducerMessage, 1+random.IntN(5))
				for i := range msgs {
					msgs[i] = order(n)
					msgs[i].Value, msgs[i].Partition = make(sarama.ByteEncoder, random.IntN(10_000)), random.Int32N(int32(sender)+1)
					n += stressSenders
				}
				s.mu.Lock()
				s.sent = append(s.sent, msgs...)
				s.mu.Unlock()
				send(msgs)
				select {
				case <-s.ending:
					return
				case <-time.After(upTo(random, time.Second)):
				}
			}
		})
	}
	return &senders
}

func (s *stress) note(msg *sarama.ProducerMessage, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results[msg] = append(s.results[msg], err)
}

func (s *stress) startAsync() (finish func()) {
	p := s.async()
	senders := s.startSenders(func(msgs []*sarama.ProducerMessage) {
		for _, msg := range msgs {
			p.Input() <- msg
		}
	})
	dawdle := func(random *rand.Rand) {
		if random.IntN(40) == 0 {
			time.Sleep(upTo(random, 6*time.Second))
		}
	}
	var readers sync.WaitGroup
	readers.Go(func() {
		random := s.random(stressSenders + 1)
		for msg := range p.Successes() {
			s.note(msg, nil)
			dawdle(random)
		}
	})
	readers.Go(func() {
		random := s.random(stressSenders + 2)
		for failure := range p.Errors() {
			s.note(failure.Msg, failure.Err)
			dawdle(random)
		}
	})
	return func() {
		senders.Wait() // as in sarama, a send on the input of a closed producer panics
		p.AsyncClose()
		readers.Wait()
	}
}

func (s *stress) startSync() (finish func()) {
	p := s.sync()
	senders := s.startSenders(func(msgs []*sarama.ProducerMessage) {
		errs := make(map[*sarama.ProducerMessage]error)
		failures, _ := errors.AsType[sarama.ProducerErrors](p.SendMessages(msgs))
		for _, failure := range failures {
			errs[failure.Msg] = failure.Err
		}
		for _, msg := range msgs {
			s.note(msg, errs[msg])
		}
	})
	return func() {
		must(s.T, p.Close())
		senders.Wait()
	}
}

func (s *stress) check() {
	type place struct {
		partition int32
		offset    int64
	}
	keys, copies := make(map[place]string), make(map[string]int)
	for _, record := range s.Records("orders") {
		keys[place{record.Partition, record.Offset}] = string(record.Key)
		copies[string(record.Key)]++
	}
	var next [stressSenders][stressBrokers]int64 // the least offset that keeps the order
	for _, msg := range s.sent {
		n, results := msg.Metadata.(int), s.results[msg]
		key, least := strconv.Itoa(n), &next[n%stressSenders][msg.Partition]
		switch {
		case len(results) != 1:
			s.Fatalf("message %d has the results %v", n, results)
		case copies[key] > 1 && (msg.Partition == 0 || s.conf.Producer.Idempotent):
			s.Fatalf("message %d is stored %d times", n, copies[key])
		case errors.Is(results[0], sarama.ErrShuttingDown) && s.seed&2 != 0 && copies[key] == 0: // the call came after Close
		case results[0] != nil && msg.Partition == 0:
			s.Fatalf("message %d failed on the healthy broker: %v", n, results[0])
		case results[0] != nil:
		case keys[place{msg.Partition, msg.Offset}] != key:
			s.Fatalf("message %d is not at offset %d of partition %d", n, msg.Offset, msg.Partition)
		case msg.Offset < *least:
			s.Fatalf("message %d has overtaken an earlier one", n)
		default:
			*least = msg.Offset + 1
		}
	}
}

func TestRandomOutagesInTransactions(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inRig(t, stressBrokers, func(r *rig) {
				defer time.AfterFunc(time.Hour, func() { panic(fmt.Sprint("no end with seed ", seed)) }).Stop()
				r.transactional()
				r.separateClient()
				r.conf.Net.ReadTimeout, r.conf.Net.DialTimeout, r.conf.Producer.Transaction.Timeout = 2*time.Second, time.Second, 10*time.Minute
				p, healed := r.tally(), make(chan struct{})
				r.cutOffClient()
				go func() {
					defer close(healed)
					random, faults := rand.New(rand.NewPCG(seed, 0)), []fault.Fault{fault.Refuse(), fault.Silence(), fault.LoseLeader(), fault.Cut()}
					for range 4 {
						r.Inject(faults[random.IntN(len(faults))].On(random.Int32N(stressBrokers)))
						time.Sleep(upTo(random, 20*time.Second))
						r.Inject(fault.Heal())
					}
				}()
				var want, got []string
				for isLast := false; !isLast; time.Sleep(300 * time.Millisecond) {
					select {
					case <-healed:
						isLast = true
					default:
					}
					first := p.sent
					if p.transact(5) {
						for n := first; n < p.sent; n++ {
							want = append(want, strconv.Itoa(n))
						}
					} else if isLast {
						r.Error("a transaction failed on a healthy cluster")
					}
				}
				p.AsyncClose()
				p.reading.Wait()
				for _, record := range r.Committed("orders") {
					got = append(got, string(record.Key))
				}
				if len(p.errs) != p.sent || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
					r.Errorf("%d of %d messages have a result; %v are committed, want %v", len(p.errs), p.sent, got, want)
				}
			}, weirtest.Brokers(stressBrokers))
		})
	}
}

// transact sends messages in a transaction, ends it as TxnStatus asks, and reports whether it was committed.
func (c *tally) transact(count int) bool {
	if c.BeginTxn() != nil {
		return false
	}
	for c.send(count, 10); c.CommitTxn() != nil; time.Sleep(time.Second) {
		if c.TxnStatus()&sarama.ProducerTxnFlagInError == 0 {
			continue
		}
		for err := c.AbortTxn(); err != nil; err = c.AbortTxn() {
			if c.TxnStatus()&sarama.ProducerTxnFlagAbortingTransaction == 0 {
				c.r.Fatal(err, c.TxnStatus())
			}
		}
		return false
	}
	return true
}
