//go:build unix

package cluster

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// tie is a shell script that becomes the command in its arguments, and leaves a
// watcher in the same process group. When the read from descriptor 3 returns,
// the watcher kills the group. The end of descriptor 4 says that it is there.
// The command keeps descriptor 3 open, so that its writer can tell when both are gone.
//
// The kernel closes a pipe however its writer ends, so this holds after a
// panic, a test timeout or SIGKILL, where no deferred call runs. The watcher is
// a process of its own because a frozen JVM could not notice anything.
const tie = `(read -r line <&3; kill -s KILL 0) 4>&- & exec "$@" 4>&-`

// A process is a running command that is tied to a lifeline.
type process struct {
	*os.Process
	exited chan struct{}
	state  *os.ProcessState // set before exited is closed
}

func startTied(cmd *exec.Cmd, lifeline *os.File) (*process, error) {
	watching, notYet, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer watching.Close()
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", tie, "sh"}, cmd.Args...)
	cmd.ExtraFiles = []*os.File{lifeline, notYet}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // a new group, and no terminal
	if err := errors.Join(cmd.Start(), notYet.Close()); err != nil {
		return nil, err
	}
	_, _ = watching.Read(make([]byte, 1)) // nothing comes but the end
	p := &process{Process: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the state says it all
		p.state = cmd.ProcessState
		close(p.exited)
	}()
	return p, nil
}

// kill ends the command and its watcher. The watcher keeps the group's ID from
// being given to another process, even if the command ended long ago.
func (p *process) kill() error {
	if err := syscall.Kill(-p.Pid, syscall.SIGKILL); err != nil && !errors.Is(err, syscall.ESRCH) {
		return err
	}
	<-p.exited
	return nil
}
