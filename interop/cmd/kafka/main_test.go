//go:build interop

package main

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/interop/internal/cluster"
)

const asCommand = "WEIR_INTEROP_AS_COMMAND"

// TestMain lets the test binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	m.Run()
}

// expect runs the command, and checks how it ends and what it says.
func expect(t *testing.T, status int, text string, args ...string) {
	t.Helper()
	cmd := exec.Command(os.Args[0], args...) // without the test's context, which ends before its cleanup
	cmd.Env = append(os.Environ(), asCommand+"=1")
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(output), text) {
		t.Fatalf("%v: want status %d and %q; got %v after:\n%s", args, status, text, err, output)
	}
}

func TestBrokerOutlivesTheCommandUntilItIsStopped(t *testing.T) {
	number, err := cluster.FreePort(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	dir, port := t.TempDir(), strconv.Itoa(number)
	addr := net.JoinHostPort("127.0.0.1", port)
	t.Cleanup(func() { expect(t, 0, "not running", "-dir", dir, "stop") })

	expect(t, 0, "running on "+addr, "-dir", dir, "-port", port, "-version", os.Getenv("KAFKA_VERSION"), "start")
	expect(t, 1, "make kafka-stop", "-dir", dir, "start")
	p, err := weir.New(weir.DefaultConfig(addr))
	if err != nil {
		t.Fatal(err)
	}
	err = p.Produce(t.Context(), weir.Record{Topic: "demo", Value: []byte("hello")}, nil)
	if err := errors.Join(err, p.Close(t.Context())); err != nil {
		t.Error(err)
	}

	expect(t, 0, "has stopped", "-dir", dir, "stop")
	if _, err := os.Stat(filepath.Join(dir, "kafka")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("looking for the broker's data gave %v, want it gone", err)
	}
	if conn, err := net.Dial("tcp", addr); err == nil {
		conn.Close()
		t.Error("the broker still accepts connections")
	}
}

// Every test that needs Java passes the same check, and fails in the same words.
func TestMissingOrOldToolIsNamed(t *testing.T) {
	path := t.TempDir()
	t.Setenv("PATH", path)
	for _, tool := range []string{"java", "javac", "mvn"} {
		expect(t, 1, "and Maven: "+tool+" is not on the PATH", "-dir", t.TempDir(), "start")
		script := "#!/bin/sh\necho 'openjdk version \"11.0.2\"' >&2\n"
		if err := os.WriteFile(filepath.Join(path, tool), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, 1, `(Java 17 or later) and Maven: the java on the PATH is version "11.0.2"`, "-dir", t.TempDir(), "start")
}
