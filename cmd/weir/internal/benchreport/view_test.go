package benchreport

import (
	"encoding/csv"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/bench"
)

const ms = time.Millisecond

// result describes a run of one second, with 1,000 records of 100 bytes.
func result(strategy string, linger, p99 time.Duration, requests int64) bench.Result {
	m := bench.Measurement{
		Duration: time.Second, Latency: bench.Latency{P50: p99 / 2, P99: p99, P999: p99 + ms},
		Delivered: 1000, DeliveredBytes: 100_000, Requests: requests, Batches: requests, BatchBytes: 110_000, WireBytes: 55_000, PeakBytes: 20_000,
		Reasons: map[weir.Reason]int64{accumulator.ReasonLinger: 75, accumulator.ReasonSize: 25},
	}
	return bench.Result{
		Settings: bench.Settings{Strategy: strategy, Linger: linger, BatchSize: 16384}, Measurement: m, Repeats: []bench.Measurement{m},
		Distribution: []bench.Percentile{{Percent: 0, Latency: ms}, {Percent: 99, Latency: p99}, {Percent: 100, Latency: p99 + ms}},
		Timeline:     []bench.Sample{{Time: 500 * ms, Offered: 1000, Requests: requests, Batches: requests, BatchBytes: 110_000, Backlog: 9}, {Time: time.Second}},
	}
}

func sample() *bench.Report {
	return &bench.Report{
		Place: bench.PlaceSimulator, Seed: 7, Repeats: 1,
		Workload: bench.Workload{Name: "steady", Shape: bench.ShapeSteady, Rate: 1000, Duration: time.Second, Sizes: []bench.Size{{Bytes: 100}}, Partitions: 3},
		Link:     bench.Link{Name: "near", Brokers: 1, RoundTrip: ms / 2},
		Results: []bench.Result{
			result(fixed, 0, 30*ms, 200), result(fixed, 5*ms, 10*ms, 160), result(fixed, 50*ms, 56*ms, 20), result("mine", 0, 12*ms, 100),
		},
	}
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.3000s", part, text)
		}
	}
}

func TestText(t *testing.T) {
	const want = `ran         in the simulator, in virtual time; seed 7
workload    steady
            1,000 records/s for 1 s, values of 100 B, no keys, 3 partitions
link        near
            brokers=1,round-trip=500us
settings    batch size 16 KiB, compression none

  strategy  linger   p50   p99  p99.9  records    MB  requests  records  wire  stored    peak  batches
                ms    ms    ms     ms       /s    /s        /s   /batch  kB/s    kB/s  memory  left for
  fixed          0  15.0  30.0   31.0    1,000  0.10       200     5.00  55.0    43.8   20 kB  linger 75%, size 25%
* fixed          5  5.00  10.0   11.0    1,000  0.10       160     6.25  55.0    46.0   20 kB  linger 75%, size 25%
* fixed         50  28.0  56.0   57.0    1,000  0.10      20.0     50.0  55.0    53.9   20 kB  linger 75%, size 25%
* mine              6.00  12.0   13.0    1,000  0.10       100     10.0  55.0    49.4   20 kB  linger 75%, size 25%

*           the Pareto front: no other row has both a lower p99 and fewer requests per record
delivered   every record; none expired, and no caller was blocked
cost        weighed by default as with --prices transfer=0.02,storage=0.08,requests=0.01,cpu=0.04,retention=7d,replicas=3

goal        p99 within 20 ms is cheapest with mine (p99 12.0 ms, 100 requests/s, 55.0 kB/s on the wire)
weir        batch.size=16384 compression.type=none
Java        batch.size=16384 compression.type=none linger.ms=5
librdkafka  batch.size=16384 compression.type=none linger.ms=5
            The others have only a fixed linger; the cheapest is linger 5 ms (p99 10.0 ms, 160 requests/s, 55.0 kB/s on the wire).
            Only weir was run. The others' batches and bytes come near its own, but confirm their latency and requests.
            Under librdkafka each partition lingers alone: to predict its batches, add -X batching.ride.along=false.
`
	if got := written(t, New(sample(), 20*ms).WriteText); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestColumnsAppearWhenTheyHaveSomethingToSay(t *testing.T) {
	report := sample()
	report.Place, report.Topic, report.Repeats = bench.PlaceCluster, "scratch", 2
	r := &report.Results[1]
	r.Settings.Compression, r.Settings.BatchSize = weir.CodecZstd, 1_000_000
	r.CPU, r.BlockedTime, r.Failed, r.Expired, r.FirstError = 250*ms, 1500*ms, 1234, 1234, "Expiring"
	r.Repeats = append(r.Repeats, result(fixed, 0, 14*ms, 170).Measurement)
	text := strings.Join(strings.Fields(written(t, New(report, 0).WriteText)), " ")
	wantAll(t, text, "on a real cluster, to the topic scratch; 2 repeats",
		"fixed 5 1 MB zstd 5.00 10.0 10.0-14.0 11.0 1,000 0.10 160 160-170 6.25 2.39 55.0 46.0 20 kB 25.0 1.50 1,234 1,234 linger",
		"records in 1 of 4 rows", "linger 5 ms, 1 MB, zstd: Expiring")
	if strings.Contains(text, "* fixed 5 ") {
		t.Error("a row that lost records is on the front")
	}
}

func TestAnEmptyRunIsNoSuccess(t *testing.T) {
	report := sample()
	report.Results = []bench.Result{{}}
	wantAll(t, written(t, New(report, 0).WriteText), "delivered   nothing")
}

// A row that falls behind spreads its requests over more seconds.
func TestFallingBehindIsNotCheap(t *testing.T) {
	report := sample()
	report.Results[0].Duration = time.Minute
	if New(report, 0).rows[0].onFront {
		t.Error("it is on the front")
	}
}

func TestAdvice(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*bench.Report)
		goal    time.Duration
		want    string
		failure string
	}{
		"out of reach":  {func(*bench.Report) {}, 9 * ms, "the nearest is linger 5 ms, with 10.0 ms", "keeps p99 within 9 ms"},
		"no fixed":      {func(r *bench.Report) { r.Results[1].Failed = 1 }, 20 * ms, "Java        it has only a fixed linger", ""},
		"Java's memory": {func(r *bench.Report) { r.Workload.Partitions = 10_000 }, time.Second, "raise buffer.memory above 164 MB", ""},
		"a codec":       {func(r *bench.Report) { r.Results[2].Settings.Compression = weir.CodecGzip }, time.Second, "compression takes no time", ""},
		"a slow repeat": {func(r *bench.Report) { r.Results[1].Repeats[0].Latency.P99 = 15 * ms }, 11 * ms, "linger 5 ms, with 15.0 ms", "within 11 ms"},
		"nothing at all": {func(r *bench.Report) {
			r.Results = []bench.Result{{Measurement: bench.Measurement{Failed: 1, FirstError: "denied"}}}
		}, ms, "delivers every record", "delivered: denied"},
	} {
		report := sample()
		c.change(report)
		v := New(report, c.goal)
		wantAll(t, written(t, v.WriteAdvice), c.want)
		if err := v.Err(); (err == nil) != (c.failure == "") || err != nil && !strings.Contains(err.Error(), c.failure) {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}

func TestTheAdviceEndsInWhatToChangeAndWhatThatSaves(t *testing.T) {
	captured := func(wireBytes int64) *bench.Result {
		return &bench.Result{
			Settings:    bench.Settings{Strategy: "captured", Compression: weir.CodecGzip},
			Measurement: bench.Measurement{Duration: time.Second, Delivered: 1000, Requests: 40, Batches: 40, WireBytes: wireBytes},
		}
	}
	for _, c := range []struct {
		baseline *bench.Result
		want     string
	}{
		{captured(110_000), `change      batch.size to 16384, compression.type from gzip to none, linger.ms to 50
save        143 of 285 a month: bytes on the wire are down 50%, bytes stored down 50%, and requests down 50%
`},
		{captured(27_500), `otherwise   batch.size to 16384, compression.type from gzip to none, linger.ms to 50
pay         71.28 on top of 71.28 a month: bytes on the wire are up 100%, bytes stored up 113%, and requests down 50%
`},
		{new(result(fixed, 70*ms, 75*ms, 20)), "change      nothing: the present settings meet the goal, and no row that does is cheaper by more than the noise\n"},
		{new(result("eager", 0, time.Second, 20)), `change      batching.strategy from eager to fixed, linger.ms to 50
save        0.00 of 143 a month: bytes on the wire are the same, bytes stored the same, and requests the same
`},
		{&bench.Result{Settings: bench.Settings{Strategy: fixed, BatchSize: 16384}, Measurement: bench.Measurement{Failed: 1}}, `change      linger.ms from 0 to 50
save        the records that the present settings do not deliver
`},
	} {
		report := sample()
		report.Results, report.Baseline, report.Prices = report.Results[2:3], c.baseline, &bench.Prices{Transfer: 1}
		if got := written(t, New(report, 100*ms).WriteText); !strings.HasSuffix(got, c.want) || !strings.Contains(got, " base ") {
			t.Errorf("got:\n%s\nwant it to end in:\n%s", got, c.want)
		}
		wantAll(t, checkedPage(t, report), `class=" base"`)
	}
}

func TestCSV(t *testing.T) {
	report := sample()
	report.Baseline = &report.Results[0]
	table, err := csv.NewReader(strings.NewReader(written(t, New(report, 20*ms).WriteCSV))).ReadAll()
	if err != nil || len(table) != 5 {
		t.Fatal(table, err)
	}
	for name, want := range map[string]string{
		"place": "simulator,simulator,simulator,simulator", "linger_ms": "0,5,50,", "p99_ms": "30,10,56,12", "cpu_ms": ",,,",
		"records_per_batch": "5,6.25,50,10", "batch_reasons_size": "25,25,25,25",
		"stored_bytes": "43800,46040,53880,49400", "saving_requests": "0,0.2,0.9,0.5", "baseline": "true,false,false,false", "cost_per_month": ",,,",
		"pareto": "false,true,true,true", "recommended": "false,false,false,true",
	} {
		var got []string
		for _, row := range table[1:] {
			got = append(got, row[slices.Index(table[0], name)])
		}
		if strings.Join(got, ",") != want {
			t.Errorf("%s is %q, want %s", name, got, want)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const text = "=1+1\n</svg><script>\x1b[2J"
	report := sample()
	report.Workload.Name, report.Workload.Description, report.Link.Name, report.Results[3].Settings.Strategy = text, text, text, text
	report.Results[0].Failed, report.Results[0].FirstError = 1, text
	report.Capture, report.Baseline = &bench.Capture{Warnings: []string{text}}, &report.Results[3]
	v := New(report, 20*ms)
	for write, forbidden := range map[string][]string{
		written(t, v.WriteText): {"\x1b", "\n</svg>"},
		written(t, v.WriteCSV):  {"\x1b", ",=", `"=`},
		written(t, v.WriteHTML): {"\x1b", "<script"},
	} {
		wantAll(t, write, "script")
		for _, bad := range forbidden {
			if strings.Contains(write, bad) {
				t.Errorf("%q in %.200s", bad, write)
			}
		}
	}
}

func TestOtherClientsAreGivenBytesAndNoCost(t *testing.T) {
	report := sample()
	report.Baseline = &report.Results[0]
	report.Results[0].WireBytes *= 2
	report.Results[1].WireBytes += 11_000
	wantAll(t, written(t, New(report, 20*ms).WriteAdvice), "librdkafka above, bytes on the wire are down 40%, and bytes stored down 42%\n")
}

func TestAMonthFromAMostlyIdleRangeIsPointedOut(t *testing.T) {
	for _, c := range []struct {
		captured time.Duration
		scale    float64
		want     string
	}{
		{40 * time.Second, 0, "40.0 times as high"}, {40 * time.Second, 4, "10.0 times as high"}, {1500 * ms, 0, ""},
	} {
		report := sample()
		report.Prices, report.Capture, report.Workload.Scale = &bench.Prices{Transfer: 1}, &bench.Capture{Records: 1000, Range: c.captured}, c.scale
		if got := written(t, New(report, 0).WriteText); !strings.Contains(got, c.want) || strings.Contains(got, "is idle") != (c.want != "") {
			t.Errorf("over %v at scale %v, want %q in:\n%s", c.captured, c.scale, c.want, got)
		}
	}
}
