package main

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"
)

// peakMemory returns a process's largest resident size, or 0 where there is no
// /proc. The figure from getrusage will not do: it starts at the parent's.
func peakMemory(pid string) int64 {
	kib, _ := strconv.ParseInt(strings.TrimSuffix(procField(pid+"/status", "VmHWM"), " kB"), 10, 64)
	return kib << 10
}

// procField returns the value on the first "name: value" line of a file under /proc.
func procField(file, name string) string {
	text, _ := os.ReadFile("/proc/" + file)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// cpuTimeOf returns the user and system time of another process, or 0 where there is no /proc.
func cpuTimeOf(pid string) time.Duration {
	const utime, stime, tick = 11, 12, 10 * time.Millisecond // fields after the command's name
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= stime {
		return 0
	}
	user, _ := strconv.Atoi(fields[utime])
	system, _ := strconv.Atoi(fields[stime])
	return time.Duration(user+system) * tick
}
