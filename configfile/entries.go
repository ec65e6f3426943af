package configfile

import (
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/property"
	"github.com/weir/weir/internal/secure"
)

// An entry is one key of a file.
type entry struct {
	line       int
	key, value string
	name       string // the setting that the key stands for; empty if it is for another program
	rank       int    // of two entries for one setting, the higher wins
	opaque     bool   // its value is YAML that has no form as text
}

type skipFunc func(name, value string) bool

// wanted reports whether the entry is for [weir.Config.Set], and takes its name away if not.
func (e *entry) wanted(skip skipFunc) bool {
	if e.name != "" && (property.Ignored(e.name) || skip(e.name, e.value)) {
		e.name = ""
	}
	return e.name != ""
}

func (e entry) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", e.line, fmt.Errorf(format, args...))
}

func read(cfg *weir.Config, name string, file io.Reader, skip skipFunc) (report Report, err error) {
	text, err := readText(file)
	if err != nil {
		return report, err
	}
	parse := parseProperties
	if ending := strings.ToLower(filepath.Ext(name)); ending == ".yml" || ending == ".yaml" {
		parse = parseYAML
	}
	entries, err := parse(text)
	if err != nil {
		return report, err
	}
	entries = lastOfEach(entries)
	interpret := interpretPlain
	if slices.ContainsFunc(entries, isSpring) {
		interpret = interpretSpring
	}
	skipped := false
	entries, err = interpret(entries, func(name, value string) bool {
		skips := skip(name, value)
		skipped = skipped || skips
		return skips
	})
	if err != nil {
		return report, err
	}
	if report, err = apply(cfg, entries); err != nil {
		return report, err
	}
	if len(report.Applied) == 0 && !skipped {
		report.Warnings = append(report.Warnings, name+" has no setting for a producer: is it the right file?")
	}
	if forLibrdkafka(text) && cfg.Partitioner == nil {
		report.Warnings = append(report.Warnings, name+" has librdkafka's names but no partitioner, and weir's default is Java's: "+
			"add partitioner=consistent_random to keep keys where librdkafka puts them")
	}
	return report, nil
}

// lastOfEach drops the entries whose key comes again.
func lastOfEach(entries []entry) (kept []entry) {
	last := map[string]int{}
	for i, e := range entries {
		last[e.key] = i
	}
	for i, e := range entries {
		if last[e.key] == i {
			kept = append(kept, e)
		}
	}
	return kept
}

func apply(cfg *weir.Config, entries []entry) (report Report, err error) {
	var wanted []entry
	for _, e := range entries {
		if e.name == "" {
			report.Ignored = append(report.Ignored, e.key)
		} else {
			wanted = append(wanted, e)
		}
	}
	slices.SortStableFunc(wanted, func(a, b entry) int { return a.rank - b.rank })
	earlier := map[string]entry{}
	for _, e := range wanted {
		if err := cfg.Set(e.name, e.value); err != nil {
			return report, refusal(e, err)
		}
		usual := property.Usual(e.name)
		if other, ok := earlier[usual]; ok && disagree(other, e) {
			return report, e.errorf("%s disagrees with %s on line %d, which is another name for it: keep one", e.key, other.key, other.line)
		}
		earlier[usual] = e
		report.Applied = append(report.Applied, Setting{e.name, secure.Show(usual, e.value)})
	}
	return report, nil
}

// disagree goes by the effect, for which acks=all and request.required.acks=-1 agree.
func disagree(a, b entry) bool {
	if a.rank != b.rank || property.Usual(a.name) == "metadata.max.age.ms" { // in librdkafka its two names are two settings
		return false
	}
	effect := func(e entry) weir.Config {
		cfg := weir.DefaultConfig()
		_ = cfg.Set(e.name, e.value) // it has been set before
		return cfg
	}
	return !reflect.DeepEqual(effect(a), effect(b))
}

// refusal repeats a key only if it looks like one. A stray line may be the rest of a password or of a private key.
func refusal(e entry, err error) error {
	reason := strings.TrimPrefix(err.Error(), "weir: ")
	if strings.HasPrefix(reason, "unknown setting") && !strings.Contains(reason, "did you mean") && !plausibleName.MatchString(e.name) {
		return e.errorf(`this is no setting: want NAME=VALUE, and a \ at the end of a line that goes on`)
	}
	return e.errorf("%s", reason)
}
