package bench

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
)

// traceVersion is the newest format. A new column needs no new version; a changed meaning does.
const traceVersion = 2

var errNoRecords = errors.New("the trace has no records")

// ReadTrace reads a trace of up to 512 MiB into memory, for [Workload.Arrivals]. Version 1
// is CSV with the header "time,key,size", or JSON Lines with those fields. Times are
// seconds, Unix times or dates, in any order; the earliest becomes 0. docs/command/bench.md has
// the format. Version 2 is better left to [OpenTrace]. Here it gives each arrival its
// Record, which is replayed in place of Key and Size.
//
// The name is used only in errors, which start with "name:line: " where a line is at fault.
func ReadTrace(name string, in io.Reader) ([]Arrival, error) {
	text, err := readText(in)
	if err != nil {
		return nil, inFile(name, err)
	}
	if isVersion2(text) {
		return readVersion2(name, text)
	}
	arrivals, err := parseVersion1(text)
	if err != nil {
		return nil, inFile(name, err)
	}
	return arrivals, nil
}

func readVersion2(name, text string) (arrivals []Arrival, err error) {
	trace, err := OpenTrace(name, strings.NewReader(text)) // it can seek, so there is nothing to close
	if err != nil {
		return nil, err
	}
	if trace.ContentBytes > maxFileSize {
		return nil, inFile(name, fmt.Errorf("its records are over the limit of %d MiB", maxFileSize>>20))
	}
	for a, err := range trace.All() {
		if err != nil {
			return nil, err
		}
		own := weir.Record{Partition: a.Record.Partition, Key: bytes.Clone(a.Key), Value: bytes.Clone(a.Record.Value)}
		for _, h := range a.Record.Headers {
			own.Headers = append(own.Headers, weir.Header{Key: h.Key, Value: bytes.Clone(h.Value)})
		}
		a.Key, a.Record = own.Key, &own
		arrivals = append(arrivals, a)
	}
	return arrivals, nil
}

func parseVersion1(text string) ([]Arrival, error) {
	t := traceReader{keys: map[string][]byte{}}
	err := t.read(text)
	return t.arrivals, err
}

// checkVersion1 is for a version that the reader of version 1 comes across.
func checkVersion1(text string) error {
	if text == "2" {
		return fmt.Errorf("a trace of version 2 is CSV whose first line is %q", version2Line)
	}
	return checkVersion(text, traceVersion)
}

// A traceReader reads a trace of version 1.
type traceReader struct {
	cells    cells
	keys     map[string][]byte // so that the arrivals of one key share its bytes
	span     span
	arrivals []Arrival
}

func (t *traceReader) read(text string) (err error) {
	switch start := strings.TrimSpace(text); {
	case start == "":
		return errors.New("the file is empty")
	case start[0] == '[' && strings.HasPrefix(strings.TrimSpace(start[1:]), "{"):
		return errors.New("this is one JSON array, and a trace has an object on each line; convert it with jq -c '.[]'")
	case jsonStart.MatchString(start):
		err = t.readJSONLines(text)
	default:
		err = t.readCSV(text)
	}
	if err != nil {
		return err
	}
	if len(t.arrivals) == 0 {
		return errNoRecords
	}
	if t.cells.unitless && t.span.mayBeDays() {
		return atLine(t.span.fromLine, errors.New("the times look like a spreadsheet's dates, which count days; "+
			"format them as yyyy-mm-dd hh:mm:ss.000, or if they are seconds, name the column time_s"))
	}
	slices.SortStableFunc(t.arrivals, func(a, b Arrival) int { return cmp.Compare(a.Time, b.Time) })
	for i := range t.arrivals {
		t.arrivals[i].Time -= t.span.from
	}
	return nil
}

func (t *traceReader) add(line int, row []string, c columns) (err error) {
	var a Arrival
	if a.Time, err = t.cells.time(strings.TrimSpace(row[c.time]), c.unit); err != nil {
		return err
	}
	if a.Size, err = t.cells.size(strings.TrimSpace(row[c.size])); err != nil {
		return err
	}
	if c.key >= 0 && filled(row[c.key]) {
		key := strings.TrimSpace(row[c.key])
		if a.Key = t.keys[key]; a.Key == nil {
			a.Key = []byte(key)
			t.keys[key] = a.Key
		}
	}
	t.arrivals = append(t.arrivals, a)
	return t.span.extend(a.Time, line)
}

// A span is the earliest and the latest time of a trace, with their lines.
type span struct {
	from, to         time.Duration
	fromLine, toLine int
}

// extend refuses a span that no run can have. A time in the wrong unit, or a zero
// among Unix times, shows up here.
func (s *span) extend(at time.Duration, line int) error {
	other := s.fromLine
	if s.fromLine == 0 || at < s.from {
		s.from, s.fromLine, other = at, line, s.toLine
	}
	if s.toLine == 0 || at > s.to {
		s.to, s.toLine = at, line
	}
	if length := s.to - s.from; length > maxDuration || length < 0 { // it overflows past 292 years
		return fmt.Errorf("the time is over %d days from that of line %d; if the times are not seconds, name the column time_ms, time_us or time_ns",
			maxDuration/(24*time.Hour), other)
	}
	return nil
}

// mayBeDays reports whether the seconds would also make sense as days since 1900,
// within one day of this century.
func (s *span) mayBeDays() bool {
	return s.from >= 36526*time.Second && s.to < 73051*time.Second && s.to-s.from < time.Second
}
