package main

import (
	"fmt"
	"strings"
	"time"
)

// A workload is what every client is asked to do, and the cluster it does it on.
type workload struct {
	Name string
	Mode mode

	ValueSize  int // about this many for log lines
	LogLines   bool
	Keyed      bool
	Goroutines int

	Linger     time.Duration
	BatchBytes int
	Codec      codec

	Topics, Partitions, Brokers int
	Delay                       time.Duration

	OnRequest bool // run only when named
}

type mode int

const (
	flatOut     mode = iota // as fast as the client accepts records
	paced                   // pacedRate records a second, whatever the client does
	synchronous             // each record waits for the one before it
)

const (
	keySize   = 16
	pacedRate = 20_000
)

// A codec is a compression.type and the level that every client must use.
// Level 0 stands for the codec's plain, fast compressor.
type codec struct {
	Name  string
	Level int
}

func (c codec) String() string {
	if c.Level == 0 {
		return c.Name + ", fast"
	}
	return fmt.Sprintf("%s, level %d", c.Name, c.Level)
}

var uncompressed = codec{Name: "none"}

func workloads() []workload {
	small := workload{
		Name: "small", ValueSize: 100, Goroutines: 1, Linger: 5 * time.Millisecond, BatchBytes: 1_000_000,
		Codec: uncompressed, Topics: 1, Partitions: 16, Brokers: 1,
	}
	keyed := small.but("keyed", func(w *workload) { w.Keyed, w.Partitions, w.Goroutines = true, 64, 8 })
	logs := func(name string, level int) workload {
		return small.but(name, func(w *workload) { w.LogLines, w.ValueSize, w.Codec = true, 290, codec{name, level} })
	}
	return []workload{
		small,
		small.but("small-16k", func(w *workload) { w.BatchBytes = 16 << 10 }),
		keyed,
		small.but("1kib", func(w *workload) { w.ValueSize = 1 << 10 }),
		keyed.but("keyed-1000p", func(w *workload) { w.Partitions = 1000 }),
		keyed.but("keyed-10000p", func(w *workload) { w.Partitions = 10_000 }),
		logs("snappy", 0),
		logs("lz4", 0),
		logs("zstd", 3), // the default of libzstd and of klauspost/compress
		logs("gzip", 5), // the default of klauspost/compress, which the Go clients share
		small.but("paced", func(w *workload) { w.Mode, w.Linger = paced, 0 }),
		small.but("sync", func(w *workload) { w.Mode, w.Linger = synchronous, 0 }),
		small.but("delay-2ms", func(w *workload) { w.Delay = 2 * time.Millisecond }),
		small.but("delay-50ms", func(w *workload) { w.Delay = 50 * time.Millisecond }),
		small.but("3-brokers", func(w *workload) { w.Brokers = 3 }),
		keyed.but("keyed-3-brokers", func(w *workload) { w.Brokers = 3 }),

		// How cost grows, to be read beside keyed.
		keyed.but("keyed-10p", func(w *workload) { w.Partitions, w.OnRequest = 10, true }),
		keyed.but("keyed-100000p", func(w *workload) { w.Partitions, w.OnRequest = 100_000, true }),
		keyed.but("keyed-1000t", func(w *workload) { w.Topics, w.Partitions, w.OnRequest = 1000, 1, true }),
		keyed.but("keyed-2g", func(w *workload) { w.Goroutines, w.OnRequest = 2, true }),
		keyed.but("keyed-64g", func(w *workload) { w.Goroutines, w.OnRequest = 64, true }),
	}
}

func (w workload) but(name string, change func(*workload)) workload {
	w.Name = name
	change(&w)
	return w
}

// recordSize is roughly what a record takes in a batch.
func (w workload) recordSize() int {
	const framing = 10
	if w.Keyed {
		return framing + keySize + w.ValueSize
	}
	return framing + w.ValueSize
}

func (w workload) allPartitions() int { return w.Topics * w.Partitions }

func (w workload) needsNullBroker() bool { return w.Delay > 0 || w.Brokers > 1 }

func (w workload) describe() string {
	parts := []string{fmt.Sprintf("%d-byte values", w.ValueSize)}
	add := func(applies bool, format string, args ...any) {
		if applies {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	if w.LogLines {
		parts[0] = fmt.Sprintf("JSON log lines of about %d bytes", w.ValueSize)
	}
	add(w.Keyed, "%d-byte keys", keySize)
	add(w.Codec != uncompressed, "%v", w.Codec)
	add(w.Topics > 1, "%d topics", w.Topics)
	add(true, "%d partitions", w.allPartitions())
	add(w.Goroutines > 1, "%d goroutines", w.Goroutines)
	add(w.Mode == flatOut, "%d-byte batches", w.BatchBytes)
	add(true, "linger %v", w.Linger)
	add(w.Mode == paced, "%d records/s, timed from the intended send", pacedRate)
	add(w.Mode == synchronous, "one record at a time")
	add(w.Brokers > 1, "%d brokers", w.Brokers)
	add(w.Delay > 0, "%v of broker delay", w.Delay)
	return strings.Join(parts, "; ")
}
