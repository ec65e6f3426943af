package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

const sample = `
-- go.mod --
module m
go 1.26
-- m.go --
package m
import "m/internal/core"
const Limit, Share = 5, 0.25
type Record = core.Record
type Config struct { Hooks []*core.Hooks; secret int }
type Strategy interface { Wait() int }
type Policy interface { expire(Config) }
type Legacy struct{}
func (Legacy) expire(Config) {}
func New(Config) (producer *producer) { return }
type producer struct{}
func (*producer) Close() {}
func First[T any](all []T) T { return all[0] }
-- internal/core/core.go --
package core
type Record struct { Topic string }
type Hooks struct { Sent func(Batch) }
type Batch struct { Size int }
type Key struct{}
func Helper() {}
-- accumulator/a.go --
package accumulator
import "m/internal/core"
type Accumulator struct{}
func (*Accumulator) Internal(core.Key) internals { return internals{} }
type internals struct{}
func (internals) Split() {}
func Internal(core.Key) internals { return internals{} }
type Queue struct{}
func (Queue) Internal(int) {}
`

func TestOnlyABreakFails(t *testing.T) {
	dir := t.TempDir()
	check := func(t *testing.T, source string, write bool) (string, error) {
		t.Helper()
		for _, file := range txtar.Parse([]byte(source)).Files {
			path := filepath.Join(dir, file.Name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, file.Data, 0o666)); err != nil {
				t.Fatal(err)
			}
		}
		var out strings.Builder
		err := run(dir, filepath.Join(dir, "api.txt"), write, &out)
		return out.String(), err
	}
	if _, err := check(t, sample, true); err != nil {
		t.Fatal(err)
	}
	if _, err := check(t, strings.Replace(sample, "First", "first", 1), true); !errors.Is(err, errBroken) {
		t.Errorf("recording a break gave %v", err)
	}
	for _, c := range []struct{ name, from, to, broken string }{
		{"new field", "Topic string", "Topic, Key string", ""},
		{"new function", "func First", "func Last() {}\nfunc First", ""},
		{"unexported field", "secret int", "hidden []int", ""},
		{"internal function", "Helper()", "Other()", ""},
		{"behind the hatch", "Split()", "Merge(int)", ""},
		{"no hatch but by name", "Internal(int)", "Internal(string)", "Queue.Internal: changed"},
		{"removed function", "First", "first", "First: removed"},
		{"constant", "0.25", "0.75", "Share: value changed"},
		{"wider interface", "Wait() int", "Wait() int; Name() string", "Strategy.Name: added"},
		{"sealed interface", "func (Legacy) expire(Config) {}", "", "Legacy: no longer implements"},
		{"behind an alias", "Topic string", "Topic []byte", "Record.Topic: changed"},
		{"behind two fields", "Size int", "Bytes int", "Batch.Size: removed"},
		{"unexported result", "Close()", "Close(int)", "Close: changed"},
		{"comparison", "Legacy struct{}", "Legacy struct{ ids []int }", "old is comparable"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !strings.Contains(sample, c.from) {
				t.Fatalf("the sample lacks %q", c.from)
			}
			var want error
			if c.broken != "" {
				want = errBroken
			}
			out, err := check(t, strings.Replace(sample, c.from, c.to, 1), false)
			if !errors.Is(err, want) || !strings.Contains(out, c.broken) {
				t.Errorf("got %v, want %v and %q in:\n%s", err, want, c.broken, out)
			}
		})
	}
}
