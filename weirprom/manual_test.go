package weirprom_test

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/monitor"
)

const manual = "../docs/monitoring.md"

func TestTheManualHasARowForEachMetric(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(everything())
	families, err := registry.Gather()
	must(t, err)
	text := read(t, manual)
	for _, family := range families {
		name := "`" + family.GetName()
		for _, label := range family.GetMetric()[0].GetLabel() {
			if label.GetName() != "producer" {
				name += "{" + label.GetName() + "}"
			}
		}
		// The producer's traffic and a broker's share a row.
		rest := fmt.Sprintf("| %s | %s |", strings.ToLower(family.GetType().String()), family.GetHelp())
		if !regexp.MustCompile(regexp.QuoteMeta(name+"`") + `[^|\n]*` + regexp.QuoteMeta(rest)).MatchString(text) {
			t.Errorf("the manual lacks the row\n| %s` %s", name, rest)
		}
	}
}

func TestTheManualNamesEachAlertAndEachFieldOfStats(t *testing.T) {
	var names []string
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "alerts.yml"), -1) {
		names = append(names, match[1])
	}
	for _, stats := range []reflect.Type{
		reflect.TypeFor[monitor.Stats](), reflect.TypeFor[monitor.BrokerStats](),
		reflect.TypeFor[accumulator.TopicStats](), reflect.TypeFor[accumulator.PartitionStats](),
	} {
		for _, field := range reflect.VisibleFields(stats) {
			if !field.Anonymous {
				names = append(names, field.Name)
			}
		}
	}
	text := read(t, manual)
	for _, name := range names {
		if !strings.Contains(text, "`"+name+"`") {
			t.Errorf("the manual does not name %s", name)
		}
	}
}
