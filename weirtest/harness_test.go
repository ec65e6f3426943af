package weirtest_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

// A fakeT keeps failures for a test to look at.
type fakeT struct {
	testing.TB // nil: a cluster calls only the methods below
	failures   []string
	cleanups   []func()
}

func (*fakeT) Helper()             {}
func (t *fakeT) Cleanup(fn func()) { t.cleanups = append(t.cleanups, fn) }

func (t *fakeT) Errorf(format string, args ...any) {
	t.failures = append(t.failures, fmt.Sprintf(format, args...))
}

func (t *fakeT) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

func (t *fakeT) end() {
	for _, fn := range slices.Backward(t.cleanups) {
		fn()
	}
}

// wantFailure runs a test that must fail with this text.
func wantFailure(t *testing.T, text string, test func(*fakeT)) {
	t.Helper()
	inner, ended := new(fakeT), make(chan struct{})
	go func() {
		defer close(ended)
		defer inner.end()
		test(inner)
	}()
	<-ended
	if !strings.Contains(strings.Join(inner.failures, "\n"), text) {
		t.Errorf("want a failure that says %q, got %q", text, inner.failures)
	}
}

func record(partition int32, value string) weir.Record {
	return weir.Record{Topic: "t", Partition: weir.To(partition), Value: []byte(value)}
}

func mustSend(t *testing.T, p *weirtest.Producer, records ...weir.Record) {
	t.Helper()
	if _, err := p.ProduceSync(t.Context(), records...); err != nil {
		t.Fatal(err)
	}
}

// values lists the log of topic t as PARTITION:VALUE.
func values(c *weirtest.Cluster) string {
	var list []string
	for _, r := range c.Records("t") {
		list = append(list, fmt.Sprintf("%d:%s", r.Partition, r.Value))
	}
	return strings.Join(list, " ")
}

func wantLog(t *testing.T, c *weirtest.Cluster, want string) {
	t.Helper()
	if got := values(c); got != want {
		t.Errorf("the log holds %q, want %q", got, want)
	}
}
