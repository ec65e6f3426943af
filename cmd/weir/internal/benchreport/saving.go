package benchreport

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/bench"
	"github.com/weir/weir/cmd/weir/internal/format"
)

// baselineFacts says what the savings are measured against, and at what prices.
func (v *View) baselineFacts() (facts []fact) {
	r := v.report
	switch base := r.Baseline; {
	case base == nil:
	case base.Captured():
		facts = append(facts, fact{"baseline", "the batches in the topic, as captured; a log shows no latency, and its requests are an estimate"})
		if scale := r.Workload.Scale; scale != 0 && scale != 1 {
			facts = append(facts, fact{"", "it is batched as at the captured rate; to scale it too, give the producer's settings with -F or -X"})
		}
	default:
		all := View{sizesVary: true, codecsVary: true}
		facts = append(facts, fact{"baseline", "the present settings, which are weir's defaults unless -F or -X gives others: " + all.name(base.Settings)})
	}
	if r.Prices != nil {
		facts = append(facts, fact{"prices", pricesSpec(*r.Prices)})
		if c := r.Capture; c != nil && c.Range > 0 {
			facts = append(facts, fact{"", fmt.Sprintf("a month is reckoned from the captured range: %s in %v",
				format.Count(c.Records, "record"), c.Range.Round(time.Millisecond))})
			if reckoned := float64(c.Records) / c.Range.Seconds() * cmp.Or(r.Workload.Scale, 1); r.Workload.Rate > 2*reckoned {
				facts = append(facts, fact{"", fmt.Sprintf("most of that range is idle: at the table's rate all month, costs and savings are %s times as high",
					figure(r.Workload.Rate/reckoned))})
			}
		}
	} else if r.Baseline != nil || v.advice != nil {
		facts = append(facts, fact{"cost", "weighed by default as with --prices " + pricesSpec(bench.DefaultPrices())})
	}
	if r.Capture != nil {
		for _, warning := range r.Capture.Warnings {
			facts = append(facts, fact{"warning", plain(warning)})
		}
	}
	return facts
}

// pricesSpec gives prices as --prices takes them.
func pricesSpec(p bench.Prices) string {
	return fmt.Sprintf("transfer=%g,storage=%g,requests=%g,cpu=%g,retention=%gd,replicas=%d",
		p.Transfer, p.Storage, p.Requests, p.CPU, math.Round(1e4*float64(p.Retention)/float64(24*time.Hour))/1e4, p.Replicas)
}

// conclusion says what to change in the baseline, and what that saves.
func (v *View) conclusion() []fact {
	advice, base := v.advice, v.report.Baseline
	switch {
	case advice.Best == nil && advice.KeepBaseline && !base.Captured():
		return []fact{{"change", "nothing: the present settings, which are not among those, meet the goal"}}
	case advice.Best == nil || base == nil:
		return nil
	}
	_, known := v.report.Saving(advice.Best)
	change := fact{"change", v.changes(advice.Weir)}
	switch {
	case !known:
		return []fact{change, {"save", "the records that the present settings do not deliver"}}
	case advice.KeepBaseline && base.Captured():
		return []fact{
			{"change", "nothing, if the producer meets the goal today: no row that meets it is cheaper by more than the noise"},
			{"otherwise", change.Value}, v.savings(advice.Best),
		}
	case advice.KeepBaseline:
		return []fact{{"change", "nothing: the present settings meet the goal, and no row that does is cheaper by more than the noise"}}
	}
	facts := []fact{change, v.savings(advice.Best)}
	if others := advice.BestFixed; others != nil && others != advice.Best {
		s, _ := v.report.Saving(others) // their requests are not predicted, and so neither is their cost
		facts = append(facts, fact{"", fmt.Sprintf("with the settings for Java or librdkafka above, bytes on the wire are %s, and bytes stored %s",
			lessOrMore(s.WireBytes), lessOrMore(s.StoredBytes))})
	}
	return facts
}

// changes lists the settings that differ from the baseline's, or may.
func (v *View) changes(settings map[string]string) string {
	base := v.report.Baseline
	now := map[string]string{"compression.type": base.Settings.Compression.String()}
	if !base.Captured() {
		now["batch.size"], now["batching.strategy"] = fmt.Sprint(base.Settings.BatchSize), base.Settings.Strategy
		now["linger.ms"] = strings.ReplaceAll(exact(inMillis(base.Settings.Linger)), ",", "")
	}
	if base.Settings.Strategy != fixed {
		delete(now, "linger.ms")
	}
	wanted := map[string]string{"batching.strategy": v.advice.Best.Settings.Strategy}
	if base.Captured() && wanted["batching.strategy"] == fixed {
		clear(wanted)
	}
	maps.Copy(wanted, settings)
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		switch was, known := now[name]; {
		case !known:
			parts = append(parts, name+" to "+wanted[name])
		case was != wanted[name]:
			parts = append(parts, name+" from "+was+" to "+wanted[name])
		}
	}
	return plain(strings.Join(parts, ", "))
}

func (v *View) savings(result *bench.Result) fact {
	r := v.report
	s, _ := r.Saving(result)
	text := fmt.Sprintf("bytes on the wire are %s, bytes stored %s, and requests %s", lessOrMore(s.WireBytes), lessOrMore(s.StoredBytes), lessOrMore(s.Requests))
	before, after := r.CostPerMonth(r.Baseline), r.CostPerMonth(result)
	label, of := "save", "of"
	if s.Cost < 0 {
		label, of = "pay", "on top of"
	}
	if r.Prices != nil {
		return fact{label, fmt.Sprintf("%s %s %s a month: %s", money(math.Abs(before-after)), of, money(before), text)}
	}
	return fact{label, fmt.Sprintf("%s %s the cost: %s", percent(math.Abs(s.Cost)), of, text)}
}

func lessOrMore(saving float64) string {
	switch size := percent(math.Abs(saving)); {
	case size == "0%":
		return "the same"
	case saving < 0:
		return "up " + size
	default:
		return "down " + size
	}
}

// percent never rounds a share below 1 up to all of it.
func percent(share float64) string {
	rounded := math.Round(100 * share)
	if rounded == 100 && share < 1 {
		rounded = 99
	}
	return format.Comma(int64(rounded)) + "%"
}

func money(amount float64) string {
	if amount < 99.995 {
		return fmt.Sprintf("%.2f", amount)
	}
	return figure(amount)
}
