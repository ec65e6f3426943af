//go:build interop

package cluster

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

const crashEnv = "WEIR_INTEROP_CRASH"

// The test runs itself again as the parent that crashes. Every descendant
// inherits one pipe, whose end therefore proves that they are all gone.
func TestFrozenProcessEndsWhenItsParentPanics(t *testing.T) {
	if os.Getenv(crashEnv) != "" {
		freezeAChildAndPanic(t)
	}
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), crashEnv+"=1")
	parent.Stdout, parent.Stderr = w, w
	must(t, parent.Start())
	defer func() { _ = parent.Wait() }() // it fails by design
	must(t, w.Close())

	must(t, r.SetReadDeadline(time.Now().Add(20*time.Second)))
	output, err := io.ReadAll(r)
	if err != nil || !bytes.Contains(output, []byte("panic: child frozen")) {
		t.Fatalf("want a panic and then no process left; got %v after:\n%s", err, output)
	}
}

func freezeAChildAndPanic(t *testing.T) {
	t.Helper()
	r, w, err := os.Pipe()
	must(t, err)
	defer w.Close() // keeps the lifeline from the collector; the panic below skips it
	child := exec.CommandContext(t.Context(), "sleep", "60")
	child.Stdout = os.Stdout
	p, err := startTied(child, r)
	must(t, err)
	must(t, p.Signal(syscall.SIGSTOP))
	go panic("child frozen")
	select {}
}

func TestStartReportsWhyABrokerCannotStart(t *testing.T) {
	_, err := Start(t.Context(), Config{Dir: t.TempDir(), Properties: map[string]string{"num.partitions": "many"}})
	if err == nil || !strings.Contains(err.Error(), "num.partitions") {
		t.Errorf("a bad setting gave %v", err)
	}

	taken, err := listen(t.Context(), 0)
	must(t, err)
	defer taken.Close()
	_, err = Start(t.Context(), Config{Dir: t.TempDir(), Port: taken.Addr().(*net.TCPAddr).Port})
	if !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("a port in use gave %v", err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
