package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cmd/weir/internal/explain/clients"
	"github.com/weir/weir/cmd/weir/internal/explain/replay"
	"github.com/weir/weir/cmd/weir/internal/explain/scan"
	"github.com/weir/weir/cmd/weir/internal/explain/tally"
)

// A Report is what a log means. Its JSON is that of "weir explain --json".
type Report struct {
	Lines    int64     `json:"lines"`
	Findings []Finding `json:"findings"`
	Clues    []Clue    `json:"clues"`

	Partitions []tally.Partition `json:"partitions"`
	Pattern    *tally.Pattern    `json:"pattern,omitempty"`
	// UnlistedMentions were in partitions beyond the limit.
	UnlistedMentions int64 `json:"unlisted_mentions,omitempty"`
	// UnloggedRecords expired in batches that weir only counted.
	UnloggedRecords int64 `json:"unlogged_records,omitempty"`
}

// A Finding explains the failures of one kind.
type Finding struct {
	Client   string `json:"client"`
	Releases string `json:"releases,omitempty"`
	Rule     string `json:"rule"`
	Expiry   bool   `json:"expiry"`

	// The message, and the number in it, are those of the first mention.
	Message      string `json:"message"`
	NumberMillis int64  `json:"number_ms,omitempty"`
	NumberBytes  int64  `json:"number_bytes,omitempty"`
	First        Place  `json:"first"`
	Mentions     int64  `json:"mentions"`

	Fired            string   `json:"fired"`
	Measures         string   `json:"measures,omitempty"`
	SettingsNotes    []string `json:"settings_notes"`
	SettingsConflict bool     `json:"settings_conflict"`
	MaybeWritten     bool     `json:"maybe_written"`
	Written          string   `json:"written"`
	Causes           []Cause  `json:"causes"`
	Replay           string   `json:"replay,omitempty"`

	group    *group
	settings Settings
}

// A Cause may lie behind a finding.
type Cause struct {
	Name     string   `json:"name,omitempty"`
	Title    string   `json:"title"`
	Cause    string   `json:"cause"`
	Stated   bool     `json:"stated"` // by weir, and so no guess
	Evidence []string `json:"evidence"`
	Advice   string   `json:"advice"`
	Scenario string   `json:"scenario,omitempty"`

	weight int
}

// A Clue is a kind of warning that bears on the causes.
type Clue struct {
	Text    string `json:"text"`
	Message string `json:"message"`
	First   Place  `json:"first"`
	Lines   int64  `json:"lines"`
}

// A Place is a line of an input.
type Place = scan.Place

// Report explains what has been read. It has no findings if nothing was recognised.
func (l *Log) Report(given Settings) Report {
	r := Report{
		Lines: l.lines, Findings: []Finding{}, Clues: []Clue{}, Partitions: l.partitions.Partitions(), Pattern: l.partitions.Pattern(),
		UnlistedMentions: l.partitions.Unlisted, UnloggedRecords: l.unlogged,
	}
	clues := l.relevantClues()
	trouble := slices.IndexFunc(clues, (*seenClue).isTrouble)
	groups := l.groups
	if m := l.lastResort; len(groups) == 0 && m != nil && (m.rule.vagueness == 0 || trouble < 0) {
		groups = []*group{{kind: kind{rule: m.rule}, first: *m, mentions: 1}}
		if m.maybeWritten {
			groups[0].inDoubt = 1
		}
	}
	if len(groups) == 0 && trouble < 0 {
		return r
	}
	for _, c := range clues {
		if c.ofItsOwn {
			r.Clues = append(r.Clues, Clue{c.text, c.example, c.first, c.lines})
		}
	}
	for _, g := range groups {
		client, settings, evidence := l.clientOf(g), given, pointers(clues)
		if client == clients.Java {
			settings = given.Over(l.dumped)
			if g.rule.expiry {
				evidence = pointers(givenABatch(clues, g.first.row.Place))
			}
		}
		if g.rule.expiry && r.Pattern != nil {
			evidence = append(evidence, patternPointers[r.Pattern.Name]...)
		}
		r.Findings = append(r.Findings, g.explain(client, settings, evidence))
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		rank := map[bool]int{true: 0, false: 1}
		return cmp.Or(cmp.Compare(rank[a.Expiry], rank[b.Expiry]), cmp.Compare(b.Mentions, a.Mentions))
	})
	if len(groups) == 0 {
		r.Findings = append(r.Findings, l.warningsAlone(clues[trouble], pointers(clues)))
	}
	return r
}

func (g *group) explain(client string, settings Settings, evidence []pointer) Finding {
	m, r := &g.first, g.rule
	f := Finding{
		Client: client, Releases: r.releases, Rule: r.name, Expiry: r.expiry,
		Message: m.message, First: m.row.Place, Mentions: g.mentions,
		Fired: r.fired, SettingsNotes: []string{}, MaybeWritten: g.inDoubt > 0, Written: r.written,
		group: g, settings: settings,
	}
	if r.inBytes {
		f.NumberBytes = m.number
	} else {
		f.NumberMillis = m.number
	}
	if m.number > 0 && r.inSeconds {
		f.Measures = fmt.Sprintf("%v is, in seconds, %s.", float64(m.number)/1000, r.measures)
	} else if m.number > 0 {
		f.Measures = fmt.Sprintf("%d is %s.", m.number, r.measures)
	}
	in := newInference(&f)
	in.draw()
	if m.stated.cause != 0 {
		g.quoteWeir(&f)
	} else {
		f.Causes = append([]Cause{}, r.suspects.rank(slices.Concat(evidence, in.evidence))...)
		if r.advice != "" {
			f.SettingsNotes = append(f.SettingsNotes, r.advice)
		}
	}
	if r.limit.Legacy() && m.stated.cause == 0 {
		// The built-in scenarios of the causes run under delivery.timeout.ms, so this rule's advice does nothing there.
		for i := range f.Causes {
			f.Causes[i].Scenario = ""
		}
	}
	f.useOwnNames()
	if arguments := g.replay(f.Causes); arguments != nil {
		f.Replay = "weir sim " + strings.Join(arguments, " ")
	}
	return f
}

func (g *group) quoteWeir(f *Finding) {
	s := g.first.stated
	f.Releases = ""
	f.Causes = []Cause{{Name: g.stated.name, Title: s.cause.String(), Cause: s.cause.String(), Stated: true, Evidence: []string{}, Advice: s.diagnosis, Scenario: g.stated.scenario}}
	switch {
	case g.rule == weirHalfTime:
	case g.inDoubt == 0:
		f.Written = "No. weir says so only if the records are not in the log, and never will be."
	case g.inDoubt == g.mentions:
		f.Written = "Maybe. Sending the records again can double them."
	default:
		f.Written = fmt.Sprintf("Maybe, in %d of the %d mentions; sending those records again can double them. The others were not written.", g.inDoubt, g.mentions)
	}
}

func (g *group) replay(causes []Cause) []string {
	switch r := g.rule; {
	case r.limit == replay.SinceLinger && g.first.number >= clients.Default(clients.Java, clients.RequestTimeout).Value:
		return []string{"expiring-1"} // it has Java's defaults
	case r.replay != nil:
		return r.replay
	case (r.expiry || g.cause != 0) && causes[0].Scenario != "":
		return []string{causes[0].Scenario}
	}
	return nil
}

// warningsAlone names no client, but gives its advice in the terms of one that has left its mark.
func (l *Log) warningsAlone(first *seenClue, evidence []pointer) Finding {
	f := Finding{
		Client: l.clientOf(&group{kind: kind{rule: requestTimedOut}}),
		Rule:   "warning", Message: first.example, First: first.first, Mentions: first.lines, SettingsNotes: []string{},
		Fired:        "No timeout of a record was found, only other trouble. The client may have tried again, or have failed records with it.",
		MaybeWritten: true, Written: notSaid,
		Causes: lineup{others: slices.Concat(anyHoldUp.usual, anyHoldUp.others, []*suspect{noCoordinator})}.rank(evidence),
	}
	f.useOwnNames()
	f.Client = ""
	return f
}
