package bench

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// columns says where in a row the time, the key and the size are; -1 is nowhere.
type columns struct {
	time, key, size int
	unit            string // of the time, if its name gives one
}

var (
	timeNames = []string{"timestamp", "time", "ts"}
	keyNames  = []string{"key"}
	sizeNames = []string{"size", "sizebytes", "sizeb", "valuesize", "bytes"}
	timeUnits = map[string]string{
		"": "", "s": "s", "sec": "s", "seconds": "s", "ms": "ms", "millis": "ms", "milliseconds": "ms",
		"us": "us", "µs": "us", "μs": "us", "micros": "us", "microseconds": "us", "ns": "ns", "nanos": "ns", "nanoseconds": "ns",
	}
)

// findColumns looks for the columns by their names, in which only the letters
// count: "Time (ms)" is time_ms. It fails if two names claim one column.
func findColumns(names []string) (columns, error) {
	c := columns{time: -1, key: -1, size: -1}
	for i, name := range names {
		var column *int
		name = strings.Map(lowerLetter, name)
		switch unit, isTime := timeUnit(name); {
		case isTime:
			column, c.unit = &c.time, unit
		case slices.Contains(keyNames, name):
			column = &c.key
		case slices.Contains(sizeNames, name):
			column = &c.size
		default:
			continue
		}
		if *column >= 0 {
			return c, fmt.Errorf("%.40q and %.40q name the same thing; remove or rename one", names[*column], names[i])
		}
		*column = i
	}
	return c, nil
}

func lowerLetter(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return unicode.ToLower(r)
	}
	return -1
}

func timeUnit(name string) (unit string, isTime bool) {
	for _, prefix := range timeNames {
		if suffix, found := strings.CutPrefix(name, prefix); found {
			unit, isTime = timeUnits[suffix]
			return unit, isTime
		}
	}
	return "", false
}

// missing returns the name of a required column that was not found, or "".
func (c columns) missing() string {
	switch {
	case c.time < 0:
		return "time"
	case c.size < 0:
		return "size"
	}
	return ""
}
