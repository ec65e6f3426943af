package spool_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/fault"
)

func (r *rig) errOf(topic string) error {
	r.t.Helper()
	for _, t := range r.Stats().Topics {
		if t.Topic == topic {
			return t.Err
		}
	}
	r.t.Fatalf("there is no topic %s", topic)
	return nil
}

func (r *rig) expectStuck(topic, cause string) {
	r.t.Helper()
	if err := r.flushWithin(10 * time.Second); !errors.Is(err, context.DeadlineExceeded) || !says(err, cause) {
		r.t.Errorf("Flush gave %v, want %q", err, cause)
	}
	if err := r.errOf(topic); !says(err, cause) {
		r.t.Errorf("the topic has %v, want %q", err, cause)
	}
}

func TestAStuckSpoolNamesTheCauseUntilRecordsGetThrough(t *testing.T) {
	for cause, f := range map[string]fault.Fault{
		"refused": fault.Refuse(), "LEADER_NOT_AVAILABLE": fault.LoseLeader(), "NOT_ENOUGH_REPLICAS": fault.Error("NOT_ENOUGH_REPLICAS"),
	} {
		for when, before := range map[string]int{"from the start": 0, "later": 5} {
			t.Run(cause+" "+when, func(t *testing.T) {
				inBothModes(t, func(r *rig) {
					r.open()
					r.add("a", 0, before)
					r.flush()
					r.cluster.Inject(f)
					r.add("a", before, 20)
					r.expectStuck("a", cause)
					r.cluster.Inject(fault.Heal())
					r.flush()
					r.must(r.errOf("a"))

					// A wait for a slow broker must not bring the old cause back.
					r.cluster.Inject(fault.Slow(2 * time.Second))
					r.add("a", 20, 21)
					time.Sleep(time.Second)
					r.must(r.errOf("a"))
					r.flush()
				})
			})
		}
	}
}

func TestAMistypedTopicIsNamedAlsoAfterClose(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.open()
		r.add("typo", 0, 20)
		r.add("a", 0, 20)
		r.expectStuck("typo", "UNKNOWN_TOPIC_OR_PARTITION")
		r.must(r.errOf("a"))
		r.close()
		if err := r.errOf("typo"); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			r.t.Errorf("after Close the topic has %v", err)
		}
	})
}

func TestAFailedLoginIsNamed(t *testing.T) {
	inBothModes(t, func(r *rig) {
		r.cfg.SASL = plain.Auth{User: "me", Pass: "hunter2"}.AsMechanism()
		r.open()
		r.add("a", 0, 20)
		r.expectStuck("a", "SASL")
		if err := r.errOf("a"); says(err, "hunter2") {
			r.t.Errorf("the password is in %v", err)
		}
	})
}

func TestDeliveriesToOtherPartitionsDoNotHideTheCause(t *testing.T) {
	withRig(t, "", func(r *rig) {
		r.cluster.CreateTopic("two", 2)
		r.cluster.Inject(fault.Error("NOT_ENOUGH_REPLICAS").In("two", 0))
		r.open()
		for partition := range int32(2) {
			r.must(r.Append(r.t.Context(), weir.Record{Topic: "two", Partition: weir.To(partition)}))
			time.Sleep(time.Second)
		}
		r.expectStuck("two", "NOT_ENOUGH_REPLICAS")
		r.equal("delivered", r.Stats().Delivered, 1)
	})
}

// A logBuffer takes the lines of a JSON handler.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

type logLine struct {
	Msg, Kind string
	Records   int64
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func TestTheCallersLoggerGetsTheProducersLinesAtItsOwnLevel(t *testing.T) {
	withRig(t, "", func(r *rig) {
		var log logBuffer
		r.cfg.Logger = slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn})).With("app", "shop")
		r.open()
		r.add("late", 0, 1)
		r.expectStuck("late", "UNKNOWN_TOPIC_OR_PARTITION")
		r.cluster.CreateTopic("late", 1)
		r.flush()
		r.close()
		if text := log.String(); !strings.Contains(text, `"A topic has no metadata","app":"shop"`) || strings.Contains(text, "INFO") {
			r.t.Errorf("the log is %s", text)
		}
	})
}

func TestWithoutALoggerOnlyMisbehaviourIsLogged(t *testing.T) {
	var log logBuffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewJSONHandler(&log, nil)))
	withRig(t, "", func(r *rig) {
		r.cfg.Hooks.Batch = func(e accumulator.Event) {
			if e.Err == nil {
				time.Sleep(time.Minute)
				panic("in the hook")
			}
		}
		r.open()
		r.add("a", 0, 1)
		r.add("typo", 0, 1)
		time.Sleep(2 * time.Minute)
		r.expectStuck("typo", "UNKNOWN_TOPIC_OR_PARTITION")
		r.close()
	})
	if text := log.String(); !strings.Contains(text, "in the hook") || strings.Count(text, "\n") != 1 {
		t.Errorf("the log is %s", text)
	}
}

func TestTheLogOfWhatIsSetAsideIsLimitedAndKeepsTheCount(t *testing.T) {
	withRig(t, "", func(r *rig) {
		const message = "The spool has set records aside"
		var log logBuffer
		r.cfg.Logger = slog.New(slog.NewJSONHandler(&log, nil))
		r.open()
		for range 85 { // for two and a half seconds, so that Close ends the last window
			r.addExpiring("a", 3, -time.Second)
			r.flush()
			time.Sleep(30 * time.Millisecond)
		}
		r.close()
		var lines, sums, records int64
		for text := range strings.Lines(log.String()) {
			var line logLine
			r.must(json.Unmarshal([]byte(text), &line))
			switch message {
			case line.Msg:
				lines, records = lines+1, records+line.Records
			case line.Kind:
				sums, records = sums+1, records+line.Records
			}
		}
		r.equal("lines", lines, 30)
		r.equal("lines that count the rest", sums, 3)
		r.equal("records", records, 85*3)
	})
}

func TestAnEntrysTextAgreesWithItsFlag(t *testing.T) {
	expect := func(r *rig, maybeWritten bool, text string) {
		r.t.Helper()
		entries := r.aside()
		if len(entries) != 1 || entries[0].MaybeWritten != maybeWritten || !strings.Contains(entries[0].Error, text) {
			r.t.Errorf("want %v and %q, got %+v", maybeWritten, text, entries)
		}
	}
	t.Run("after a crash", func(t *testing.T) {
		withRig(t, "", func(r *rig) {
			r.cluster.Inject(fault.Refuse())
			r.open()
			r.addExpiring("a", 1, time.Minute)
			time.Sleep(time.Second)
			r.crash()
			r.open()
			r.flush()
			expect(r, true, "The records may have been written before this try")
		})
	})
	t.Run("never sent", func(t *testing.T) {
		withRig(t, "", func(r *rig) {
			r.cluster.Inject(fault.Refuse())
			r.open()
			r.addExpiring("a", 1, time.Minute)
			r.flush()
			expect(r, false, "The records were not written")
		})
	})
	t.Run("in an aborted transaction", func(t *testing.T) {
		withRig(t, "id", func(r *rig) {
			r.cluster.Inject(fault.Slow(5 * time.Second))
			r.open()
			r.addExpiring("a", 1, 3*time.Second)
			r.flush()
			expect(r, false, "The records were not committed")
			r.expect("a")
		})
	})
}
