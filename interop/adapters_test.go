//go:build interop

package interop

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/weir/weir"
	"github.com/weir/weir/fault"
	"github.com/weir/weir/internal/testcluster"
)

// A twin is one run of a program, on the original client or on weir's adapter for it.
// The two runs must note the same lines, and leave the same records in their topics.
type twin struct {
	*testing.T
	kafka     *kafka
	isAdapter bool
	name      string // of its topic, its group and its transactional ID
	addrs     []string
	proxy     *testcluster.Cluster

	mu    sync.Mutex
	lines []string
}

// compareTwins runs each program twice. They mostly wait, so all run at once.
func (k *kafka) compareTwins(t *testing.T, client string, programs map[string]func(*twin)) {
	t.Helper()
	tests := map[string]func(*testing.T){}
	for name, program := range programs {
		tests[name] = func(t *testing.T) { //nolint:thelper // it is a subtest
			original, adapter := &twin{}, &twin{isAdapter: true}
			runs := map[string]func(*testing.T){}
			for side, w := range map[string]*twin{client: original, "weir": adapter} {
				runs[side] = func(t *testing.T) { //nolint:thelper // it is a subtest
					w.T, w.kafka, w.addrs = t, k, k.Addrs()
					w.name = regexp.MustCompile(`\W+`).ReplaceAllString(client+" "+name+" "+side, "-")
					program(w)
				}
			}
			together(t, runs)
			sameLines(t, client, original.lines, adapter.lines)
		}
	}
	together(t, tests)
}

func sameLines(t *testing.T, client string, want, got []string) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Errorf("%s has %d lines, and weir %d", client, len(want), len(got))
	}
	differences := 0
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] && differences < 10 {
			differences++
			t.Errorf("line %d:\n%8s: %.300s\n%8s: %.300s", i, client, want[i], "weir", got[i])
		}
	}
	t.Logf("%d lines, which start:\n%.1500s", len(want), strings.Join(want, "\n"))
}

func (w *twin) note(values ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lines = append(w.lines, strings.ReplaceAll(strings.TrimSpace(fmt.Sprintln(values...)), w.name, "NAME"))
}

// wantError is for an error that the two are known to word differently. Each must have its own words.
func (w *twin) wantError(err error, original, adapter string) {
	w.Helper()
	want := original
	if w.isAdapter {
		want = adapter
	}
	if err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
		w.Errorf("got %v, want an error with %q", err, want)
	}
}

// sortNotes is for results whose order across partitions is open.
func (w *twin) sortNotes() { slices.Sort(w.lines) }

func (w *twin) createTopic(partitions int, settings ...string) {
	w.Helper()
	w.kafka.createTopic(w.T, w.name, partitions, w.kafka.Brokers, settings...)
}

// behindProxy gives the twin a way to Kafka of its own, on which it can inject faults.
func (w *twin) behindProxy() {
	w.Helper()
	proxy, err := testcluster.Start(testcluster.Config{Brokers: 1, Loopback: true, Service: &testcluster.Service{Upstream: w.addrs[0]}})
	must(w.T, err)
	w.Cleanup(proxy.Close)
	w.proxy, w.addrs = proxy, proxy.Addrs()
}

func (w *twin) inject(faults ...fault.Fault) {
	w.Helper()
	must(w.T, w.proxy.Inject(faults...))
}

// presentSpan is how far from the present a time is at least, if a program has set it.
const presentSpan = 10 * time.Minute

// when shows a time exactly, unless a client has read it from the clock.
func when(t time.Time) string {
	if age := time.Since(t); 0 <= age && age < presentSpan && t.Nanosecond()%1e6 == 0 {
		return "now"
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// noteLog notes what Kafka holds.
func (w *twin) noteLog() {
	w.Helper()
	var lines []string
	must(w.T, w.kafka.Read(bounded(w.T), func(r *kgo.Record) {
		line := fmt.Sprintf("stored %d %06d key %s value %s", r.Partition, r.Offset, bytesOf(r.Key), bytesOf(r.Value))
		for _, h := range r.Headers {
			line += fmt.Sprintf(" %q=%s", h.Key, bytesOf(h.Value))
		}
		lines = append(lines, fmt.Sprint(line, " at ", when(r.Timestamp), " codec ", r.Attrs.CompressionType(), " idempotent ", r.ProducerID >= 0))
	}, w.name))
	if len(lines) == 0 {
		w.Error("nothing is stored")
	}
	slices.Sort(lines)
	for _, line := range lines {
		w.note(line)
	}
}

func attributesOf(span sdktrace.ReadOnlySpan) (all []string) {
	for _, a := range span.Attributes() {
		all = append(all, fmt.Sprintf("%s=%v", a.Key, a.Value.AsInterface()))
	}
	return all
}

func bytesOf(b []byte) string {
	if b == nil {
		return "nil"
	}
	return fmt.Sprintf("%q", b)
}

// twinShapes gives both twins the same timestamps, none of which can be taken for the present.
var twinShapes = sync.OnceValue(func() []weir.Record {
	records := everyShape()
	for i := range records {
		if t := &records[i].Timestamp; time.Since(*t).Abs() < presentSpan {
			*t = t.Add(-2 * presentSpan)
		}
	}
	return records
})
