//go:build !race

package weirotel_test

import (
	"context"
	"runtime"
	"slices"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir/weir"
)

// The records linger in one batch, so that the count leaves out the test's broker.
func TestARecordThatIsNotSampledAllocatesNothing(t *testing.T) {
	play(t, func(r *rig) {
		p, done := r.producer("linger.ms=1000", "batch.size=1000000"), func(weir.Result) {}
		state, err := trace.ParseTraceState("a=1,b=2")
		must(r.t, err)
		unsampled := inTrace(r.t.Context(), 2, 0)
		withState := trace.ContextWithSpanContext(unsampled, trace.SpanContextFromContext(unsampled).WithTraceState(state))
		for _, ctx := range []context.Context{r.t.Context(), unsampled, withState} {
			allocs := testing.AllocsPerRun(500, func() {
				var key, value [8]byte // they must be able to stay on the stack
				record := weir.Record{Topic: topic, Key: key[:], Value: value[:], Headers: []weir.Header{{Key: "h", Value: value[:]}}}
				must(r.t, p.Produce(ctx, record, done))
				must(r.t, p.TryProduceContext(ctx, record, done))
			})
			if allocs != 0 {
				r.t.Errorf("%v allocations in %v", allocs, trace.SpanContextFromContext(ctx))
			}
		}
	})
}

// The records are refused, so that the count leaves out the test's broker.
func TestProduceSyncAllocatesNoMoreThanWeirsOwn(t *testing.T) {
	play(t, func(r *rig) {
		p, ctx := r.producer(), inTrace(r.t.Context(), 2, 0)
		must(r.t, p.Close(ctx))
		records := slices.Repeat([]weir.Record{{Topic: topic}}, 50)
		traced := testing.AllocsPerRun(100, func() { _, _ = p.ProduceSync(ctx, records...) })
		records = slices.Repeat([]weir.Record{{Topic: topic, Headers: []weir.Header{{Key: "traceparent", Value: make([]byte, 55)}}}}, 50)
		plain := testing.AllocsPerRun(100, func() { _, _ = p.Producer.ProduceSync(ctx, records...) })
		if traced != plain {
			r.t.Errorf("%v allocations, against %v", traced, plain)
		}
	})
}

// docs/reference/tracing.md gives this figure. A record that is not sampled takes the same room in the buffer.
func TestWhatAWaitingRecordsSpanKeepsAllocated(t *testing.T) {
	play(t, func(r *rig) {
		const records = 10_000
		r.opts.TracerProvider = sdktrace.NewTracerProvider() // the rig's recorder would hold more
		heap := func() int {
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC() // the second empties the pools
			runtime.ReadMemStats(&stats)
			return int(stats.HeapAlloc)
		}
		held := func(ctx context.Context) int {
			p := r.producer("linger.ms=10000", "batch.size=1000000")
			before := heap()
			for range records {
				must(r.t, p.Produce(ctx, weir.Record{Topic: topic}, func(weir.Result) {}))
			}
			return (heap() - before) / records
		}
		if bytes := held(r.sampled) - held(inTrace(r.t.Context(), 2, 0)); bytes < 700 || bytes > 1100 {
			r.t.Errorf("a span holds %d bytes, and the manual says about 900", bytes)
		} else {
			r.t.Logf("a span holds %d bytes", bytes)
		}
	})
}
