package main

import (
	"strings"
	"testing"
	"time"
)

func TestJavaIsChargedForItsSteadyStateOnly(t *testing.T) {
	const progress = "1000 records sent, 1000.0 records/sec (0.10 MB/sec), 1.0 ms avg latency, 2.0 ms max latency.\n"
	output := "Number of messages read: 64\n" + strings.Repeat(progress, 5) +
		"6000 records sent, 1000.0 records/sec (0.10 MB/sec), 1.00 ms avg latency, 2.00 ms max latency, 1 ms 50th, 2 ms 95th.\n"
	cpu, n := []int{900, 1500, 1800, 1802, 1804}, 0
	samples, completed := followJava(strings.NewReader(output), func() javaSample {
		n++
		return javaSample{at: time.Unix(int64(n), 0), cpu: time.Duration(cpu[n-1]) * time.Millisecond}
	})
	got, err := steadyState(samples, completed)
	if err != nil || completed != 6000 || got.CPUNanos != 2000 || got.PerSecond != 1000 {
		t.Errorf("%d completed, %v, %v; want 6000, and 1000 a second at 2 µs", completed, got, err)
	}
	if _, err := steadyState(samples[:3], completed); err == nil {
		t.Error("one sample in the steady state gave a result")
	}
}
