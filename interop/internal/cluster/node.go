//go:build unix

package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/interop/internal/jvm"
)

const (
	clusterID      = "d2Vpci1pbnRlcm9wLXRlcw" // any 16 bytes, in base64
	propertiesFile = "server.properties"
)

// A Node is one Kafka process, with an address and data that survive a restart.
// One goroutine at a time may use it.
type Node struct {
	ID   int32
	Addr string // where clients connect; empty for a controller alone
	// Listeners has the address of each of Config.Listeners.
	Listeners map[string]string

	dir        string
	properties map[string]string
	jars       jvm.ClassPath
	lifeline   *os.File
	process    *process // nil while the node is down
}

// Kill ends the node as a crash would, and waits until it is gone. It does
// nothing to a node that is down.
func (n *Node) Kill() error {
	if n.process == nil {
		return nil
	}
	p := n.process
	n.process = nil
	return p.kill()
}

// Stop ends the node in good order, so that it hands its partitions over first.
// If the context ends before that, it kills the node.
func (n *Node) Stop(ctx context.Context) error {
	if err := n.signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-n.process.exited:
	case <-ctx.Done():
	}
	return errors.Join(ctx.Err(), n.Kill())
}

// Freeze stops the node with its sockets open: the kernel still accepts
// connections and bytes, and nothing answers.
func (n *Node) Freeze() error { return n.signal(syscall.SIGSTOP) }

// Resume lets a frozen node go on.
func (n *Node) Resume() error { return n.signal(syscall.SIGCONT) }

// Restart kills the node if it is up, starts it on the same address and data,
// and returns once it serves clients again.
func (n *Node) Restart(ctx context.Context) error {
	if err := n.Kill(); err != nil {
		return err
	}
	return n.start(ctx, 1)
}

// LogFile returns the name of the file that takes the node's output.
func (n *Node) LogFile() string { return filepath.Join(n.dir, "server.log") }

func (n *Node) signal(sig syscall.Signal) error {
	if n.process == nil {
		return fmt.Errorf("node %d is down", n.ID)
	}
	return n.process.Signal(sig)
}

func (n *Node) format(ctx context.Context, args []string) error {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(n.properties)) {
		text = fmt.Appendf(text, "%s=%s\n", name, n.properties[name])
	}
	if err := os.MkdirAll(n.dir, 0o750); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(n.dir, propertiesFile), text, 0o600); err != nil {
		return err
	}
	cmd := n.jars.Command(ctx, "kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", propertiesFile)
	cmd.Dir, cmd.Args = n.dir, append(cmd.Args, args...)
	if _, err := jvm.Output(cmd); err != nil {
		return fmt.Errorf("formatting node %d: %w", n.ID, err)
	}
	return nil
}

// start runs the node and waits until it lists at least so many brokers.
func (n *Node) start(ctx context.Context, brokers int) error {
	log, err := os.OpenFile(n.LogFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := n.jars.Command(context.WithoutCancel(ctx),
		"-Xms128m", "-Xmx512m", "-Dorg.slf4j.simpleLogger.showDateTime=true", "kafka.Kafka", propertiesFile)
	cmd.Dir, cmd.Stdout, cmd.Stderr = n.dir, log, log
	if n.process, err = startTied(cmd, n.lifeline); err != nil {
		return err
	}
	if n.Addr == "" {
		return nil // a controller is up when its brokers are
	}
	if err := n.awaitServing(ctx, brokers); err != nil {
		text, _ := os.ReadFile(n.LogFile()) // the first error matters more
		return fmt.Errorf("starting node %d: %w; its log ends:\n%s", n.ID, err, jvm.Tail(text))
	}
	return nil
}

func (n *Node) awaitServing(ctx context.Context, brokers int) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(n.Addr))
	if err != nil {
		return err
	}
	defer client.Close()
	isSelf := func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == n.ID }
	for {
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.SeedBrokers()[0])
		if err == nil && len(metadata.Brokers) >= brokers && slices.ContainsFunc(metadata.Brokers, isSelf) {
			return nil
		}
		select {
		case <-n.process.exited:
			return fmt.Errorf("it ended with %v", n.process.state)
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
