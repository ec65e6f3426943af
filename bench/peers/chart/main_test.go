package main

import (
	"io"
	"strings"
	"testing"

	"github.com/weir/weir/bench/peers/internal/report"
)

func TestTheChartShowsWeirsRatiosAndKeepsNamesAsText(t *testing.T) {
	r := &report.Report{Workloads: []report.Workload{{
		Name: "<b>", BestPeer: "fast", BestCPUPeer: "lean",
		Clients: []report.Client{{
			Name: report.Weir, Ratio: &report.Ratio{Median: 3, Min: 2, Max: 4}, CPURatio: &report.Ratio{Median: 5, Min: 5, Max: 5},
		}},
	}}}
	for cpu, want := range map[bool]string{false: "3.00× fast", true: "5.00× lean"} {
		var svg strings.Builder
		if err := draw(&svg, r, cpu); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(svg.String(), want) || !strings.Contains(svg.String(), "&lt;b&gt;") {
			t.Errorf("no %q, or no escaped name, in:\n%s", want, &svg)
		}
	}
	if err := draw(io.Discard, new(report.Report), false); err == nil {
		t.Error("an empty report was drawn")
	}
}
