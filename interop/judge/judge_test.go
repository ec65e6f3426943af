//go:build interop

package judge

import (
	"flag"
	"strings"
	"testing"

	"github.com/weir/weir/accumulator"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random schedule")
	count     = flag.Uint64("schedules", 5000, "how many random schedules to play for each policy")
)

func TestBatchPolicyAgreesWithJava(t *testing.T) {
	agreesWithJava(t, accumulator.PolicyBatch, "since batch creation\n")
}

func TestLegacyPolicyAgreesWithJava(t *testing.T) {
	agreesWithJava(t, accumulator.PolicyLegacy,
		"since last append\n", "since batch creation plus linger time\n", "since last attempt plus backoff time\n")
}

// agreesWithJava compares transcripts. Agreement would mean little if nothing
// happened in them, so each of the messages must be common.
func agreesWithJava(t *testing.T, policy accumulator.Policy, messages ...string) {
	t.Helper()
	schedules := make([]string, *count)
	for i := range *count {
		schedules[i] = randomSchedule(*firstSeed+i, policy)
	}
	transcripts := playOnJava(t, policy, schedules)

	differing := 0
	for i, javas := range transcripts {
		weirs := playOnWeir(t, policy, schedules[i])
		if weirs == javas {
			continue
		}
		if differing++; differing == 1 {
			settings, _, _ := strings.Cut(schedules[i], "\n")
			common, java, weir := firstDifference(javas, weirs)
			t.Errorf("with -seed %d -schedules 1:\n%s\n%sJava: %s\nweir: %s", *firstSeed+uint64(i), settings, common, java, weir)
		}
	}
	if differing > 0 {
		t.Errorf("%d of %d schedules differ", differing, *count)
	}

	all := strings.Join(transcripts, "")
	for _, event := range append(messages, "sent to", "delivered") {
		n := strings.Count(all, event)
		t.Logf("%d times %q", n, strings.TrimSpace(event))
		if n < len(schedules)/2 {
			t.Errorf("that is too rare in %d schedules", len(schedules))
		}
	}
}

// firstDifference returns what two transcripts start with, and the next line of each.
func firstDifference(javas, weirs string) (common, java, weir string) {
	same := 0
	for line := range strings.Lines(javas) {
		if !strings.HasPrefix(weirs[same:], line) {
			break
		}
		same += len(line)
	}
	java, _, _ = strings.Cut(javas[same:], "\n")
	weir, _, _ = strings.Cut(weirs[same:], "\n")
	return javas[:same], strings.TrimSpace(java), strings.TrimSpace(weir)
}
