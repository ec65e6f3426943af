package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/bench/peers/internal/report"
)

const (
	javaName = "java"
	javaNote = "java is ProducerPerformance, measured over the second half of a longer run. " +
		"It sends from one thread, its keys are a few digits, and its memory is mostly a fixed heap of 1 GiB."
)

// runJava runs a trial with Kafka's ProducerPerformance tool. That takes a
// number of records, not a duration, and has one sending thread and keys of a
// few digits. Each progress line is a chance to sample the JVM's CPU time, and
// only the second half of the run counts, which leaves out start-up and most of
// the compiler's work.
func runJava(ctx context.Context, classPath string, spec trialSpec) (trialResult, error) {
	w := spec.Workload
	payloads, err := os.CreateTemp("", "weir-bench-payloads")
	if err != nil {
		return trialResult{}, err
	}
	defer func() { _ = os.Remove(payloads.Name()) }()
	corpus := newCorpus(w, spec.Topics)
	// From a file, because --record-size would draw every byte at random, on the clock.
	_, err = payloads.Write(bytes.Join(corpus.values, []byte("\n")))
	if err := errors.Join(err, payloads.Close()); err != nil {
		return trialResult{}, err
	}
	records := int64(float64(max(3_000_000, 1_500_000_000/w.recordSize())) * max(1, spec.Duration.Seconds()))

	args := []string{
		"-Xms1g", "-Xmx1g", "-cp", classPath, "org.apache.kafka.tools.ProducerPerformance",
		"--bootstrap-server", strings.Join(spec.Brokers, ","), "--topic", spec.Topics[0],
		"--payload-file", payloads.Name(), "--num-records", fmt.Sprint(records),
		"--throughput", "-1", "--reporting-interval", "100",
	}
	if w.Keyed {
		args = append(args, "--key-distribution", "random", "--record-key-range", fmt.Sprint(len(corpus.keys)))
	}
	cmd := exec.CommandContext(ctx, "java", append(append(args, "--command-property"), javaProperties(w)...)...)
	var stderr head
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return trialResult{}, err
	}
	if err := cmd.Start(); err != nil {
		return trialResult{}, err
	}
	pid := strconv.Itoa(cmd.Process.Pid)
	samples, completed := followJava(stdout, func() javaSample { return javaSample{at: time.Now(), cpu: cpuTimeOf(pid), peak: peakMemory(pid)} })
	if err := cmd.Wait(); err != nil {
		return trialResult{}, stderr.explain(ctx, err)
	}
	if completed != records {
		return trialResult{}, stderr.explain(ctx, fmt.Errorf("%d completions for %d records", completed, records))
	}
	measured, err := steadyState(samples, records)
	return trialResult{measured, records}, err
}

func javaProperties(w workload) []string {
	// Java sets batch.size aside for every open batch, so it has to shrink for
	// many partitions, or callers would wait for memory that holds nothing.
	batch := min(w.BatchBytes, max(64<<20/w.Partitions, 1024))
	properties := []string{
		"acks=all", "enable.idempotence=true", "enable.metrics.push=false", "send.buffer.bytes=-1",
		fmt.Sprint("linger.ms=", w.Linger.Milliseconds()),
		fmt.Sprint("batch.size=", batch),
		fmt.Sprint("buffer.memory=", max(32<<20, 4*batch*w.Partitions)),
		fmt.Sprint("max.request.size=", 16<<20),
		"compression.type=" + w.Codec.Name,
	}
	if w.Codec.Level != 0 {
		properties = append(properties, fmt.Sprintf("compression.%s.level=%d", w.Codec.Name, w.Codec.Level))
	}
	return properties
}

type javaSample struct {
	records int64 // completed so far
	at      time.Time
	cpu     time.Duration
	peak    int64
}

// followJava takes a sample at each progress line, and returns the summary's count.
func followJava(output io.Reader, sample func() javaSample) (samples []javaSample, completed int64) {
	var sum int64
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var n int64
		switch _, err := fmt.Sscanf(lines.Text(), "%d records sent,", &n); {
		case err != nil:
		case strings.Contains(lines.Text(), "50th"):
			completed = n
		default:
			s := sample()
			sum += n
			s.records = sum
			samples = append(samples, s)
		}
	}
	return samples, completed
}

func steadyState(samples []javaSample, records int64) (report.Trial, error) {
	for len(samples) > 0 && samples[0].records < records/2 {
		samples = samples[1:]
	}
	if len(samples) < 2 {
		return report.Trial{}, errors.New("the run was too short to sample: raise -duration")
	}
	first, last := samples[0], samples[len(samples)-1]
	if last.cpu <= first.cpu {
		return report.Trial{}, errors.New("cannot read the JVM's CPU time: that needs Linux's /proc")
	}
	n := last.records - first.records
	return report.Trial{
		Records:         n,
		PerSecond:       float64(n) / last.at.Sub(first.at).Seconds(),
		CPUNanos:        float64(last.cpu-first.cpu) / float64(n),
		PeakMemoryBytes: last.peak,
	}, nil
}
