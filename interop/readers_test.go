//go:build interop

package interop

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/interop/internal/cluster"
	"github.com/weir/weir/interop/internal/jvm"
)

// An entry is a record at its place in a log, in a form that == compares.
type entry struct {
	topic     string
	partition int32
	offset    int64
	timestamp int64
	content   string // key, value and headers, as Consume.java prints them
}

func (e entry) String() string {
	return fmt.Sprintf("%s-%d@%d time %d: %.120s (%d bytes)", e.topic, e.partition, e.offset, e.timestamp, e.content, len(e.content))
}

func content(key, value []byte, headers []weir.Header) string {
	field := func(b []byte) string {
		if b == nil {
			return "-"
		}
		return base64.StdEncoding.EncodeToString(b)
	}
	fields := []string{field(key), field(value)}
	for _, h := range headers {
		fields = append(fields, field([]byte(h.Key)), field(h.Value))
	}
	return strings.Join(fields, " ")
}

// logs holds each topic's entries, by partition and then by offset.
type logs map[string][]entry

func (l logs) add(e entry) { l[e.topic] = append(l[e.topic], e) }

// sorted orders by partition alone, so that an offset out of order still shows.
func (l logs) sorted() logs {
	for _, entries := range l {
		slices.SortStableFunc(entries, func(a, b entry) int { return int(a.partition - b.partition) })
	}
	return l
}

func sameEntries(t *testing.T, reader string, got, want []entry) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Errorf("%s read\n\t%v\nwant\n\t%v", reader, got[i], want[i])
			return
		}
	}
	if len(got) != len(want) {
		t.Errorf("%s read %d records, want %d", reader, len(got), len(want))
	}
}

// readWithKgo reads topics to their ends. It also shows each record to inspect.
func (k *kafka) readWithKgo(t *testing.T, inspect func(*kgo.Record), topics ...string) logs {
	t.Helper()
	read := logs{}
	must(t, k.Read(bounded(t), func(r *kgo.Record) {
		var headers []weir.Header
		for _, h := range r.Headers {
			headers = append(headers, weir.Header(h))
		}
		read.add(entry{r.Topic, r.Partition, r.Offset, r.Timestamp.UnixMilli(), content(r.Key, r.Value, headers)})
		if inspect != nil {
			inspect(r)
		}
	}, topics...))
	return read.sorted()
}

func (k *kafka) countRecords(t *testing.T, topics ...string) (n int) {
	t.Helper()
	ends, err := k.admin.ListEndOffsets(bounded(t), topics...)
	must(t, err)
	must(t, ends.Error())
	for _, partitions := range ends {
		for _, end := range partitions {
			n += int(end.Offset)
		}
	}
	return n
}

// javaKafka is a cluster against which the programs in java/clients can run.
type javaKafka struct {
	*kafka
	classPath jvm.ClassPath
}

func withJava(t *testing.T, k *kafka) javaKafka {
	t.Helper()
	jars, err := jvm.Resolve(t.Context(), jvm.Clients, cluster.DefaultVersion)
	must(t, err)
	classPath, err := jars.Compile(t.Context(), t.TempDir(), "clients/Consume.java", "clients/ProduceKeys.java")
	must(t, err)
	return javaKafka{k, classPath}
}

func (k javaKafka) runJava(t *testing.T, class, input string, topics []string) string {
	t.Helper()
	cmd := k.classPath.Command(bounded(t), append([]string{"-Xmx512m", class, strings.Join(k.Addrs(), ",")}, topics...)...)
	cmd.Stdin = strings.NewReader(input)
	output, err := jvm.Output(cmd)
	must(t, err)
	return string(output)
}

// readWithJava reads topics to their ends with the Java consumer, which leaves out
// what is not committed.
func (k javaKafka) readWithJava(t *testing.T, topics ...string) logs {
	t.Helper()
	number := func(s string) int64 {
		n, err := strconv.ParseInt(s, 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	read := logs{}
	for line := range strings.Lines(k.runJava(t, "Consume", "", topics)) {
		f := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 5)
		read.add(entry{f[0], int32(number(f[1])), number(f[2]), number(f[3]), f[4]})
	}
	return read.sorted()
}
