package report_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/bench/peers/internal/report"
)

// client makes a client whose rate and latency in each round are one figure.
func client(name string, cpu float64, figures ...float64) report.Client {
	c := report.Client{Name: name}
	for _, f := range figures {
		c.Trials = append(c.Trials, report.Trial{PerSecond: f, MedianNanos: f, CPUNanos: cpu})
	}
	return c
}

func workload(latency bool) report.Workload {
	broken := client("broken", 1, 1<<20)
	broken.Error = "lost `one`\x1b[2J"
	w := report.Workload{Name: "w", Latency: latency, Clients: []report.Client{
		client(report.Weir, 100, 512, 256, 2048),
		client(report.Monitored, 125, 256, 192, 2048),
		client("high", 800, 128, 256, 1024),
		client("low", 400, 64, 512, 128),
		client(report.Floor, 1, 4096, 4096, 4096),
		broken,
	}}
	w.Summarize()
	return w
}

func TestRatiosAreTakenRoundByRoundAgainstTheBestPeer(t *testing.T) {
	for _, tc := range []struct {
		latency bool
		peer    string
		want    report.Ratio
	}{
		{false, "high", report.Ratio{Median: 2, Min: 1, Max: 4}},
		{true, "low", report.Ratio{Median: 0.125, Min: 0.0625, Max: 2}},
	} {
		w := workload(tc.latency)
		weir := w.Client(report.Weir)
		if w.BestPeer != tc.peer || *weir.Ratio != tc.want {
			t.Errorf("latency %v: %v against %s, want %v against %s", tc.latency, weir.Ratio, w.BestPeer, &tc.want, tc.peer)
		}
		if w.BestCPUPeer != "low" || weir.CPURatio.Median != 4 {
			t.Errorf("CPU: %v against %s, want 4 against low", weir.CPURatio, w.BestCPUPeer)
		}
	}
}

func TestAReportSurvivesItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r.json")
	saved := report.Report{Format: report.Format, Workloads: []report.Workload{workload(false)}}
	if err := saved.WriteFile(path); err != nil {
		t.Fatal(err)
	}
	loaded, err := report.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	text := loaded.Markdown()
	for _, want := range []string{"| w | 0.512 k/s | high, 0.256 k/s | 2.00 (1.00–4.00) | low | 4.00 |", "| broken | no result |", `lost 'one'\x1b[2J`,
		"weir-monitored against weir: speed ratio 0.75 (0.50–1.00), CPU ratio 0.80."} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}

	saved.Format++
	if err := saved.WriteFile(path); err != nil {
		t.Fatal(err)
	}
	if _, err := report.ReadFile(path); err == nil {
		t.Error("a later format was read")
	}
}
