//go:build interop

package faulty

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/interop/internal/cluster"
	"github.com/weir/weir/interop/internal/jvm"
)

var (
	drivers  = flag.String("drivers", "", "run weir conform on these `clients`: java, or those of bench/peers/verifiable")
	upstream = flag.Bool("upstream", false, "run them on Apache Kafka")
)

// promised has what each client's documentation guarantees, beyond what idempotence does.
// Java's timeout starts only when send returns, which the protocol does not show.
var promised = map[string]string{"weir": "deadline,recovery", "librdkafka": "deadline"}

type report struct {
	DurationMS int64 `json:"duration_ms"`
	Trials     []struct {
		Name, Verdict               string
		Lost, Duplicated, Reordered int
		Unreported                  int
		FailedStored                int    `json:"failed_stored"`
		LateMS                      int64  `json:"late_ms"`
		RecoveryMS                  *int64 `json:"recovery_ms"`
	}
}

// TestConformance leaves each client's JSON and page in bin/conform, and logs its row of the manual's table.
// A peer may break a promise, or leave a trial inconclusive; weir may not.
func TestConformance(t *testing.T) {
	if *drivers == "" {
		t.Skip(`"make conform" runs this`)
	}
	weir, verifiable := build(t, ".", "./cmd/weir"), build(t, "bench/peers", "./verifiable", "-tags", "confluent")
	folder, suffix := filepath.Join(checkout, "bin", "conform"), ""
	must(t, os.MkdirAll(folder, 0o750))
	args := []string{"conform", "--json"}
	if *upstream {
		args, suffix = append(args, "--upstream", startKafka(t, 1).Addrs()[0]), "-kafka"
	}
	judge := func(name string) {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(folder, name+suffix)
			cmd := exec.CommandContext(t.Context(), weir, slices.Concat(args, []string{"--name", name, "--html", file + ".html", "--promise=" + promised[name], "--"})...)
			if name == "java" {
				tools, err := jvm.Resolve(t.Context(), jvm.Broker, cluster.DefaultVersion)
				must(t, err)
				java := tools.Command(t.Context(), "-Xmx128m", "org.apache.kafka.tools.VerifiableProducer",
					"--command-config", filepath.Join(checkout, "bench", "peers", "verifiable", "java.properties"))
				cmd.Args, cmd.Env = append(cmd.Args, java.Args...), java.Env
			} else {
				cmd.Args = append(cmd.Args, verifiable, name)
			}
			cmd.Stderr = os.Stderr
			printed, err := cmd.Output()
			must(t, os.WriteFile(file+".json", printed, 0o600))
			if status := cmd.ProcessState.ExitCode(); status != 0 && (status < 0 || status > 2 || name == "weir") {
				t.Errorf("%v; see %s.html", err, file)
			}
			var r report
			must(t, json.Unmarshal(printed, &r))
			if t.Log(r.row(name)); r.DurationMS > (3 * time.Minute).Milliseconds() {
				t.Errorf("the run took %d ms", r.DurationMS)
			}
		})
	}
	// Six JVMs need the machine. The others mostly wait, so they all run at once.
	names := strings.Split(*drivers, ",")
	if i := slices.Index(names, "java"); i >= 0 {
		judge("java")
		names = slices.Delete(names, i, i+1)
	}
	var runs sync.WaitGroup
	for _, name := range names {
		runs.Go(func() { judge(name) })
	}
	runs.Wait()
}

func (r *report) row(name string) string {
	var lost, twice, reordered, unreported, failedStored, unrecovered int
	var late, recovery int64
	var broken []string
	for _, t := range r.Trials {
		lost, twice, reordered = lost+t.Lost, twice+t.Duplicated, reordered+t.Reordered
		unreported, failedStored, late = unreported+t.Unreported, failedStored+t.FailedStored, max(late, t.LateMS)
		if t.RecoveryMS != nil {
			recovery = max(recovery, *t.RecoveryMS)
		} else if t.Verdict != "skipped" {
			unrecovered++
		}
		if t.Verdict == "broken" {
			broken = append(broken, t.Name)
		}
	}
	return fmt.Sprintf("| %s | %d | %d | %d | %d | %d | %.1f s | %.1f s | no recovery in %d; broken in %v; took %d s", name, lost, twice, reordered,
		unreported, failedStored, float64(late)/1000, float64(recovery)/1000, unrecovered, broken, r.DurationMS/1000)
}
