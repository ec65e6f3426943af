package units_test

import (
	"testing"

	"github.com/weir/weir/internal/units"
)

func TestCountsAndSizesAreWrittenInOneWay(t *testing.T) {
	for want, got := range map[string]string{
		"0 batches":             units.Count(0, "batch"),
		"1 retry":               units.Count(1, "retry"),
		"1,234 retries":         units.Count(1234, "retry"),
		"4,294,967,297 records": units.Count(int64(1<<32+1), "record"),
		"170 B":                 units.Size(170),
		"34 MB":                 units.Size(32 << 20),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
