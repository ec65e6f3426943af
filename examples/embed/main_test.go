package main

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/weir/weir/fault"
	"github.com/weir/weir/weirtest"
)

func TestSendsEachLine(t *testing.T) {
	cluster := weirtest.New(t)
	cluster.CreateTopic("lines", 1)
	var out strings.Builder
	if err := send(t.Context(), cluster.Config(), "lines", strings.NewReader("one\ntwo\n"), &out); err != nil {
		t.Fatal(err)
	}
	stored := cluster.Records("lines")
	if out.String() != "2 delivered\n" || len(stored) != 2 || string(stored[1].Value) != "two" {
		t.Errorf("printed %q and stored %v", &out, stored)
	}
}

func TestPrintsTheLinesThatFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := weirtest.New(t)
		cluster.Inject(fault.Refuse())
		var out strings.Builder
		err := send(t.Context(), cluster.Config(), "lines", strings.NewReader("one"), &out)
		if want := "line 1, \"one\": unreachable, maybe written: false\n0 delivered\n"; err == nil || out.String() != want {
			t.Errorf("got %v and %q, want an error and %q", err, &out, want)
		}
	})
}
