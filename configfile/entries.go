package configfile

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/settings/property"
	"github.com/weir/weir/internal/settings/secure"
)

// An entry is one key of a file.
type entry struct {
	line       int
	key, value string
	opaque     bool // its value is YAML that has no form as text
	alias      bool // it is opaque because it is an alias

	// The kind of file decides the rest.
	name          string   // the setting that the key stands for; empty if it is not applied
	rank          int      // of two entries for one setting, the higher wins
	unsupported   bool     // it is a security setting that weir cannot honour
	springValue   bool     // its value is in Spring's form, such as 32KB
	binderBrokers bool     // it is the list of brokers of a Spring Cloud Stream binder
	refers        []string // the names in its placeholders, once they are filled
	role          role     // if it is not applied
	note          string   // a warning, whatever its role
}

// A role says what a key that is not applied has to do with the producer.
type role uint8

const (
	unread       role = iota // it may have been meant for the producer
	otherClient              // it is for a consumer or the like, which may use the same cluster
	otherProfile             // it is for a profile of Quarkus that is not active
	accounted                // it was skipped, is overridden, or is known not to matter
	consumed                 // another key has its effect, so it is not listed as ignored
)

type skipFunc func(name, value string) bool

func (e entry) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", e.line, fmt.Errorf(format, args...))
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

// prepare takes the name from an entry that is not for [weir.Config.Set], and gives any other its final value.
func (e *entry) prepare(file kind, skip skipFunc) error {
	switch {
	case e.name == "":
	case !e.unsupported && property.Ignored(e.name) && !secure.Knows(e.name):
		e.name, e.role, e.note = "", accounted, ignoredNote(e.name, e.value)
	case skip(e.name, e.value):
		e.name, e.role, e.note = "", accounted, ""
	case e.unsupported && e.name == "sasl.jaas.config" && !secure.HasKerberos():
		return e.errorf("cannot honour the security setting %s, and so will not ignore it; %s. If the login module is Spring's default, Krb5LoginModule: %s",
			e.key, file.place(), secure.KerberosPointer)
	case e.unsupported:
		return e.errorf("cannot honour the security setting %s, and so will not ignore it; %s", e.key, file.place())
	case !known(e.name):
		return refusal(*e, new(weir.DefaultConfig()).Set(e.name, ""))
	default:
		return file.fill(e)
	}
	return nil
}

func apply(cfg *weir.Config, entries []entry) (report Report, err error) {
	var wanted []entry
	for _, e := range entries {
		if e.name != "" {
			wanted = append(wanted, e)
		} else if e.role != consumed {
			report.Ignored = append(report.Ignored, e.key)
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
	if strings.EqualFold(a.value, "inherit") || strings.EqualFold(b.value, "inherit") { // it leaves the codec as the other has it
		return false
	}
	effect := func(e entry) weir.Config {
		cfg := weir.DefaultConfig()
		_ = cfg.Set(e.name, e.value) // it has been set before
		return cfg
	}
	return !reflect.DeepEqual(effect(a), effect(b))
}

var (
	plausibleName = regexp.MustCompile(`^[a-z]+(\.[a-z][a-z_-]*)+$`)
	plausibleKey  = regexp.MustCompile(`^[a-z]+(4j2?)?(\.[a-z][a-zA-Z_-]*)+$`)
)

// forTopic reports whether a name is like topics.audit.linger.ms, as nested YAML gives it.
func forTopic(name string) bool {
	setting, whole := settingAtEnd(name)
	return setting != "" && !whole && (strings.HasPrefix(name, "topics.") || strings.HasPrefix(name, "topic."))
}

// refusal repeats a key only if it looks like one. A stray line may be the rest of a password or of a private key.
func refusal(e entry, err error) error {
	reason := strings.TrimPrefix(err.Error(), "weir: ")
	switch {
	case !strings.HasPrefix(reason, "unknown setting"):
		return e.errorf("%s", reason)
	case strings.HasPrefix(e.key, ";"), e.key == "//", strings.HasPrefix(e.key, "//") && plausibleName.MatchString(e.key[2:]):
		return e.errorf("this is no setting: a comment starts with #")
	case strings.HasPrefix(e.key, "```"):
		return e.errorf("this line is Markdown's: remove it")
	case forTopic(e.name):
		return e.errorf("unknown setting %q; one for a topic has the form topics[NAME].SETTING", e.key)
	case strings.Contains(reason, "did you mean"), plausibleName.MatchString(e.name):
		return e.errorf("%s", reason)
	case plausibleKey.MatchString(e.key):
		return e.errorf("unknown setting %q", e.key)
	case strings.Trim(e.value, "=") != "":
		return e.errorf(`unknown setting, whose name is not shown in case it is part of a secret; a line that goes on needs a \ at its end`)
	}
	return e.errorf(`this is no setting: want NAME=VALUE, and a \ at the end of a line that goes on`)
}
