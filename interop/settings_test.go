//go:build interop

package interop

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/interop/internal/cluster"
	"github.com/weir/weir/interop/internal/jvm"
)

// knowsAll expects each property to be set, ignored, or refused for a reason of its own.
func knowsAll(t *testing.T, names []string) {
	t.Helper()
	if len(names) < 100 {
		t.Fatalf("found only %q", names)
	}
	for _, name := range names {
		cfg := weir.DefaultConfig()
		if err := cfg.Set(name, "1"); err != nil && strings.Contains(err.Error(), "unknown setting") {
			t.Error(err)
		}
	}
}

func TestEveryPropertyOfJavaIsKnown(t *testing.T) {
	jars, err := jvm.Resolve(t.Context(), jvm.Clients, cluster.DefaultVersion)
	must(t, err)
	classPath, err := jars.Compile(t.Context(), t.TempDir(), "clients/ListProperties.java")
	must(t, err)
	names, err := jvm.Output(classPath.Command(bounded(t), "ListProperties"))
	must(t, err)
	knowsAll(t, strings.Fields(string(names)))
}

func kcat(t *testing.T, input string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(bounded(t), "kcat", args...)
	if cmd.Err != nil {
		t.Skip("this needs kcat:", cmd.Err)
	}
	cmd.Stdin = strings.NewReader(input)
	cmd.Env = []string{"HOME=" + t.TempDir()} // so that it finds no settings of the user's
	output, err := jvm.Output(cmd)
	must(t, err)
	return string(output)
}

func TestEveryPropertyOfLibrdkafkaIsKnown(t *testing.T) {
	var names []string
	for _, row := range regexp.MustCompile(`(?m)^(\S+) +\| +[*PC] +\|.*$`).FindAllStringSubmatch(kcat(t, "", "-X", "list"), -1) {
		if !strings.Contains(row[0], "see dedicated API") { // those are callbacks, which no file can set
			names = append(names, row[1])
		}
	}
	knowsAll(t, names)
}

func TestKeysLandWhereLibrdkafkaPutsThem(t *testing.T) {
	kcat(t, "", "-V")
	k := startKafka(t, cluster.Config{})
	for name := range strings.FieldsSeq("consistent_random consistent murmur2_random murmur2 fnv1a_random fnv1a") {
		keys := [][]byte{{0xff, 0xfe, 0x80}}
		for i := range 500 {
			keys = append(keys, fmt.Appendf(nil, "%d%s", i, strings.Repeat("é", i%9)))
		}
		if name != "consistent_random" {
			keys = append(keys, []byte{})
		}
		if !strings.HasSuffix(name, "_random") {
			keys = append(keys, nil)
		}
		var records []weir.Record
		var lines strings.Builder
		for _, key := range keys {
			records = append(records, weir.Record{Key: key, Value: []byte("v")})
			if key != nil {
				fmt.Fprintf(&lines, "%s\t", key)
			}
			lines.WriteString("v\n")
		}

		ours, theirs := name, name+"-kcat"
		k.createTopic(t, ours, 15, k.Brokers)
		k.createTopic(t, theirs, 15, k.Brokers)
		send(t, k.newProducer(t, "partitioner", name), ours, records)
		kcat(t, lines.String(), "-P", "-b", k.Brokers[0].Addr, "-t", theirs, "-K", "\t", "-X", "partitioner="+name, "-X", "enable.idempotence=true")

		read := k.readWithKgo(t, nil, ours, theirs)
		if len(read[theirs]) != len(keys) {
			t.Fatalf("kcat sent %d of %d keys", len(read[theirs]), len(keys))
		}
		for _, entries := range read {
			for i := range entries {
				entries[i].topic, entries[i].timestamp = name, 0
			}
		}
		sameEntries(t, "kgo", read[ours], read[theirs])
	}
}
