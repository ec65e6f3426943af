package spool_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/fault"
	"github.com/weir/weir/internal/testcluster"
	"github.com/weir/weir/spool"
)

// crashInACommit leaves a directory that does not know whether the records 10 to 19 were committed.
func (r *rig) crashInACommit(committed bool) {
	r.open()
	r.add("a", 0, 10)
	r.flush()
	r.probe.Divert(func(req testcluster.Request) testcluster.Detour {
		if req.Body.Key() != kmsg.EndTxn.Int16() {
			return testcluster.Detour{}
		}
		return testcluster.Detour{Ignore: !committed, Garble: func([]byte) []byte { return nil }}
	})
	r.add("a", 10, 20)
	time.Sleep(time.Second)
	r.crash()
	r.probe.Divert(nil)
}

func TestTheClusterSaysWhetherACommitHappened(t *testing.T) {
	for _, committed := range []bool{false, true} {
		withRig(t, "id", func(r *rig) {
			r.crashInACommit(committed)
			r.open()
			r.add("a", 20, 30)
			r.flush()
			r.expect("a", span(0, 30))
			r.equal("delivered", r.Stats().Delivered, map[bool]int64{false: 20, true: 10}[committed])
		})
	}
}

func (r *rig) hidePositions() {
	r.editPositions(func(p *kmsg.OffsetFetchResponseTopicPartition) { p.Offset = -1 })
}

func TestALostPositionIsNeverGuessed(t *testing.T) {
	for text, lose := range map[string]func(*rig){
		"no longer has the position":     (*rig).hidePositions,
		`only the transactional.id "id"`: func(r *rig) { r.cfg.TransactionalID = "other" },
		`.id "id" can tell`:              func(r *rig) { r.cfg.TransactionalID = "" },
		"both state files":               func(r *rig) { r.flip("state.0", 30); r.flip("state.1", 30) },
	} {
		t.Run(text, func(t *testing.T) {
			withRig(t, "id", func(r *rig) {
				r.crashInACommit(true)
				lose(r)
				for n := range 2 { // it lasts
					r.open()
					r.add("b", n, n+1)
					if err := r.flushWithin(time.Minute); !errors.Is(err, spool.ErrPositionLost) || !says(err, text) {
						r.t.Fatalf("got %v", err)
					}
					r.close()
				}
				r.expect("a", span(0, 20))
				r.expect("b", span(0, 2))

				r.opts.ResendInDoubt = true
				r.open()
				r.flush()
				repeats := r.Stats().PossibleRepeats
				r.expect("a", span(0, 20), span(20-int(repeats), 20))
				if repeats < 10 {
					r.t.Errorf("only %d were sent again", repeats)
				}
			})
		})
	}
}

func TestAPositionIsNotNeededWithoutACommitInDoubt(t *testing.T) {
	withRig(t, "id", func(r *rig) {
		r.open()
		r.add("a", 0, 10)
		r.flush()
		r.crash()
		r.hidePositions()
		r.open()
		r.add("a", 10, 20)
		r.flush()
		r.expect("a", span(0, 20))
	})
}

func TestARestoredBackupIsNotSentAgain(t *testing.T) {
	withRig(t, "id", func(r *rig) {
		r.cluster.Inject(fault.Refuse())
		r.open()
		r.add("a", 0, 10)
		original := r.dir
		r.crash()
		backup := r.dir
		r.cluster.Inject(fault.Heal())
		r.dir = original
		r.open()
		r.flush()
		r.close()

		r.dir = backup
		r.open()
		if err := r.flushWithin(time.Minute); !errors.Is(err, spool.ErrPositionLost) || !says(err, "restored") {
			r.t.Errorf("got %v", err)
		}
		r.expect("a", span(0, 10))
	})
}

// editPositions changes each answer to OffsetFetch.
func (r *rig) editPositions(edit func(*kmsg.OffsetFetchResponseTopicPartition)) {
	r.probe.DivertNext(1000, kmsg.OffsetFetch, testcluster.Detour{Edit: func(resp kmsg.Response) {
		edit(&resp.(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0])
	}})
}

func TestAReplacedCoordinatorIsNotBelieved(t *testing.T) {
	withRig(t, "id", func(r *rig) {
		r.crashInACommit(true)
		var owner atomic.Pointer[string]
		r.editPositions(func(p *kmsg.OffsetFetchResponseTopicPartition) {
			owner.CompareAndSwap(nil, p.Metadata)
			p.Offset, p.ErrorCode, p.Metadata = 10, 0, owner.Load()
		})
		r.open()
		if err := r.flushWithin(time.Minute); !says(err, "no longer its coordinator") {
			r.t.Errorf("got %v", err)
		}
		r.probe.Divert(nil)
		r.flush()
		r.expect("a", span(0, 20))
	})
}

func (r *rig) unsettlePositions() {
	r.editPositions(func(p *kmsg.OffsetFetchResponseTopicPartition) {
		p.Offset, p.ErrorCode = -1, kerr.UnstableOffsetCommit.Code
	})
}

func TestAPositionThatStaysUnstableHoldsUpOnlyACommitInDoubt(t *testing.T) {
	withRig(t, "id", func(r *rig) {
		r.crashInACommit(true)
		r.unsettlePositions()
		r.open()
		r.add("b", 0, 10)
		if err := r.flushWithin(10 * time.Minute); !says(err, "UNSTABLE_OFFSET_COMMIT") {
			r.t.Errorf("got %v", err)
		}
		r.expect("a", span(0, 20))
		r.expect("b", span(0, 10))
		r.close()

		r.opts.ResendInDoubt = true
		r.open()
		r.flush()
		r.expect("a", span(0, 20), span(10, 20))
		r.equal("possible repeats", r.Stats().PossibleRepeats, 10)
	})
}

func TestTheCoordinatorIsSoughtAtEveryBootstrapAddress(t *testing.T) {
	for broker := range int32(2) {
		withRig(t, "id", func(r *rig) {
			var sought atomic.Bool
			r.probe.Divert(func(req testcluster.Request) testcluster.Detour {
				// The producer's own search comes after the spool's.
				sought.CompareAndSwap(false, req.Body.Key() == kmsg.OffsetFetch.Int16())
				find, ok := req.Body.(*kmsg.FindCoordinatorRequest)
				if !ok || find.CoordinatorType != 0 || req.Broker != broker || sought.Load() {
					return testcluster.Detour{}
				}
				return testcluster.Detour{Edit: func(resp kmsg.Response) {
					resp.(*kmsg.FindCoordinatorResponse).ErrorCode = kerr.CoordinatorNotAvailable.Code
				}}
			})
			r.open()
			r.add("a", 0, 10)
			r.must(r.flushWithin(time.Hour))
			r.expect("a", span(0, 10))
		})
	}
}

func TestWhatACoordinatorSaidBeforeItWasUpToDateIsNotBelieved(t *testing.T) {
	withRig(t, "id", func(r *rig) {
		r.crashInACommit(true)
		var answered atomic.Bool
		r.editPositions(func(p *kmsg.OffsetFetchResponseTopicPartition) {
			if p.ErrorCode == 0 && !answered.Swap(true) {
				p.Offset = 10
			}
		})
		r.open()
		r.flush()
		r.expect("a", span(0, 20))
	})
}
