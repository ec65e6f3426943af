package bench_test

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/bench"
)

// fillDistinctly gives every field a value of its own, so that one without a key, or under another's, shows.
func fillDistinctly(v reflect.Value, next *int64) {
	*next += 1_000_003
	switch value := v.Addr().Interface().(type) {
	case *bench.Place:
		*value = bench.PlaceEmbedded
	case *weir.Codec:
		*value = weir.CodecZstd
	case *map[weir.Reason]int64:
		*value = map[weir.Reason]int64{accumulator.ReasonSize: 3, accumulator.ReasonRodeAlong: *next}
	case *map[string]string:
		*value = map[string]string{"<é\n": fmt.Sprint(*next)}
	case *[][]byte, *[]bench.Arrival, **bench.Trace: // a report has lost them
	case *uint64:
		*value = 1<<63 + 1
	case *float64:
		*value = float64(*next) / 7
	case *bool:
		*value = true
	default:
		switch v.Kind() {
		case reflect.Struct:
			for _, field := range v.Fields() {
				fillDistinctly(field, next)
			}
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fillDistinctly(v.Elem(), next)
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
			fillDistinctly(v.Index(0), next)
			fillDistinctly(v.Index(1), next)
		case reflect.String:
			v.SetString(fmt.Sprint("<é\n", *next))
		default:
			v.SetInt(*next)
		}
	}
}

func TestEveryFieldOfAReportIsSaved(t *testing.T) {
	var report bench.Report
	fillDistinctly(reflect.ValueOf(&report).Elem(), new(int64))
	var file bytes.Buffer
	if err := report.WriteJSON(&file, time.Second); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{file.String(), asUTF16(file.String())} { // the second as PowerShell saves it
		if got, err := bench.ReadReport("r", strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, &report) {
			t.Errorf("wrote %+v\nread  %+v, %v", report, got, err)
		}
	}
}

func TestResultFileMistakes(t *testing.T) {
	const head = `{"version":1,"place":"simulator","a_later_key":1,"results":`
	for text, want := range map[string]string{
		"":                                 "r: the file is empty",
		"place,workload\n":                 "r:1: invalid character",
		"{\n\"version\": 1,\n\"res":        "r:3: unexpected end",
		`[1]`:                              "has no version",
		`{"version":2,"results":"new"}`:    "the file is in format 2",
		`{"version":1,"runs":[]}`:          "has no results",
		`{"version":1,"results":[]}`:       `the place is ""`,
		head + `[{},{"requests":"many"}]}`: `r: results: entry 2: requests: "many" is the wrong kind of value`,
		head + `[{"blocked_ms":-1}]}`:      "blocked_ms: -1 is out of range",

		head + `[{"latency_ms":{"p99":null}}]}`:        "latency_ms: p99: it must be a number, not null",
		head + `[{"wire_bytes":null}]}`:                "wire_bytes: it must be a number, not null",
		head + `[{"settings":{"compression":"rar"}}]}`: `unknown codec "rar"`,
		head + `[{"batch_reasons":{"whim":1}}]}`:       "a reason that this release does not know",
	} {
		if _, err := bench.ReadReport("r", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v; want %s", text, err, want)
		}
	}
}

func ExampleReadReport() {
	file, err := os.Open("testdata/result-version-1.json") // from weir bench --json, or Report.WriteJSON
	if err != nil {
		fmt.Println(err)
		return
	}
	defer file.Close()
	report, err := bench.ReadReport(file.Name(), file)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(report.Recommend(10 * time.Millisecond).Weir)
	// Output: map[batch.size:16384 compression.type:lz4 linger.ms:5]
}
