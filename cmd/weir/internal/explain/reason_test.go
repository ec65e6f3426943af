package explain

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/weir/internal/explain/clients"
)

// given takes NAME=VALUE, separated by spaces. Without any, the settings are not known.
func given(t *testing.T, settings string) Settings {
	t.Helper()
	if settings == "" {
		return nil
	}
	s, err := clients.Given(func(cfg *weir.Config) error {
		for setting := range strings.FieldsSeq(settings) {
			name, value, _ := strings.Cut(setting, "=")
			if err := cfg.Set(name, value); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func aged(ms int) string {
	return fmt.Sprintf("Expiring 1 record(s) for t-0:%d ms has passed since batch creation\n", ms)
}

func TestWhatANumberImplies(t *testing.T) {
	const (
		dump = "10:00:00 INFO ProducerConfig values: \n\tacks = -1\n\tlinger.ms = 100\n\trequest.timeout.ms = 5000\n\tsasl.login.retry.backoff.ms = 7\n\n" +
			"10:00:01 INFO ConsumerConfig values: \n\trequest.timeout.ms = 305000\n\tretry.backoff.ms = 9\n"
		odd     = "Expiring 1 record(s) for xxxxx: 30030 ms has passed since batch creation plus linger time"
		retried = "Expiring 1 record(s) for t-0: 30001 ms has passed since last attempt plus backoff time"
		waited  = "Topic t not present in metadata after 5000 ms"
	)
	for _, c := range []struct {
		text, settings, want string
		conflict             bool
	}{
		{legacy, "", "request.timeout.ms is below 6686, so it was lowered from Java's default, 30000", false},
		{odd, "", "With Java's default, 30000, the check came 30 ms after", false},
		{legacy, "request.timeout.ms=5000 linger.ms=100", "the check came 1686 ms after", false},
		{legacy, "request.timeout.ms=5000 linger.ms=100", "the batch was 6786 ms old", false},
		{odd, "acks=1", "linger.ms is 0 (Java's default before 4.0, as the settings leave it out), so the batch was 30030 ms old", false},
		{odd, "linger.ms=5", "linger.ms is 5 (as given), so the batch was 30035 ms old", false},
		{odd, "delivery.timeout.ms=900000", "They also ignore delivery.timeout.ms", false},
		{odd, "request.timeout.ms=30029", "1 ms after", false},
		{odd, "request.timeout.ms=30030", "needs it below 30030", true},
		{legacy, "acks=1", "request.timeout.ms is 30000 (Java's default, as the settings leave it out)", true},
		{dump + legacy, "", "request.timeout.ms is 5000 (logged at line 1), so the check came 1686 ms", false},
		{dump + legacy, "linger.ms=14", "6700 ms old", false},
		{dump + retried, "", "had failed 30101 ms before", false},
		{retried, "retries=0", "needs it above 0", true},

		{aged(120001), "", "That fits Java's default, 120000", false},
		{aged(30000), "", "it was lowered", false},
		{aged(300000), "", "Either it was raised", false},
		{aged(30000), "delivery.timeout.ms=30000", "failed 0 ms after", false},
		{aged(29999), "delivery.timeout.ms=30000", "needs it at most 29999", true},
		{aged(120002) + aged(120000) + aged(120009), "acks=all", "failed 0 to 9 ms after", false},
		{aged(130000), "linger.ms=100000", "delivery.timeout.ms is 130000 (Java raises", false},
		{fromWeir, "linger.ms=100000", "delivery.timeout.ms is 120000 (weir's default", true},

		{"Local: Message timed out", "acks=all", "300000 (librdkafka's default", false},
		{"Local: Message timed out", "message.timeout.ms=2000", "is 2000 (as given)", false},
		{"Local: Message timed out", "message.timeout.ms=0", "no message times out", true},
		{waited, "max.block.ms=5000", "max.block.ms is 5000", false},
		{waited, "acks=all", "needs it near 5000", true},
		{"Failed to allocate memory within the configured max blocking time 5000 ms", "acks=all", "max.block.ms is 60000", false},
		{"delivery.timeout.ms should be equal to or larger than linger.ms + request.timeout.ms", "linger.ms=5", "at least 30005", false},
	} {
		f := read(c.text, given(t, c.settings)).Findings[0]
		if got := strings.Join(f.SettingsNotes, " "); !strings.Contains(got, c.want) || f.SettingsConflict != c.conflict {
			t.Errorf("%s with %q: conflict %t, %s\nwant %s", c.text, c.settings, f.SettingsConflict, got, c.want)
		}
	}
}

func TestWithoutRetriesAnEarlyReleaseNeverSentTheBatch(t *testing.T) {
	for settings, want := range map[string]bool{"": true, "retries=3": true, "retries=0": false, "acks=1": false} {
		if f := read("Batch Expired", given(t, settings)).Findings[0]; f.MaybeWritten != want {
			t.Errorf("%q: %s", settings, f.Written)
		}
	}
}

func titles(f Finding) (all []string) {
	for _, c := range f.Causes {
		all = append(all, c.Title)
	}
	return all
}

func TestWithoutEvidenceCausesRankByTheirSightings(t *testing.T) {
	want := []string{wrongAddress.title, idleConnection.title, backlog.title, leaderDown.title, staleRouting.title, fewReplicas.title}
	for _, message := range []string{modern, legacy, strings.Repeat(modern+"\n", 3)} {
		if got := titles(read(message, nil).Findings[0]); !slices.Equal(got, want) {
			t.Errorf("%s: %q", message, got)
		}
	}
}

func TestEvidenceRanksTheCauses(t *testing.T) {
	for line, want := range map[string]*suspect{
		"Expiring 9 record(s) for t-0: 30001 ms has passed since last append": backlog,
		aged(120000) + aged(131000): paused,

		"Got error produce response with correlation id 8 on topic-partition t-5, retrying (2 attempts left). Error: NOT_ENOUGH_REPLICAS":     fewReplicas,
		"Got error produce response with correlation id 8 on topic-partition t-5, retrying (2 attempts left). Error: NOT_LEADER_OR_FOLLOWER":  staleRouting,
		"Error while fetching metadata with correlation id 4 : {t=LEADER_NOT_AVAILABLE}":                                                      noLeader,
		"Error while fetching metadata with correlation id 4 : {t=UNKNOWN_TOPIC_OR_PARTITION}":                                                unknownTopic,
		"Connection to node -1 (localhost/127.0.0.1:9092) could not be established. Broker may not be available.":                             noBootstrap,
		"Connection to node 1001 (localhost/127.0.0.1:9092) could not be established. Node may not be available.":                             wrongAddress,
		"Error connecting to node 3f2a1c:9092 (id: 1 rack: null)":                                                                             wrongAddress,
		"Connection to node 1 (b/10.0.0.1:9093) failed authentication due to: SSL handshake failed":                                           badCertificate,
		"Connection to node 1 (b/10.0.0.1:9093) failed authentication due to: Authentication failed: Invalid username or password":            loginFailure,
		"Disconnecting from node 2 due to request timeout.":                                                                                   idleConnection,
		"Connection to node 2 is throttled for 300 ms until timestamp 17":                                                                     throttled,
		"%3|1.2|FAIL|rdkafka#producer-1| [thrd:b:9092/bootstrap]: b:9092/bootstrap: Connect to ipv4#10.0.0.1:9092 failed: Connection refused": noBootstrap,
		"%3|1.2|FAIL|rdkafka#producer-1| [thrd:kafka:9092/1]: kafka:9092/1: Failed to resolve 'kafka:9092': Name or service not known":        wrongAddress,
		"Disconnecting from node -1 due to socket connection setup timeout. The timeout value is 9000 ms.":                                    noBootstrap,
		"Disconnecting from node 2 due to socket connection setup timeout. The timeout value is 9000 ms.":                                     wrongAddress,
		"Connection to node -1 (b/10.0.0.1:9092) terminated during authentication. This may happen due to":                                    tlsMismatch,
		"b:9093/bootstrap: Disconnected while requesting ApiVersion: might be caused by incorrect security.protocol configuration":            tlsMismatch,
		"b:9093/bootstrap: Disconnected: verify that security.protocol is correctly configured, broker might require SASL authentication":     loginFailure,
		"b:9092/1: Timed out 2 in-flight, 0 retry-queued, 0 out-queue, 0 partially-sent requests":                                             idleConnection,
		`msg="A connection failed" error="connection to b:9093: the broker expects TLS on this port, and this client has it off"`:             tlsMismatch,
		`msg="A connection failed" error="connection to b:9093: the broker asks for a client certificate, and this client has none"`:          badCertificate,
		`msg="A connection failed" error="connection to b:9093: the broker expects a login on this port, with \"PLAIN\""`:                     loginFailure,
		`msg="A connection failed" error="connection to b:9093: the broker does not offer the mechanism PLAIN on this port"`:                  loginFailure,
		"[WARN] unable to open connection to broker; addr: b:9092, broker: seed_0, err: dial tcp: connection refused":                         noBootstrap,
	} {
		texts := []string{line}
		if !strings.Contains(line, "Expiring") {
			texts = append(texts, line+"\n"+modern, "Local: Message timed out\n"+line)
		}
		for _, text := range texts {
			if f := read(text, nil).Findings; len(f) != 1 || f[0].Causes[0].Title != want.title || len(f[0].Causes[0].Evidence) == 0 {
				t.Errorf("%s\nwant %s, got %+v", text, want.title, f)
			}
		}
	}
}

func TestThePatternNarrowsTheCause(t *testing.T) {
	for _, c := range []struct {
		partitions string
		pattern    string
		first      *suspect
	}{
		{"t-1 t-1", "", wrongAddress},
		{"x x x x", "", wrongAddress},
		{"t-4 t-4 t-4", "one-partition", leaderDown},
		{"t-0 t-0 t-0", "one-partition", leaderDown},
		{"t-4 t-4 t-4 t-4 t-4 t-1", "one-partition", leaderDown},
		{"t-1 t-4 t-7 t-4", "one-broker", leaderDown},
		{"t-1 t-2 t-9 u-3", "some-partitions", leaderDown},
		{"t-0 t-1 t-2 t-3", "all-partitions", wrongAddress},
		{"t-0 u-0 v-0", "all-partitions", wrongAddress},
	} {
		var log strings.Builder
		for name := range strings.FieldsSeq(c.partitions) {
			log.WriteString(strings.Replace(aged(120000), "t-0", name, 1))
		}
		r, pattern := read(log.String(), nil), ""
		if r.Pattern != nil {
			pattern = r.Pattern.Name
		}
		if got := titles(r.Findings[0]); pattern != c.pattern || got[0] != c.first.title {
			t.Errorf("%s: pattern %q, causes %q", c.partitions, pattern, got)
		}
	}
}

func TestATopicThatWasBeingCreatedIsNotBlamedForALaterExpiry(t *testing.T) {
	const (
		missing = "WARN Error while fetching metadata with correlation id 1 : {t=UNKNOWN_TOPIC_OR_PARTITION}\n"
		silent  = "INFO Disconnecting from node 1 due to request timeout.\n"
	)
	for text, blamed := range map[string]bool{
		missing + silent + aged(120000):                                     false,
		missing + silent + aged(120000) + missing:                           true,
		missing + aged(120000):                                              true,
		missing + silent + "Topic t not present in metadata after 60000 ms": true,
	} {
		if first := read(text, nil).Findings[0].Causes[0].Name; (first == unknownTopic.name) != blamed {
			t.Errorf("the first cause is %s in:\n%s", first, text)
		}
	}
}
