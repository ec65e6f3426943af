package main

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/weir/weir/sender"
	"github.com/weir/weir/weirtest"
)

func TestPrintsTheLifeOfEachBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := weirtest.New(t)
		cluster.CreateTopic("readings", 1)
		cfg := sender.DefaultConfig(cluster.Addrs()...)
		cfg.Dial = cluster.Config().Dial

		var out strings.Builder
		if err := run(t.Context(), cfg, "readings", &out); err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"250 ms  batch", "sent: 3 records, for linger", "500 ms  batch", "sent: 2 records, for flush"} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("want %q in:\n%s", want, &out)
			}
		}
		if stored := len(cluster.Records("readings")); stored != 5 {
			t.Errorf("%d records are stored, want 5", stored)
		}
	})
}
