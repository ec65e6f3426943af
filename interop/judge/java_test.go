//go:build interop

package judge

import (
	"strings"
	"testing"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/interop/internal/jvm"
)

// judges names the release of kafka-clients that each policy follows.
var judges = map[accumulator.Policy]struct {
	profile jvm.Profile
	version string
}{
	accumulator.PolicyBatch:  {jvm.Mocks, "4.4.0"},
	accumulator.PolicyLegacy: {jvm.OldMocks, "2.0.1"},
}

// javaDiagnosis ends every expiry message of Java 4.4. weir has its own in that place.
const javaDiagnosis = ". The request has not been sent, or no server response has been received yet."

// playOnJava returns the transcript of each schedule, all from one JVM.
func playOnJava(t *testing.T, policy accumulator.Policy, schedules []string) []string {
	t.Helper()
	judge := judges[policy]
	jars, err := jvm.Resolve(t.Context(), judge.profile, judge.version)
	if err != nil {
		t.Fatal(err)
	}
	classPath, err := jars.Compile(t.Context(), t.TempDir(),
		"judge/Judge.java", "judge/Network.java", "judge/"+policy.String()+"/Client.java")
	if err != nil {
		t.Fatal(err)
	}
	cmd := classPath.Command(t.Context(), "-Xmx256m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"org.apache.kafka.clients.producer.internals.Judge")
	cmd.Stdin = strings.NewReader(strings.Join(schedules, ""))
	output, err := jvm.Output(cmd)
	if err != nil {
		t.Fatal(err)
	}

	var transcripts []string
	for text := range strings.SplitSeq(strings.TrimSpace(string(output)), "\n\n") {
		transcripts = append(transcripts, strings.ReplaceAll(text, javaDiagnosis, "")+"\n")
	}
	if len(transcripts) != len(schedules) {
		t.Fatalf("Java printed %d transcripts for %d schedules", len(transcripts), len(schedules))
	}
	return transcripts
}
