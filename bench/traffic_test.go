package bench

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
)

// eachRecord shows visit all of an open loop.
func eachRecord(w Workload, visit func(at time.Duration, r *weir.Record)) {
	w = w.withDefaults()
	t := newSource(&w).traffic(3)
	for at, ok := t.nextTime(); ok; at, ok = t.nextTime() {
		var r weir.Record
		t.draw(&r)
		visit(at, &r)
	}
}

func wantShares(t *testing.T, what string, counts []float64, total float64, want ...float64) {
	t.Helper()
	for i := range want {
		if math.Abs(counts[i]/total-want[i]) > 0.015 {
			t.Errorf("%s: of %v there are %v, want shares of %v", what, total, counts, want)
			return
		}
	}
}

func TestEachShapeSpreadsItsRecordsAsItSays(t *testing.T) {
	const length = 200 * time.Millisecond
	for shape, tenths := range map[Shape][]float64{
		ShapeSteady:   slices.Repeat([]float64{0.1}, 10),
		ShapePoisson:  slices.Repeat([]float64{0.1}, 10),
		ShapeBursts:   {1, 0, 0, 0, 0, 0, 0, 0, 0, 0},
		ShapeRamp:     {0.01, 0.03, 0.05, 0.07, 0.09, 0.11, 0.13, 0.15, 0.17, 0.19},
		ShapeShifting: {0.01, 0.01, 0.1, 0.1, 0.3, 0.3, 0.002, 0.002, 0.088, 0.088},
	} {
		counts, last := make([]float64, 10), time.Duration(0)
		eachRecord(Workload{Shape: shape, Rate: 200_000, Duration: length}, func(at time.Duration, _ *weir.Record) {
			if at < last {
				t.Fatalf("%s: %v follows %v", shape, at, last)
			}
			last = at
			counts[at*10/length]++
		})
		wantShares(t, string(shape), counts, 40_000, tenths...)
	}
}

func TestKeysAndSizesFollowTheirWeights(t *testing.T) {
	keys, sizes := make([]float64, 3), make([]float64, 4)
	w := Workload{Shape: ShapeSteady, Duration: 2 * time.Second, Keys: 3, Skew: 1, Sizes: []Size{{}, {Bytes: 2, MaxBytes: 3, Weight: 3}}}
	eachRecord(w, func(_ time.Duration, r *weir.Record) {
		keys[r.Key[len(r.Key)-1]-'0']++
		sizes[len(r.Value)]++
	})
	wantShares(t, "keys", keys, 20_000, 6.0/11, 3.0/11, 2.0/11)
	wantShares(t, "sizes", sizes, 20_000, 0.25, 0, 0.375, 0.375)
}

func TestPayloadsAndTracesAreReplayed(t *testing.T) {
	payloads := [][]byte{[]byte("ab"), []byte("cde")}
	for want, w := range map[string]Workload{
		"0s =ab 1ms =cde 2ms =ab ":     {Shape: ShapeSteady, Rate: 1000, Duration: 3 * time.Millisecond, Payloads: payloads},
		"0s k=abc 1h0m0s =deabcdeabc ": {Arrivals: []Arrival{{Key: []byte("k"), Size: 3}, {Time: time.Hour, Size: 10}}, Payloads: payloads},
	} {
		var got []byte
		eachRecord(w, func(at time.Duration, r *weir.Record) {
			got = slices.Concat(got, []byte(at.String()+" "), r.Key, []byte("="), r.Value, []byte(" "))
		})
		if string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
