package acceptance

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/weir/weir/fault"
	"github.com/weir/weir/weirtest"
)

type logLine struct {
	Level, Msg, Topic, Cause, Address string
	Partition, Broker, Attempts       int
	Records, Batches                  int
	MaybeWritten                      bool `json:"maybe_written"`
}

// logging returns a producer, and a function that closes it and returns its log.
func (r *rig) logging(settings ...string) (*weirtest.Producer, func() []logLine) {
	var text bytes.Buffer
	cfg := r.config(settings...)
	cfg.Logger = slog.New(slog.NewJSONHandler(&text, nil))
	p := r.NewProducer(cfg)
	return p, func() (lines []logLine) {
		r.ok(p.Close(r.t.Context()))
		for line := range bytes.Lines(text.Bytes()) {
			lines = append(lines, logLine{})
			r.ok(json.Unmarshal(line, &lines[len(lines)-1]))
		}
		return lines
	}
}

func TestExpiryIsLoggedOncePerBatch(t *testing.T) {
	play(t, layout{2, 2}, func(r *rig) {
		p, log := r.logging("delivery.timeout.ms=1000")
		r.Inject(fault.StoreSilently().On(1))
		r.send(p, to(0, "delivered"), to(1, "a"), to(1, "b"), to(1, "c"))
		err := r.await(4)[3].Err
		lines := log()
		if len(lines) != 1 {
			r.t.Fatalf("got %d lines, want 1: %+v", len(lines), lines)
		}
		equal(r, "line", lines[0], logLine{
			Level: "WARN", Msg: err.Error(), Topic: topic, Partition: 1, Records: 3,
			Cause: "no-response", MaybeWritten: true, Broker: 1, Address: broker1, Attempts: 1,
		})
	})
}

func TestExpiryLogIsRateLimitedWithACount(t *testing.T) {
	const partitions = 200
	play(t, layout{1, partitions}, func(r *rig) {
		p, log := r.logging("delivery.timeout.ms=1000")
		r.Inject(fault.Error("NOT_ENOUGH_REPLICAS"))
		r.stream(p, 2*partitions, partitions, 0)
		r.await(2 * partitions)
		r.send(p, to(0, "after the storm"))
		r.await(2*partitions + 1)

		lines := log()
		between(r, "lines", len(lines), 3, 12)
		batches, records := 0, 0
		for _, line := range lines {
			batches, records = batches+max(line.Batches, 1), records+line.Records
		}
		equal(r, "batches logged or counted", batches, partitions+1)
		equal(r, "records logged or counted", records, 2*partitions+1)
		equal(r, "records in the last line", lines[len(lines)-1].Records, 1)
	})
}

type slowWriter struct{ io.Writer }

func (w slowWriter) Write(p []byte) (int, error) {
	time.Sleep(10 * time.Second)
	return w.Writer.Write(p)
}

func TestSlowLoggerDelaysNoResult(t *testing.T) {
	play(t, single, func(r *rig) {
		cfg := r.config("delivery.timeout.ms=1000")
		cfg.Logger = slog.New(slog.NewTextHandler(slowWriter{io.Discard}, nil))
		r.Inject(fault.Refuse())
		r.stream(r.NewProducer(cfg), 3, 1, 100*ms)
		equal(r, "time of the last result", r.await(3)[2].at, 1200*ms)
	})
}
