package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir"
)

func TestCompletion(t *testing.T) {
	// The last word is cobra's directive to the shell: 0 adds files, 4 does not, and 6 leaves the word open.
	for line, want := range map[string]string{
		"pro":                                "produce :4",
		"produce --emb":                      "--embedded :4",
		"produce -z ":                        "none gzip snappy lz4 zstd :4",
		"produce -t ":                        ":4",
		"produce -F ":                        ":0",
		"produce --failed ":                  ":0",
		"produce -t t ":                      ":0",
		"doctor ":                            ":4",
		"config ":                            ":4",
		"config -X ling":                     "linger.ms= :6",
		"config -X sasl.us":                  "sasl.username= :6",
		"config -X linger.ms=":               ":4",
		"explain -X enable.idempotence=":     "enable.idempotence=true enable.idempotence=false :4",
		"doctor --set security.protocol=SAS": "security.protocol=SASL_PLAINTEXT security.protocol=SASL_SSL :4",
		"sim -X expiry.policy=l":             "expiry.policy=legacy :4",
		"bench -z none,z":                    "none,zstd :4",
		"bench --strategy fixed,b":           "fixed,budget: :6",
		"bench --workload bur":               "bursts :4",
		"bench --link cross":                 "cross-region :4",
	} {
		o := runWeir("", append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...)
		if got := strings.Join(strings.Fields(o.stdout), " "); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
	if o := runWeir("", "__completeNoDesc", "sim", "expiring-"); !slices.Contains(strings.Fields(o.stdout), "expiring-10") {
		t.Errorf("scenarios: %+v", o)
	}
}

func TestEveryCompletedValueIsTaken(t *testing.T) {
	for _, name := range settingNames() {
		for _, value := range settingValues(name) {
			if strings.HasSuffix(value, ":") {
				value += "20ms"
			}
			if err := new(weir.DefaultConfig()).Set(name, value); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestEachShellHasAScript(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		runWeir("", "completion", shell).shows(t, exitOK, shell+" completion", "")
	}
	if o := runWeir("", "completion", "tcsh"); o.status != exitUsage || o.stdout != "" || !strings.Contains(o.stderr, "bash, zsh") {
		t.Errorf("%+v", o)
	}
}
