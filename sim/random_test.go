package sim_test

import (
	"errors"
	"flag"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/sim"
)

var (
	schedules = flag.Uint64("schedules", 600, "the number of random schedules")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first")
)

func TestRandomSchedulesKeepTheContract(t *testing.T) { runSchedules(t, *schedules, randomScenario) }

func TestRandomDeadlinesAreKept(t *testing.T) {
	runSchedules(t, *schedules/4, withDeadlines(randomScenario))
	runSchedules(t, *schedules/10, withDeadlines(randomTransactions))
}

// A check looks for what one family of schedules promises beyond the contract.
type check func(*sim.Scenario, *sim.Report) error

// mostFailures lets a long run find several faults, and ends one in which everything fails.
const mostFailures = 5

func runSchedules(t *testing.T, count uint64, draw func(seed uint64) sim.Scenario, checks ...check) {
	t.Helper()
	if testing.Short() {
		count = max(count/10, 1)
	}
	var (
		next, played, failed atomic.Uint64
		workers              sync.WaitGroup
		sum                  totals
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1) - 1; n < count && failed.Load() < mostFailures; n = next.Add(1) - 1 {
				scenario := draw(*firstSeed + n)
				report, err := runChecked(scenario, checks)
				if played.Add(1); err != nil {
					failed.Add(1)
					t.Errorf("seed %d: %v\n\nTo replay it, give this file to weir sim:\n\n%s", scenario.Seed, err, asFile(scenario))
					continue
				}
				sum.add(report)
			}
		})
	}
	workers.Wait()
	t.Logf("%d schedules: %v", played.Load(), &sum)
}

func runChecked(scenario sim.Scenario, checks []check) (report *sim.Report, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
	}()
	if report, err = sim.Run(scenario); err == nil && len(report.Unmet) > 0 {
		err = errors.New(strings.Join(report.Unmet, "\n"))
	}
	if err == nil && len(report.Transactions) > 0 {
		err = recovered(&scenario, report)
	}
	for i := 0; i < len(checks) && err == nil; i++ {
		err = checks[i](&scenario, report)
	}
	return report, err
}

func asFile(scenario sim.Scenario) string {
	var file strings.Builder
	if err := scenario.WriteYAML(&file); err != nil {
		return err.Error()
	}
	return file.String()
}

// totals shows what the schedules reached.
type totals struct {
	mu                                 sync.Mutex
	delivered, refused                 int
	notWritten, absentAfterAll, landed int
	committed, aborted, unknown        int
	causes                             map[weir.Cause]int
}

func (s *totals) add(report *sim.Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.causes == nil {
		s.causes = make(map[weir.Cause]int)
	}
	s.delivered += report.Delivered
	s.refused += report.Refused
	s.committed += report.Committed
	s.aborted += report.Aborted
	s.unknown += len(report.Transactions) - report.Committed - report.Aborted
	for _, o := range report.Records {
		failure, failed := errors.AsType[*weir.DeliveryError](o.Err)
		switch {
		case !failed:
			continue
		case !failure.MaybeWritten:
			s.notWritten++
		case o.Copies == 0:
			s.absentAfterAll++
		default:
			s.landed++
		}
		s.causes[failure.Cause]++
	}
}

func (s *totals) String() string {
	return fmt.Sprintf("%d records delivered, %d refused, %d failed as not written, %d as maybe written (%d of them stored); causes %v; "+
		"transactions: %d committed, %d aborted, %d unknown",
		s.delivered, s.refused, s.notWritten, s.absentAfterAll+s.landed, s.landed, s.causes, s.committed, s.aborted, s.unknown)
}

// A checker is worth only as much as the states that it gets to see.
func TestRandomSchedulesReachEveryOutcome(t *testing.T) {
	skipIfShort(t)
	var sum totals
	for seed := range uint64(200) {
		report, err := sim.Run(randomScenario(seed))
		if err != nil {
			t.Fatal(err)
		}
		sum.add(report)
	}
	const causes = 9 // all of expiry but tls and auth, and rejected
	if min(sum.delivered, sum.refused, sum.notWritten, sum.absentAfterAll, sum.landed) == 0 || len(sum.causes) != causes {
		t.Errorf("an outcome is missing: %v", &sum)
	}
}

func TestASchedulesFileReplaysItExactly(t *testing.T) {
	skipIfShort(t)
	for seed := range uint64(40) {
		scenario := randomScenario(seed)
		if seed%4 == 0 {
			scenario = randomTransactions(seed)
		}
		replay, err := sim.ReadScenario("replay.yaml", strings.NewReader(asFile(scenario)))
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(play(t, scenario), play(t, replay)) {
			t.Fatalf("seed %d gave one report, and its file another", seed)
		}
	}
}

// In each of these, a caller once starved for memory in a buffer of a few records.
func TestSchedulesThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{1338, 3844, 86258, 168547} {
		play(t, drawSchedule(seed, false))
	}
}

// Of a batch's 37 records the last is invalid, and the 35 good ones once took memory as if their callbacks waited too.
func TestOnlyInvalidRecordsTakeMemoryToWaitForTheirTurn(t *testing.T) {
	play(t, randomScenario(129017))
}
