package main

import (
	"strings"
	"testing"
)

func TestStatusLineMakesWayForNotices(t *testing.T) {
	var out strings.Builder
	c := &console{out: &out, width: func() int { return 6 }}
	c.status("too long")
	c.status("ok")
	c.notify("hello")
	c.status("")
	if want := "\rtoo l\r" + "\rok   \r" + "\r  \rweir: hello\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestNoStatusLineWithoutATerminal(t *testing.T) {
	var out strings.Builder
	newConsole(&out).status("working")
	if out.Len() > 0 {
		t.Errorf("wrote %q", out.String())
	}
}

func TestPrintable(t *testing.T) {
	got := printable("é \"q\" C:\\x \x1b[2J\r\n\xff\u202e")
	if want := `é "q" C:\x \x1b[2J\r\n\xff\u202e`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
