package dispatch

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/accumulator"
)

// A caller on another goroutine may have read the clock after the driver did.
func TestExpiryByALaterCallersClockNamesTheDeliveryTimeout(t *testing.T) {
	d := newHealthyBroker(t)
	for _, now := range []time.Duration{0, d.timeout} {
		if err := d.Append(now, 0, &accumulator.Record{Topic: "t"}, accumulator.AppendOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	actions, _ := d.Step(d.timeout - time.Millisecond)
	i := slices.IndexFunc(actions, func(a Action) bool { return a.Kind == ReportExpiry })
	if i < 0 || strings.Contains(actions[i].Expiry.Error(), "legacy") {
		t.Fatalf("got %+v, want an expiry under the default policy", actions)
	}
}
