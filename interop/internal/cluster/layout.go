//go:build unix

package cluster

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weir/weir/interop/internal/jvm"
)

// layOut gives every node its ID, ports and settings. The brokers come first.
func layOut(ctx context.Context, cfg Config, jars jvm.ClassPath) ([]*Node, error) {
	addrs, err := freeAddrs(ctx, cfg.Port, cfg.Brokers+1+cfg.Brokers*len(cfg.Listeners))
	if err != nil {
		return nil, err
	}
	controllerID, controllerAddr := 1, addrs[cfg.Brokers]
	spare := addrs[cfg.Brokers+1:]
	if cfg.Brokers > 1 {
		controllerID = cfg.Brokers + 1
	}

	protocols := []string{"PLAINTEXT:PLAINTEXT", "CONTROLLER:PLAINTEXT"}
	for name, protocol := range cfg.Listeners {
		protocols = append(protocols, name+":"+protocol)
	}

	var nodes []*Node
	for id := 1; id <= controllerID; id++ {
		node := &Node{
			ID:         int32(id),
			dir:        filepath.Join(cfg.Dir, "node-"+strconv.Itoa(id)),
			jars:       jars,
			lifeline:   cfg.Lifeline,
			properties: commonProperties(cfg.Brokers),
		}
		var roles, listeners []string
		if id <= cfg.Brokers {
			node.Addr = addrs[id-1]
			roles, listeners = append(roles, "broker"), append(listeners, "PLAINTEXT://"+node.Addr)
			node.Listeners = map[string]string{}
			for name := range cfg.Listeners {
				node.Listeners[name], spare = spare[0], spare[1:]
				listeners = append(listeners, name+"://"+node.Listeners[name])
			}
			node.properties["advertised.listeners"] = strings.Join(listeners, ",")
		}
		if id == controllerID {
			roles, listeners = append(roles, "controller"), append(listeners, "CONTROLLER://"+controllerAddr)
		}
		maps.Copy(node.properties, map[string]string{
			"node.id":                  strconv.Itoa(id),
			"process.roles":            strings.Join(roles, ","),
			"listeners":                strings.Join(listeners, ","),
			"controller.quorum.voters": fmt.Sprintf("%d@%s", controllerID, controllerAddr),
			"log.dirs":                 "data",

			"listener.security.protocol.map": strings.Join(protocols, ","),
		})
		maps.Copy(node.properties, cfg.Properties)
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func commonProperties(brokers int) map[string]string {
	replicas := strconv.Itoa(min(brokers, 3))
	return map[string]string{
		"controller.listener.names": "CONTROLLER",

		// Internal topics that fit the cluster and are quick to create.
		"offsets.topic.num.partitions":             "1",
		"offsets.topic.replication.factor":         replicas,
		"transaction.state.log.num.partitions":     "1",
		"transaction.state.log.replication.factor": replicas,
		"transaction.state.log.min.isr":            "1",
		"group.initial.rebalance.delay.ms":         "0",

		// Leadership leaves a dead broker in 4 s, not 9.
		"broker.heartbeat.interval.ms": "500",
		"broker.session.timeout.ms":    "4000",

		// The cleaner's default buffer would take a quarter of the heap.
		"log.cleaner.dedupe.buffer.size": "2097152",
	}
}

// FreePort returns a loopback port on which nothing listens.
func FreePort(ctx context.Context) (int, error) {
	listener, err := listen(ctx, 0)
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// freeAddrs returns n distinct loopback addresses on which nothing listens.
// The first has the given port, unless that is zero.
func freeAddrs(ctx context.Context, port, n int) ([]string, error) {
	var addrs []string
	for range n {
		listener, err := listen(ctx, port)
		if err != nil {
			return nil, fmt.Errorf("no port for a broker: %w", err)
		}
		defer listener.Close() // only at the end, or the same port could come twice
		addrs, port = append(addrs, listener.Addr().String()), 0
	}
	return addrs, nil
}

// listen listens on a port, or for zero on one below those that the kernel
// hands out: it could give such a port away while the broker is down.
func listen(ctx context.Context, port int) (listener net.Listener, err error) {
	const lowest, highest, attempts = 20000, 32767, 20
	if port != 0 {
		return new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port))
	}
	for range attempts {
		if listener, err = listen(ctx, lowest+rand.IntN(highest-lowest)); err == nil {
			break
		}
	}
	return listener, err
}
