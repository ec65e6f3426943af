package amount_test

import (
	"testing"

	"github.com/weir/weir/internal/amount"
)

func TestCountsAndSizesAreWrittenInOneWay(t *testing.T) {
	for want, got := range map[string]string{
		"0 batches":             amount.Count(0, "batch"),
		"1 retry":               amount.Count(1, "retry"),
		"1,234 retries":         amount.Count(1234, "retry"),
		"4,294,967,297 records": amount.Count(int64(1<<32+1), "record"),
		"170 B":                 amount.Size(170),
		"34 MB":                 amount.Size(32 << 20),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
