//go:build unix

// Command kafka starts a single Apache Kafka broker in the background, to try
// things on, and stops it. It is behind "make kafka" and "make kafka-stop".
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/weir/weir/interop/internal/cluster"
	"github.com/weir/weir/interop/internal/jvm"
)

// lifelineName is a named pipe beside the broker's data. A line written to it
// ends the broker. Unlike a file with a process ID it cannot go stale and name
// some other process.
const lifelineName = "lifeline"

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "kafka:", err)
		os.Exit(1)
	}
}

func run() error {
	port := flag.Int("port", 9092, "the `port` to listen on, at 127.0.0.1")
	version := flag.String("version", "", "the Kafka `release` to run (default "+cluster.DefaultVersion+")")
	dir := flag.String("dir", "", "the `directory` in which to keep a folder \"kafka\" (default interop/target)")
	flag.Parse()
	root, err := jvm.Root()
	if err != nil {
		return err
	}
	home := filepath.Join(cmp.Or(*dir, filepath.Join(root, "target")), "kafka")
	switch {
	case flag.NArg() == 1 && flag.Arg(0) == "start":
		return start(cluster.Config{Dir: home, Port: *port, Version: *version})
	case flag.NArg() == 1 && flag.Arg(0) == "stop":
		return stop(home)
	default:
		return errors.New("usage: kafka [-port N] [-version RELEASE] [-dir DIRECTORY] start|stop")
	}
}

func start(cfg cluster.Config) error {
	lifeline := filepath.Join(cfg.Dir, lifelineName)
	if isHeld(lifeline) {
		return errors.New("a broker was started from this checkout already; stop it with: make kafka-stop")
	}
	if err := os.RemoveAll(cfg.Dir); err != nil {
		return err
	}
	if err := os.MkdirAll(cfg.Dir, 0o750); err != nil {
		return err
	}
	if err := syscall.Mkfifo(lifeline, 0o600); err != nil {
		return err
	}
	// Opened for writing as well, the pipe does not end when this process does.
	var err error
	if cfg.Lifeline, err = os.OpenFile(lifeline, os.O_RDWR, 0); err != nil {
		return err
	}
	defer cfg.Lifeline.Close()

	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	fmt.Println("Starting Apache Kafka. The first start downloads it.")
	c, err := cluster.Start(ctx, cfg)
	if err != nil {
		return err
	}
	fmt.Printf(`Kafka is running on %[1]s. Topics are created on first use.
  Try it:   go run ./cmd/weir produce -b %[1]s -t demo README.md
  Its log:  %[2]s
  Stop it:  make kafka-stop   (this deletes its data)
`, c.Brokers[0].Addr, c.Brokers[0].LogFile())
	return nil
}

func stop(dir string) error {
	lifeline := filepath.Join(dir, lifelineName)
	pipe, err := openHeld(lifeline)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENXIO) {
		fmt.Println("Kafka is not running.")
		return os.RemoveAll(dir)
	} else if err != nil {
		return err
	}
	_, err = pipe.WriteString("stop\n")
	if err := errors.Join(err, pipe.Close()); err != nil {
		return err
	}
	for deadline := time.Now().Add(10 * time.Second); isHeld(lifeline); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("the broker was told to stop and is still there after 10 s")
		}
	}
	fmt.Println("Kafka has stopped.")
	return os.RemoveAll(dir)
}

// openHeld opens a named pipe for writing. It fails with ENXIO if no process
// holds the other end.
func openHeld(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
}

func isHeld(name string) bool {
	pipe, err := openHeld(name)
	return err == nil && pipe.Close() == nil
}
