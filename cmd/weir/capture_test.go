package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir"
	"github.com/weir/weir/bench"
	"github.com/weir/weir/cmd/weir/internal/capture"
	"github.com/weir/weir/internal/testcluster/certs"
	"github.com/weir/weir/wire"
)

// A batchWriter is one producer of the topic t. It encodes its own requests, since a
// client decides by its timing where a batch ends.
type batchWriter struct {
	codec       wire.Codec
	withoutID   bool
	valueLength int // 0 means 100
}

// write sends a batch for each list of times that is not empty. A record's value starts
// with its time, and its partition follows from the list's place.
func (w batchWriter) write(t *testing.T, address string, start time.Time, batches [][]time.Duration) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.MaxVersions(kversion.V3_0_0())) // its requests name their topics
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	first := wire.NoSequence()
	if !w.withoutID {
		if first.ProducerID, first.Epoch, err = client.ProducerID(t.Context()); err != nil {
			t.Fatal(err)
		}
		first.Base = 0
	}
	sequences := slices.Repeat([]wire.Sequence{first}, 3)
	for i, times := range batches {
		if len(times) == 0 {
			continue
		}
		partition := i % len(sequences)
		b := w.batch(start, times)
		if b.Partition, b.Sequence = int32(partition), sequences[partition]; !w.withoutID {
			sequences[partition] = b.Sequence.After(len(times))
		}
		b.Codec = w.codec
		request := &wire.ProduceRequest{Acks: wire.AcksAll, TimeoutMillis: 30_000, Batches: []wire.ProduceBatch{b}}
		response, err := client.SeedBrokers()[0].Request(t.Context(), request)
		if err == nil {
			err = kerr.ErrorForCode(response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func (w batchWriter) batch(start time.Time, times []time.Duration) wire.ProduceBatch {
	b, length := wire.ProduceBatch{Topic: "t", Batch: new(wire.Batch)}, cmp.Or(w.valueLength, 100)
	b.Batch.Grow(make([]byte, 0, 2*length*len(times)))
	for _, at := range times {
		b.Batch.Append([]byte{0, 0xff}, fmt.Appendf(nil, "%-*v", length, at), []wire.Header{{Key: "id", Value: []byte{1}}}, start.Add(at).UnixMilli())
	}
	if w.codec != wire.None {
		compressor, _ := wire.NewCompressor(w.codec, 0) // every codec has level 0
		b.Compressed = compressor.Compress(nil, b.Batch)
	}
	return b
}

var writeBatches = batchWriter{}.write

// evenBatches returns n batches of two records, with a record every millisecond.
func evenBatches(n int) (batches [][]time.Duration) {
	for i := range n {
		at := time.Duration(2*i) * time.Millisecond
		batches = append(batches, []time.Duration{at, at + time.Millisecond})
	}
	return batches
}

func aMinuteAgo() time.Time { return time.Now().Add(-time.Minute).Truncate(time.Second) }

func runCapture(t *testing.T, address, args string) (s capture.Summary, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "t.trace")
	o := runWeir("", append(strings.Fields("capture --json -t t "+args), "-b", address, "-o", path)...)
	if err := json.Unmarshal([]byte(o.stdout), &s); err != nil || o.status != exitOK {
		t.Fatalf("%s: %+v", args, o)
	}
	return s, path
}

// timesIn returns the time that each value of a trace starts with, and checks the trace's own against it.
func timesIn(t *testing.T, trace string) (times []string) {
	t.Helper()
	arrivals, err := bench.ReadTrace("trace", strings.NewReader(trace))
	if err != nil {
		t.Fatal(err)
	}
	var first time.Duration
	for i, a := range arrivals {
		times = append(times, strings.TrimSpace(string(a.Record.Value)))
		at, _ := time.ParseDuration(times[i])
		if i == 0 {
			first = at
		}
		if a.Time.Truncate(time.Millisecond) != at-first || string(a.Key) != "\x00\xff" || len(a.Record.Headers) != 1 {
			t.Errorf("at %v the trace has %+v", a.Time, a.Record)
		}
	}
	return times
}

func TestCaptureMergesProducersAndPartitionsByTime(t *testing.T) {
	const ms = time.Millisecond
	cluster, address := startBroker(t)
	start := aMinuteAgo()
	writeBatches(t, address, start, [][]time.Duration{{-time.Hour}})
	writeBatches(t, address, start, [][]time.Duration{{2 * ms, 9 * ms}, {1 * ms, 8 * ms}, {5 * ms, 6 * ms}})
	batchWriter{codec: wire.Zstd}.write(t, address, start, [][]time.Duration{{3 * ms, 4 * ms, 7 * ms}})

	var mu sync.Mutex // guards asked
	asked := map[kmsg.Key]bool{}
	cluster.Control(func(r kmsg.Request) (kmsg.Response, error, bool) {
		mu.Lock()
		defer mu.Unlock()
		asked[kmsg.Key(r.Key())] = true
		return nil, nil, false
	})
	s, path := runCapture(t, address, "")
	if got := fmt.Sprint(timesIn(t, contentOf(t, path))); got != "[1ms 2ms 3ms 4ms 5ms 6ms 7ms 8ms 9ms]" {
		t.Errorf("the trace has %s", got)
	}
	if b := s.Batching; b.Batches != 4 || b.RecordsPerBatch != 2.25 || b.Compression != "none" || b.Codecs["zstd"] != 3 || s.ProducerCount != 2 ||
		!s.ArrivalTimes || len(s.Warnings) != 1 || !strings.Contains(s.Warnings[0], "--producer") {
		t.Errorf("%+v", s)
	}

	one, path := runCapture(t, address, fmt.Sprint("--producer ", s.Producers[1].ID))
	if got := fmt.Sprint(timesIn(t, contentOf(t, path))); got != "[3ms 4ms 7ms]" || one.Batching.CompressionRatio < 2 || one.LeftOut.OtherProducers != 6 || len(one.Warnings) > 0 {
		t.Errorf("one producer has %s: %+v", got, one)
	}
	mu.Lock()
	defer mu.Unlock()
	for key := range asked {
		if !slices.Contains([]kmsg.Key{kmsg.ApiVersions, kmsg.Metadata, kmsg.DescribeConfigs, kmsg.ListOffsets, kmsg.Fetch}, key) {
			t.Errorf("a capture sent %s", key.Name())
		}
	}
	if !asked[kmsg.Fetch] {
		t.Error("the test saw no fetch")
	}
}

func TestCaptureKeepsToItsRangeAndLimits(t *testing.T) {
	_, address := startBroker(t)
	start := aMinuteAgo()
	writeBatches(t, address, start, evenBatches(6))
	until := start.Add(6 * time.Millisecond).Format(time.RFC3339Nano)
	for args, want := range map[string]string{
		"--max-records 3":             "max-records [0s 1ms 2ms]",
		"--max-records 12":            "range [0s 1ms 2ms 3ms 4ms 5ms 6ms 7ms 8ms 9ms 10ms 11ms]",
		"--max-bytes 300":             "max-bytes [0s 1ms]",
		"--last 3ms --until " + until: "range [3ms 4ms 5ms 6ms]",
	} {
		s, path := runCapture(t, address, args)
		if got := fmt.Sprint(s.Ended, " ", timesIn(t, contentOf(t, path))); got != want || s.Batching.RecordsPerBatch != 2 {
			t.Errorf("%s gives %s, want %s: %+v", args, got, want, s)
		}
	}
}

func TestCaptureSaysWhenTimestampsAreNotArrivalTimes(t *testing.T) {
	const s = time.Second
	for want, batches := range map[string][][]time.Duration{
		"go back":           {{30*s + 1e6, 10*s + 1e6}},
		"far outside":       {{1e6}, {2e6}, {3e6}, {-24 * time.Hour}, {24 * time.Hour}},
		"are whole seconds": {{0, 0, 0, 0, s, s, s, 2 * s, 2 * s, 2 * s}},
	} {
		_, address := startBroker(t)
		writeBatches(t, address, aMinuteAgo(), batches)
		if got, _ := runCapture(t, address, ""); got.ArrivalTimes || len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], want) {
			t.Errorf("%s: %+v", want, got)
		}
	}
}

func TestACaptureThatFindsNothingLeavesTheOldFile(t *testing.T) {
	_, address := startBroker(t)
	writeBatches(t, address, time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC), evenBatches(1))
	path := tempFile(t, "older")
	for args, want := range map[string]string{
		"-t t":       "its newest timestamp is 2024-05-06T07:08:09.001Z",
		"-t missing": "the cluster has no topic missing",
		"-t t --until 2024-05-06T07:09:00Z --producer 1": "by that producer",
	} {
		o := runWeir("", append(strings.Fields("capture "+args), "-b", address, "-o", path)...)
		files, _ := os.ReadDir(filepath.Dir(path))
		if o.status != exitFailed || !strings.Contains(o.stderr, want) || contentOf(t, path) != "older" || len(files) != 1 {
			t.Errorf("%s: %+v, with the files %v", args, o, files)
		}
	}
}

func TestAnInterruptedCaptureIsWholeUpToItsEnd(t *testing.T) {
	_, address := startBroker(t)
	writeBatches(t, address, aMinuteAgo(), evenBatches(9))
	ctx, interrupt := context.WithCancel(t.Context())
	batches := 0
	job := capture.Job{Config: weir.DefaultConfig(address), Topic: "t", Last: time.Hour, Progress: func(int64, float64) {
		if batches++; batches == 2 {
			interrupt()
		}
	}}
	var trace strings.Builder
	s, err := job.Run(ctx, &trace)
	if !errors.Is(err, context.Canceled) || s.Ended != capture.EndedInterrupted || fmt.Sprint(timesIn(t, trace.String())) != "[0s 1ms 2ms 3ms 4ms]" {
		t.Errorf("%+v, %v, with %v", s, err, timesIn(t, trace.String()))
	}
	if o := runBench(trace.String(), "--linger 0 --trace -"); !strings.Contains(o.stdout, "The capture ended early, at an interrupt") {
		t.Errorf("%+v", o)
	}
}

func TestACaptureThatFailsMidwayLeavesTheOldFile(t *testing.T) {
	cluster, address := startBroker(t)
	// A fetch has 1 MiB for each partition, so this takes several.
	batchWriter{valueLength: 600_000}.write(t, address, aMinuteAgo(), slices.Repeat([][]time.Duration{{0}, nil, nil}, 3))
	var fetches atomic.Int64
	cluster.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		if fetches.Add(1) == 1 {
			return nil, nil, false
		}
		return fetchError(r, kerr.OffsetOutOfRange.Code), nil, true
	})
	path := tempFile(t, "older")
	o := runWeir("", "capture", "-b", address, "-t", "t", "-o", path)
	partial, _ := filepath.Glob(path + ".partial-*")
	if o.status != exitFailed || contentOf(t, path) != "older" || len(partial) != 1 || !strings.Contains(o.stderr, filepath.Base(partial[0])) {
		t.Fatalf("%+v, with the files %v", o, partial)
	}
	if o := runBench("", "--linger 0 --trace", partial[0]); !strings.Contains(o.stdout, "The capture ended early, at an error") {
		t.Errorf("%+v", o)
	}
}

func fetchError(r kmsg.Request, code int16) kmsg.Response {
	response := r.ResponseKind().(*kmsg.FetchResponse)
	response.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{ErrorCode: code}}}}
	return response
}

func TestATraceThatCannotTakeItsNameIsNotLost(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.trace")
	file, err := createTraceFile(path, nil)
	if err != nil || file.close() != nil || os.Mkdir(path, 0o700) != nil {
		t.Fatal(err)
	}
	if err := file.putInPlace(false); !strings.HasPrefix(fmt.Sprint(err), "the trace is left in "+file.file.Name()) || contentOf(t, file.file.Name()) != "" {
		t.Error(err)
	}
}

func TestCaptureOfOneProducerEndsWithItsRange(t *testing.T) {
	_, address := startBroker(t)
	start := aMinuteAgo()
	batchWriter{withoutID: true}.write(t, address, start, [][]time.Duration{{0}, {0}, {0}})
	writeBatches(t, address, start, evenBatches(3*150))
	calls := 0
	job := capture.Job{
		Config: weir.DefaultConfig(address), Topic: "t", Last: time.Hour, Until: start.Add(11 * time.Millisecond), Producer: new(int64(capture.NoProducerID)),
		Progress: func(int64, float64) { calls++ },
	}
	// Each partition has one batch that is wanted and two of the other producer, and ends after 100 that are later.
	if s, err := job.Run(t.Context(), io.Discard); err != nil || s.Batching.Records != 3 || s.LeftOut.OtherProducers != 12 || calls != 3*103 {
		t.Errorf("%+v, %v, with progress shown %d times", s, err, calls)
	}
}

func TestAnotherProducersWrongClockEndsNoPartition(t *testing.T) {
	_, address := startBroker(t)
	start := aMinuteAgo()
	writeBatches(t, address, start, slices.Repeat([][]time.Duration{{time.Hour}, nil, nil, {0}, nil, nil}, 101))
	batchWriter{withoutID: true}.write(t, address, start, [][]time.Duration{{0}})
	if s, _ := runCapture(t, address, "--producer none --until "+start.Add(time.Second).Format(time.RFC3339)); s.Batching.Records != 1 {
		t.Errorf("%+v", s)
	}
}

func TestAnOpenTransactionCountsOnlyWithinTheRange(t *testing.T) {
	_, address := startBroker(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.TransactionalID("open"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := errors.Join(client.BeginTransaction(), client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Timestamp: aMinuteAgo()}).FirstErr()); err != nil {
		t.Fatal(err)
	}
	for args, blamed := range map[string]bool{"--last 1h": true, "--last 1s": false, "--until 2024-05-06T07:09:00Z": false} {
		o := runWeir("", append(strings.Fields("capture -t t -o - "+args), "-b", address)...)
		if !strings.Contains(o.stderr, "has no records") || strings.Contains(o.stderr, "open transaction") != blamed {
			t.Errorf("%s: %+v", args, o)
		}
	}
}

func TestACaptureStoresTheRangeThatItStandsFor(t *testing.T) {
	_, address := startBroker(t)
	start := aMinuteAgo()
	writeBatches(t, address, start, evenBatches(3))
	until := " --until " + start.Add(time.Second).Format(time.RFC3339)
	for args, want := range map[string]time.Duration{
		"": 10 * time.Minute, "--last 3s" + until: 3 * time.Second, "--max-records 4 --last 3s" + until: 2004 * time.Millisecond,
	} {
		s, path := runCapture(t, address, args)
		if got := runBench("", "--json --linger 0 --trace", path).benchReport(t).Capture.Range; got != want || s.RangeMS != float64(want.Milliseconds()) {
			t.Errorf("%s: the trace has %v, and the summary %v ms", args, got, s.RangeMS)
		}
	}
	if s, _ := runCapture(t, address, "--last 100h --until "+start.Add(99*time.Hour).Format(time.RFC3339)); s.RangeMS > 2*3600e3 {
		t.Errorf("a range of %v ms counts time that is still to come", s.RangeMS)
	}
}

func TestCaptureWarnsIfRetentionHasCutItsRange(t *testing.T) {
	_, address := startBroker(t)
	start := aMinuteAgo()
	writeBatches(t, address, start, [][]time.Duration{{-time.Hour}, nil, nil, {-time.Minute}, nil, nil, {time.Millisecond}})
	client, err := kgo.NewClient(kgo.SeedBrokers(address))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	deletion := kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}}}}
	if _, err := deletion.RequestWith(t.Context(), client); err != nil {
		t.Fatal(err)
	}
	want := "deleted records from before " + start.Add(-time.Minute).UTC().Format(time.RFC3339)
	for last, warned := range map[string]bool{"2h": true, "30s": false} {
		s, _ := runCapture(t, address, "--last "+last+" --until "+start.Add(time.Second).Format(time.RFC3339))
		if strings.Contains(fmt.Sprint(s.Warnings), want) != warned || len(s.Warnings) > 0 != warned {
			t.Errorf("--last %s: %+v", last, s)
		}
	}
}

func TestBenchWritesNothingToTheTopicThatWasCaptured(t *testing.T) {
	_, address := startBroker(t)
	writeBatches(t, address, aMinuteAgo(), evenBatches(3))
	_, path := runCapture(t, address, "")
	for _, args := range []string{"--linger 0", "--fit"} {
		if o := runBench("", args+" -t t --trace", path, "-b", address); o.status != exitUsage || !strings.Contains(o.stderr, `captured from the topic "t"`) {
			t.Errorf("%s: %+v", args, o)
		}
	}
	if s, _ := runCapture(t, address, ""); s.Batching.Records != 6 {
		t.Errorf("the topic has %d records", s.Batching.Records)
	}
}

func TestCaptureNeedsNoPartitioner(t *testing.T) {
	_, address := startBroker(t)
	writeBatches(t, address, aMinuteAgo(), evenBatches(1))
	for _, setting := range []string{"partitioner.class=com.example.ByRegion", "queue.buffering.max.ms=5"} {
		settings := tempFile(t, "bootstrap.servers="+address+"\n"+setting+"\n")
		if o := runWeir("", "capture", "-t", "t", "-o", "-", "-F", settings); o.status != exitOK || strings.Contains(o.stderr, "partitioner") {
			t.Errorf("%s: %+v", setting, o)
		}
	}
}

func TestCaptureDoubtsAFileWithoutSettings(t *testing.T) {
	_, address := startBroker(t)
	if o := runWeir("", "capture", "-b", address, "-t", "t", "-o", "-", "-F", tempFile(t, "group.id=readers\n")); !strings.Contains(o.stderr, "is it the right file?") {
		t.Errorf("%+v", o)
	}
}

func TestCaptureOutlastsAChangeOfLeaderButNotARefusal(t *testing.T) {
	cluster, address := startBroker(t)
	writeBatches(t, address, aMinuteAgo(), evenBatches(3))
	failOnce := func(code int16) {
		cluster.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
			return fetchError(r, code), nil, true
		})
	}
	failOnce(kerr.NotLeaderForPartition.Code)
	if s, _ := runCapture(t, address, ""); s.Batching.Records != 6 {
		t.Errorf("%+v", s)
	}
	failOnce(kerr.TopicAuthorizationFailed.Code)
	if o := runWeir("", "capture", "-b", address, "-t", "t", "-o", "-"); o.status != exitFailed || o.stdout != "" || !strings.Contains(o.stderr, "needs the Read right") {
		t.Errorf("%+v", o)
	}
}

func TestCaptureLogsInOverTLS(t *testing.T) {
	authority := certs.NewAuthority("capture")
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "t"), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "reader", "hunter2"),
		kfake.TLS(&tls.Config{Certificates: []tls.Certificate{authority.Issue(time.Hour, "127.0.0.1")}}))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	address := cluster.ListenAddrs()[0]
	settings := tempFile(t, "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-256\nsasl.username=reader\nsasl.password=hunter2\n"+
		"ssl.ca.location="+filepath.ToSlash(tempFile(t, string(authority.PEM())))+"\n")
	runWeir("tea\ncake\n", "produce", "--json", "-b", address, "-t", "t", "-F", settings).summary(t, exitOK)
	if o := runWeir("", "capture", "-b", address, "-t", "t", "-F", settings, "-o", "-"); o.status != exitOK || !strings.Contains(o.stderr, "2 records of t") {
		t.Errorf("%+v", o)
	}
}

func TestFromACaptureToAdvice(t *testing.T) {
	_, address := startBroker(t)
	writeBatches(t, address, aMinuteAgo(), evenBatches(60))
	s, path := runCapture(t, address, "")
	report := runBench("", "--json -X acks=1 --trace", path).benchReport(t)
	if base := report.Baseline; !base.Captured() || base.StoredBytes() != s.Batching.StoredBytes || base.Batches != s.Batching.Batches || len(report.Results) != 5*10 {
		t.Errorf("%d rows, and the baseline %+v", len(report.Results), base)
	}
	o := runBench(contentOf(t, path), "--trace - --p99 60ms --linger 5ms,50ms -z none,lz4 --prices transfer=1000")
	for _, want := range []string{"  captured ", "change      batch.size to 1000000, compression.type from none to lz4, linger.ms to 50\nsave  ", " a month: bytes on the wire are down"} {
		if o.status != exitOK || !strings.Contains(o.stdout, want) {
			t.Errorf("no %q in %+v", want, o)
		}
	}
	o = runBench("", "--p99 60ms -z none -X batch.size=300 -X acks=1 --trace", path)
	if !strings.Contains(o.stdout, "batch.size from 300 to 1000000") {
		t.Errorf("a small batch.size is not raised: %+v", o)
	}
	// The user's own settings win over the capture, and need not be in the grid.
	report = runBench("", "--json --linger 50ms -X queue.buffering.max.ms=7 --scale 2 --trace", path).benchReport(t)
	if base := report.Baseline; base.Settings.Linger != 7*time.Millisecond || len(report.Results) != 1 || report.Workload.Duration > 60*time.Millisecond {
		t.Errorf("%+v, with the baseline %+v", report.Workload, base.Settings)
	}
}

func TestCaptureMisuse(t *testing.T) {
	_, address := startBroker(t)
	settings := tempFile(t, "acks=1\n")
	standIns := strings.NewReplacer("ALL", "-b BROKER -t t -o -")
	for args, want := range map[string]string{
		"-t t -o -":                        "give -b HOST:PORT",
		"-b BROKER -o -":                   "give -t TOPIC",
		"-b BROKER -t t":                   "give -o FILE",
		"-b BROKER -t t -o --json":         "give -o FILE",
		"-b BROKER -t a/b -o -":            `has '/'`,
		"-b BROKER -t t -o no/such/folder": "-o no/such/folder: ",
		"-b BROKER -t t -F FILE -o FILE":   "would overwrite",
		"ALL --last 10":                    "the unit is missing",
		"ALL --last 200h":                  "the limit is 144h",
		"ALL --until 2026-03-04T10:00:00":  "with its zone",
		"ALL --producer first":             "give an ID",
		"ALL --max-records 0":              "above 0",
		"ALL --max-bytes 5M":               "the units are",
	} {
		fields := strings.Fields("capture " + standIns.Replace(args))
		for i := range fields {
			fields[i] = strings.NewReplacer("BROKER", address, "FILE", settings).Replace(fields[i])
		}
		if o := runWeir("", fields...); o.status != exitUsage || o.stdout != "" || !strings.Contains(o.stderr, want) {
			t.Errorf("%s: want %q, got %+v", args, want, o)
		}
	}
}

func TestCaptureProgress(t *testing.T) {
	var out strings.Builder
	var now time.Time
	show := captureProgress(&console{out: &out}, func() time.Time { return now })
	for i := range int64(4) {
		now = now.Add(6 * time.Second)
		show(1000*i, float64(i)/4)
	}
	if want := "weir: 25% of the range read, 1,000 records written\nweir: 75% of the range read, 3,000 records written\n"; out.String() != want {
		t.Errorf("a log gets %q", &out)
	}
}
