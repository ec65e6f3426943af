//go:build unix

package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// interrupt runs the command as a process whose standard input stays open. Once
// the broker has a first request, it sends the signals, each after the one
// before has been noticed.
func interrupt(t *testing.T, brokerAnswers bool, signals []os.Signal, args ...string) outcome {
	t.Helper()
	cluster, address := startBroker(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	requested, noteRequest := context.WithCancel(ctx)
	defer noteRequest()
	cluster.ControlKey(kmsg.Metadata.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		noteRequest()
		return nil, nil, !brokerAnswers
	})

	cmd := exec.CommandContext(ctx, os.Args[0], append([]string{"produce", "--json", "-b", address, "-t", "t"}, args...)...)
	cmd.Env = append(os.Environ(), beTheCommand+"=1")
	var stdout strings.Builder
	cmd.Stdout = &stdout
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	stdin, err := cmd.StdinPipe()
	check(err)
	stderr, err := cmd.StderrPipe()
	check(err)
	_, err = io.WriteString(stdin, "a\nb\n")
	check(err)
	check(cmd.Start())

	<-requested.Done()
	notices := bufio.NewReader(stderr)
	for _, signal := range signals {
		check(cmd.Process.Signal(signal))
		for line := ""; err == nil && !strings.Contains(line, "interrupted"); {
			line, err = notices.ReadString('\n')
		}
	}
	rest, _ := io.ReadAll(notices)
	_ = cmd.Wait() // the status is the result
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), string(rest)}
}

func TestOneSignalFlushesAndReports(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		s := interrupt(t, true, []os.Signal{signal}, "-X", "linger.ms=100000").summary(t, exitOK)
		if s.Delivered != 2 || !s.Interrupted || s.Reasons["flush"] == 0 {
			t.Errorf("%v: %+v", signal, s)
		}
	}
}

func TestASecondSignalGivesUpAndKeepsTheLines(t *testing.T) {
	failed := filepath.Join(t.TempDir(), "failed")
	s := interrupt(t, false, []os.Signal{os.Interrupt, os.Interrupt}, "--failed", failed).summary(t, exitFailed)
	if kept := contentOf(t, failed); s.Failed != 2 || kept != "a\nb\n" {
		t.Errorf("kept %q; %+v", kept, s)
	}
}
