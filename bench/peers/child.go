package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// roleVariable makes this program a trial or a null broker. Such a child reads
// its orders as JSON from standard input, and answers on standard output.
const roleVariable = "WEIR_BENCH_ROLE"

// playRole does a child's job and exits. It returns if this process is no child.
func playRole() {
	var err error
	switch os.Getenv(roleVariable) {
	case "trial":
		err = trialRole()
	case "broker":
		err = brokerRole()
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func trialRole() error {
	var spec trialSpec
	if err := json.NewDecoder(os.Stdin).Decode(&spec); err != nil {
		return err
	}
	time.AfterFunc(spec.Timeout, func() { os.Exit(1) }) // in case the parent is gone
	result, err := runTrial(spec)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

// A child is this program, run again in a role. It is killed when its context ends.
type child struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *json.Decoder
	stderr head
}

func startChild[T any](ctx context.Context, role string, orders T, env ...string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &child{cmd: exec.CommandContext(ctx, self)}
	c.cmd.Env = append(append(os.Environ(), env...), roleVariable+"="+role)
	c.cmd.Stderr = &c.stderr
	if c.stdin, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.stdout = json.NewDecoder(stdout)
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	_ = json.NewEncoder(c.stdin).Encode(orders) // if the child has died, finishChild says why
	return c, nil
}

// finishChild ends a child's input, and returns its last answer once it has exited.
func finishChild[T any](ctx context.Context, c *child) (answer T, err error) {
	_ = c.stdin.Close()
	unread := c.stdout.Decode(&answer)
	if err := c.cmd.Wait(); err != nil {
		return answer, c.stderr.explain(ctx, err)
	}
	return answer, unread
}

// head keeps the start of what a process writes.
type head struct{ text []byte }

func (h *head) Write(b []byte) (int, error) {
	h.text = append(h.text, b[:min(len(b), 2048-len(h.text))]...)
	return len(b), nil
}

// explain adds what a process wrote to the error that it ended with.
func (h *head) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if len(bytes.TrimSpace(h.text)) == 0 {
		return err
	}
	return fmt.Errorf("%s (%w)", strings.Join(strings.Fields(string(h.text)), " "), err)
}
