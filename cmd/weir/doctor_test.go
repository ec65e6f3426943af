package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weir/weir/fault"
	"github.com/weir/weir/internal/doctor"
	"github.com/weir/weir/weirtest"
)

func TestDoctorExitsByWhatItFinds(t *testing.T) {
	cluster := weirtest.New(t, weirtest.Loopback())
	cluster.CreateTopic("orders", 2)
	args := []string{"doctor", "-b", cluster.Addrs()[0], "-t", "orders", "--timeout", "1m"}
	if o := runWeir("", append(args, "-X", "acks=0")...); o.status != exitOK || !strings.HasSuffix(o.stdout, "0 faults, 1 warning\n") {
		t.Errorf("%+v", o)
	}

	cluster.Inject(fault.LoseLeader())
	o := runWeir("", append(args, "--json")...)
	var report doctor.Report
	if err := json.Unmarshal([]byte(o.stdout), &report); err != nil || o.status != exitFailed || report.Faults != 1 ||
		!strings.Contains(o.stdout, `{"check":"leaders","status":"fault","subject":"orders","message":"no broker leads partition(s) 0, 1","advice":"`) {
		t.Errorf("%+v", o)
	}
}

func TestDoctorRefusesWrongUsage(t *testing.T) {
	_, address := startBroker(t)
	for args, says := range map[string]string{
		"":                        "give -b",
		"-b 127.0.0.1:99999":      "port from 1 to 65535",
		"-b me:s3cr@BROKER":       "with an @",
		"-b BROKER -t a/b":        "only ASCII letters",
		"-b BROKER --topic=":      "needs the name",
		"-b BROKER --timeout 0":   "must be positive",
		"-b BROKER -X linger.m=1": "linger.ms",
		"-b BROKER orders":        "orders",
	} {
		o := runWeir("", strings.Fields("doctor "+strings.ReplaceAll(args, "BROKER", address))...)
		if o.status != exitUsage || !strings.Contains(o.stderr, says) || strings.Contains(o.stderr, "s3cr") {
			t.Errorf("%s: %+v", args, o)
		}
	}
}

func TestDoctorPrintsABrokersWordsAsText(t *testing.T) {
	const forged = "\x1b[2J\n0 faults"
	var out strings.Builder
	err := writeFindings(&out, doctor.Report{Findings: []doctor.Finding{{Subject: forged, Message: forged, Advice: forged}}})
	if err != nil || strings.Contains(out.String(), "\x1b") || strings.Count(out.String(), "\n") != 4 {
		t.Errorf("got %q, %v", &out, err)
	}
}
