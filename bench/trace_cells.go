package bench

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// cells reads the times and sizes of one trace. It remembers how the earlier ones
// were written, since a trace that changes its notation is being misread.
type cells struct {
	semicolons bool // a spreadsheet separates by them where the comma is the decimal mark
	mark       byte // the decimal mark of the times so far, or 0
	notation   notation
	unitless   bool // a number had no unit, nor had its column
	lastClock  time.Duration
}

// A notation is a way to write a time. Times in different ones cannot be compared.
type notation string

const (
	asNumber    notation = "a number"
	asZonedDate notation = "a date with a zone"
	asLocalDate notation = "a date without a zone"
	asClock     notation = "a time of day"
)

const timeAdvice = "give seconds such as 1.25, Unix time, or a date such as 2026-03-04T10:00:01.25Z"

var (
	decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	// grouped matches what may be a whole number with a mark between its thousands.
	grouped = regexp.MustCompile(`^[1-9]\d{0,2}([.,]\d{3})+$`)
	// rounded matches what a spreadsheet saves of a long number that it showed in short.
	rounded = regexp.MustCompile(`^\d(\.\d{1,8})?E\+(09|1\d)$`)
	// spacing removes the marks between thousands that can mean nothing else.
	spacing = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "", "’", "")
)

// time returns the time in a cell, counted from whatever the trace counts from.
// unit is that of the column, as [time.ParseDuration] spells it, or "".
func (c *cells) time(cell, unit string) (at time.Duration, err error) {
	var n notation
	switch {
	case cell == "":
		return 0, errors.New("the time is missing")
	case strings.Contains(cell, ":"):
		at, n, err = c.date(cell)
	default:
		at, n, err = c.number(spacing.Replace(cell), unit)
	}
	if err == nil && c.notation != "" && n != c.notation {
		err = fmt.Errorf("that is %s, and the time before it is %s", n, c.notation)
	}
	if err != nil {
		return 0, fmt.Errorf("the time is %.40q: %w", cell, err)
	}
	c.notation = n
	return at, nil
}

func (c *cells) number(s, unit string) (time.Duration, notation, error) {
	if err := c.noteMark(s); err != nil {
		return 0, "", err
	}
	s = strings.Replace(s, ",", ".", 1)
	if !decimal.MatchString(s) {
		at, err := time.ParseDuration(s)
		if err != nil {
			return 0, "", errors.New(timeAdvice)
		}
		return at, asNumber, nil
	}
	if rounded.MatchString(s) {
		return 0, "", errors.New("a spreadsheet has rounded it; format the column as a number, and save it again")
	}
	value, _ := strconv.ParseFloat(s, 64) // at worst infinite, which is refused below
	n := asNumber
	if unit == "" {
		unit, n = unitOf(value)
		c.unitless = true
	}
	if strings.ContainsAny(s, "eE") {
		s = strconv.FormatFloat(value, 'f', -1, 64)
	}
	at, err := time.ParseDuration(s + unit) // unlike a float, it keeps every digit of a Unix time
	if err != nil {
		return 0, "", errors.New("the number is too large for its unit, " + unit)
	}
	return at, n, nil
}

// unitOf takes a number for seconds, unless as such it would be past the year 5000.
func unitOf(value float64) (string, notation) {
	switch {
	case value >= 1e17:
		return "ns", "Unix time in nanoseconds"
	case value >= 1e14:
		return "us", "Unix time in microseconds"
	case value >= 1e11:
		return "ms", "Unix time in milliseconds"
	}
	return "s", asNumber
}

// noteMark refuses a number whose point or comma may stand between thousands.
func (c *cells) noteMark(s string) error {
	i := strings.IndexAny(s, ".,")
	if i < 0 {
		return nil
	}
	mark := s[i]
	switch {
	case i != strings.LastIndexAny(s, ".,"):
		return errors.New("write it without marks between the thousands")
	case c.mark != 0 && mark != c.mark:
		return fmt.Errorf("earlier times have %q as their decimal mark; write none between the thousands", c.mark)
	case c.mark == 0 && mark == ',' && !c.semicolons && grouped.MatchString(s):
		return errors.New("the comma may mark thousands or decimals; use a point for decimals, and nothing between the thousands")
	}
	c.mark = mark
	return nil
}

// dateLayouts leaves out 03/04/2026, which is in March or in April. Parsing takes
// a fraction of a second by itself.
var dateLayouts = []struct {
	layout   string
	notation notation
}{
	{"2006-01-02 15:04:05Z07:00", asZonedDate},
	{"2006-01-02 15:04:05", asLocalDate},
	{"2006-01-02 15:04:05Z0700", asZonedDate},
	{"2006-01-02 15:04:05Z07", asZonedDate},
	{"2006-01-02 15:04:05 Z07:00", asZonedDate},
	{"2006-01-02 15:04:05 Z0700", asZonedDate},
	{"2006-01-02 15:04:05 Z0700 MST", asZonedDate},
	{"2006-01-02 15:04:05 UTC", asZonedDate},
	{"2006/01/02 15:04:05", asLocalDate},
	{"02.01.2006 15:04:05", asLocalDate},
	{"15:04:05", asClock},
}

func (c *cells) date(s string) (time.Duration, notation, error) {
	if day := len(time.DateOnly); len(s) > day && s[day] == 'T' {
		s = s[:day] + " " + s[day+1:]
	}
	for _, form := range dateLayouts {
		t, err := time.ParseInLocation(form.layout, s, time.UTC)
		switch {
		case err != nil:
		case form.notation == asClock:
			return c.clock(t)
		case t.Year() < 1970 || t.Year() > 2200:
			return 0, "", errors.New("the year must be from 1970 to 2200")
		default:
			return time.Duration(t.UnixNano()), form.notation, nil
		}
	}
	return 0, "", errors.New(timeAdvice)
}

func (c *cells) clock(t time.Time) (time.Duration, notation, error) {
	at := t.Sub(t.Truncate(24 * time.Hour))
	if c.lastClock-at > 12*time.Hour {
		return 0, "", errors.New("the trace seems to pass midnight; give the dates too")
	}
	c.lastClock = at
	return at, asClock, nil
}

// size returns the number of bytes in a cell.
func (c *cells) size(cell string) (int, error) {
	if cell == "" {
		return 0, errors.New("the size is missing")
	}
	if n, err := strconv.Atoi(cell); err == nil && 0 <= n && n <= maxValueSize {
		return n, nil // as nearly all are, of millions
	}
	s := spacing.Replace(cell)
	if grouped.MatchString(s) {
		if c.semicolons || c.mark == ',' || strings.Contains(s, ".") {
			return 0, fmt.Errorf("the size is %.40q: the mark may be for thousands or for decimals; write it with neither", cell)
		}
		s = strings.ReplaceAll(s, ",", "")
	}
	s = strings.Replace(s, ",", ".", 1)
	n, _ := strconv.ParseFloat(s, 64)
	switch {
	case !decimal.MatchString(s) || n != math.Trunc(n) || n < -1:
		return 0, fmt.Errorf("the size is %.40q: give a whole number of bytes, such as 1200", cell)
	case n > maxValueSize:
		return 0, fmt.Errorf("the size is %.40q: the limit is %d bytes", cell, maxValueSize)
	}
	return max(int(n), 0), nil // Kafka's tools give -1 for a null value
}
