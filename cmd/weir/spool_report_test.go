package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/weir/internal/drain"
	"github.com/weir/weir/cmd/weir/internal/produce"
	"github.com/weir/weir/spool"
	"github.com/weir/weir/weirtest"
)

// stuckSpool returns an open spool with one record for a topic that is missing.
func stuckSpool(t *testing.T, dir string, cfg weir.Config) *spool.Spool {
	t.Helper()
	s, err := drain.Open(dir, cfg, spool.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close(t.Context()) })
	if err := s.Append(t.Context(), weir.Record{Topic: "typo"}); err != nil {
		t.Fatal(err)
	}
	time.Sleep(5 * time.Second)
	return s
}

func TestADrainThatGivesUpSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := produce.Job{Config: weirtest.New(t).Config(), SpoolDir: t.TempDir()}
		if err := stuckSpool(t, job.SpoolDir, job.Config).Close(t.Context()); err != nil {
			t.Fatal(err)
		}
		report, err := job.DrainSpool(t.Context())
		var (
			table rows
			text  strings.Builder
		)
		table.report(report)
		if err != nil || table.write(&text) != nil || !strings.Contains(text.String(), "(topic typo): UNKNOWN_TOPIC_OR_PARTITION") {
			t.Errorf("got %v and %s", err, &text)
		}
	})
}

func TestShowIsTrueOfARunningSpoolAndGivesItsTransactionalID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, plain, exact := weirtest.New(t).Config(), t.TempDir(), t.TempDir()
		stuckSpool(t, plain, cfg)
		o := runWeir("", "spool", plain)
		o.expect(t, exitOK, "up to 1 record when it is next opened; while it is in use, that is only if it crashes")
		if strings.Contains(o.stdout, "transactional.id") {
			t.Errorf("got %+v", o)
		}
		cfg.TransactionalID = "shop"
		stuckSpool(t, exact, cfg)
		runWeir("", "spool", exact).expect(t, exitOK, "transactional.id=shop")
		runWeir("", "spool", exact, "--json").expect(t, exitOK, `"transactional_id":"shop"`)
	})
}
