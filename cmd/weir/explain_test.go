package main

import (
	"encoding/json"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/cmd/weir/internal/explain"
)

const pastedExpiry = "Expiring 10 record(s) for TOPIC:XXXXXX: 6686 ms has passed since batch creation plus linger time"

func TestExplainTakesTextFilesAndStandardInput(t *testing.T) {
	want := runWeir("", "explain", pastedExpiry)
	if want.status != exitOK || !strings.Contains(want.stdout, "weir sim expiring-10") {
		t.Fatalf("%+v", want)
	}
	for name, got := range map[string]outcome{
		"unquoted": runWeir("", append([]string{"explain"}, strings.Fields(pastedExpiry)...)...),
		"file":     runWeir("", "explain", tempFile(t, pastedExpiry)),
		"stdin":    runWeir(pastedExpiry, "explain"),
		"dash":     runWeir(pastedExpiry, "explain", "-"),
	} {
		if got != want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestExplainSumsSeveralLogsAsJSON(t *testing.T) {
	first, second := tempFile(t, pastedExpiry), tempFile(t, "\n"+pastedExpiry)
	o := runWeir("", "explain", "--json", "-X", "request.timeout.ms=7000", first, second)
	var r explain.Report
	if err := json.Unmarshal([]byte(o.stdout), &r); err != nil || o.status != exitOK {
		t.Fatalf("%v: %+v", err, o)
	}
	if f := r.Findings[0]; f.Mentions != 2 || !f.SettingsConflict || r.Partitions[0].Last != (explain.Place{Input: second, Line: 2}) {
		t.Errorf("%+v", r)
	}
}

func TestExplainWarnsOfAnInputThatIsNotText(t *testing.T) {
	const found, warning = "since batch creation", "an input has NUL bytes"
	runWeir("", "explain", tempFile(t, pastedExpiry), tempFile(t, "\x1f\x8b\x08\x00")).shows(t, exitOK, found, warning)
	runWeir(strings.Join(strings.Split(pastedExpiry, ""), "\x00"), "explain").shows(t, exitOK, "Java", warning)
}

func TestExplainNamesANumbersUnit(t *testing.T) {
	runWeir(pastedExpiry, "explain", "--json").shows(t, exitOK, `"number_ms":6686,"first"`, "")
	runWeir("The message is 2000 bytes when serialized which is larger than 100", "explain", "--json").shows(t, exitOK, `than","number_bytes":2000,`, "")
}

func TestExplainTakesWhatAFileLeavesOutFromTheErrorsOwnClient(t *testing.T) {
	file := tempFile(t, "key.serializer=a.B\nssl.truststore.location=/elsewhere.jks\nrequest.timeout.ms=5000\n")
	o := runWeir(pastedExpiry, "explain", "--json", "-F", file)
	for _, want := range []string{"the check came 1686 ms after", "linger.ms is 0 (Java's default", "6686 ms old"} {
		if !strings.Contains(o.stdout, want) {
			t.Errorf("no %q in %+v", want, o)
		}
	}
}

func TestExplainSaysWhyItCannot(t *testing.T) {
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{nil, exitFailed, "the input is empty"},
		{[]string{tempFile(t, "all\nis well")}, exitFailed, "in 2 lines\n"},
		{[]string{tempFile(t, "\x1f\x8b\x08\x00\x00")}, exitFailed, "unpack it"},
		{[]string{t.TempDir()}, exitFailed, "directory"},
		{[]string{"--cause", "backlog", pastedExpiry}, exitUsage, "give --scenario FILE too"},
		{[]string{"--scenario", "-", "--json", pastedExpiry}, exitUsage, "both print"},
		{[]string{"--scenario", "-", "--cause", "backlgo", pastedExpiry}, exitUsage, "one of backlog,"},
		{[]string{"--scenario", "-", "Local: Queue full"}, exitFailed, "needs an expiry"},
		{[]string{"--scenario", tempFile(t, pastedExpiry)}, exitUsage, "would overwrite"},
		{[]string{"--scenario", filepath.Join(t.TempDir(), "no", "x.yaml"), pastedExpiry}, exitUsage, "a folder that exists"},
		{[]string{"--for", "-1s"}, exitUsage, "negative"},
		{[]string{"all is well"}, exitFailed, "no error of a Kafka producer"},
		{[]string{"missing.log"}, exitUsage, "missing.log: no such file"},
		{[]string{tempFile(t, pastedExpiry), "missing.log"}, exitUsage, "missing.log"},
		{[]string{"-X", "linger.ms=-5", pastedExpiry}, exitUsage, "linger.ms is -5"},
		{[]string{"-X", "lingr.ms=5", pastedExpiry}, exitUsage, "linger.ms"},
	} {
		if o := runWeir("", append([]string{"explain"}, c.args...)...); o.status != c.status || o.stdout != "" || !strings.Contains(o.stderr, c.want) {
			t.Errorf("%q: %+v", c.args, o)
		}
	}
}

func TestExplainWritesAScenarioThatSimPlaysAndItsRemedyMends(t *testing.T) {
	const message = "Expiring 10 record(s) for orders-4: 6686 ms has passed since batch creation plus linger time"
	file := filepath.Join(t.TempDir(), "incident.yaml")
	runWeir(message, "explain", "--scenario", file).shows(t, exitOK, "causes", "with the cause wrong-address")
	runWeir("", "sim", file).shows(t, exitOK, message, "")

	o := runWeir(message, "explain", "--scenario", file, "--cause", "4", "-X", "request_timeout_ms=5000")
	o.shows(t, exitOK, "request.timeout.ms is 5000", "with the cause unreachable")
	runWeir("", "sim", file).shows(t, exitOK, message, "")
	remedy := regexp.MustCompile(`-X (request.timeout.ms=\d+)' delivers`).FindStringSubmatch(o.stderr)
	if remedy == nil {
		t.Fatalf("%+v", o)
	}
	runWeir("", "sim", file, "--json", "-X", remedy[1]).shows(t, exitOK, `"delivered":11,"failed":0`, "")

	printed := runWeir(message, "explain", "--scenario", "-", "--cause", "unreachable", "-X", "request.timeout.ms=5000")
	if printed.stdout != contentOf(t, file) {
		t.Errorf("%+v", printed)
	}
}

func TestExplainKeepsAScenarioThatWasEdited(t *testing.T) {
	written := runWeir(pastedExpiry, "explain", "--scenario", "-").stdout
	edited := strings.Replace(written, "brokers: ", "brokers: 1", 1)
	file := tempFile(t, edited)
	if o := runWeir(pastedExpiry, "explain", "--scenario", file); o.status != exitUsage || !strings.Contains(o.stderr, "edited") || contentOf(t, file) != edited {
		t.Errorf("%+v", o)
	}
}

func TestExplainSaysWhichLikelierCauseItPassedOver(t *testing.T) {
	o := runWeir("SSL handshake failed\nLocal: Message timed out", "explain", "--scenario", "-")
	o.shows(t, exitOK, "kind: wrong-address", "certificate cannot be replayed")
}

func TestExplainStopsReadingAStreamWithoutEnd(t *testing.T) {
	silent, feed := io.Pipe()
	defer feed.Close()
	var stdout, stderr strings.Builder
	status := run([]string{"explain", "--for", "1ms"}, silent, &stdout, &stderr)
	outcome{status, stdout.String(), stderr.String()}.shows(t, exitFailed, "", "stopped reading")
}

func TestExplainKeepsWhatCameBeforeItStoppedReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream, feed := io.Pipe()
		defer feed.Close()
		time.AfterFunc(59*time.Second, func() { _, _ = io.WriteString(feed, pastedExpiry+"\n") }) // and then nothing more
		cmd := newExplainCommand()
		cmd.SetIn(stream)
		cmd.SetErr(io.Discard)
		var log explain.Log
		start := time.Now()
		err := readLogsUntil(t.Context(), cmd, &log, nil, time.Minute)
		if took, found := time.Since(start), log.Report(nil).Findings; err != nil || took != time.Minute || len(found) != 1 || found[0].NumberMillis != 6686 {
			t.Errorf("after %v: %v, %+v", took, err, found)
		}
	})
}

func TestExplainShowsALogsControlCharactersAsText(t *testing.T) {
	o := runWeir(strings.Repeat(strings.Replace(pastedExpiry, "XXXXXX", "\u009b2J", 1)+"\n", 2), "explain")
	if strings.Contains(o.stdout, "\u009b") || strings.Count(o.stdout, `\u009b2J`) != 2 {
		t.Errorf("%q", o.stdout)
	}
}

func TestTheManualsMessagesHaveTheirRules(t *testing.T) {
	page := contentOf(t, filepath.Join("..", "..", "docs", "command", "explain.md"))
	rows := regexp.MustCompile("(?m)^\\|[^|`]*\\| `([^`]* [^`]*)` \\| `([a-z-]+)` \\|").FindAllStringSubmatch(page, -1)
	for _, row := range rows {
		if o := runWeir(row[1], "explain", "--json"); !strings.Contains(o.stdout, `"rule":"`+row[2]+`"`) {
			t.Errorf("%s is not %s: %+v", row[1], row[2], o)
		}
	}
	if len(rows) < 35 {
		t.Errorf("only %d messages were found on the page", len(rows))
	}

}
