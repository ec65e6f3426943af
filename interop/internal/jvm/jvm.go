// Package jvm fetches Apache Kafka's jars with Maven, compiles the Java
// programs under interop/java against them, and runs Java classes.
package jvm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

const minJava = 17

// Short-lived JVMs start sooner without the optimising compiler and without
// a collector that has threads of its own.
var quickStart = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}

// A ClassPath lists jars and directories of classes.
type ClassPath []string

func (cp ClassPath) String() string { return strings.Join(cp, string(os.PathListSeparator)) }

// Command returns a java command that runs with cp. The arguments are further
// JVM options, the main class, and that class's arguments.
func (cp ClassPath) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "java", quickStart...)
	cmd.Args = append(cmd.Args, args...)
	cmd.Env = append(os.Environ(), "CLASSPATH="+cp.String())
	return cmd
}

// Compile compiles sources, given relative to interop/java, into dir, and
// returns cp with dir added.
func (cp ClassPath) Compile(ctx context.Context, dir string, sources ...string) (ClassPath, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "javac", "-proc:none", "-d", dir, "-cp", cp.String())
	for _, option := range quickStart {
		cmd.Args = append(cmd.Args, "-J"+option)
	}
	for _, source := range sources {
		cmd.Args = append(cmd.Args, filepath.Join(root, "java", source))
	}
	if _, err := Output(cmd); err != nil {
		return nil, err
	}
	return append(ClassPath{dir}, cp...), nil
}

// Output runs cmd and returns its standard output. An error quotes what the
// command printed last.
func Output(cmd *exec.Cmd) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s\n%s", cmd.Args[0], err, Tail(stdout.Bytes()), Tail(stderr.Bytes()))
	}
	return stdout.Bytes(), nil
}

// Tail returns as much of the end of a log as is worth putting in an error.
func Tail(log []byte) []byte {
	const limit = 4 << 10
	return bytes.TrimSpace(log[max(0, len(log)-limit):])
}

// Root returns the interop directory of the checkout that holds the working
// directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		root := filepath.Join(dir, "interop")
		if _, err := os.Stat(filepath.Join(root, "pom.xml")); err == nil {
			return root, nil
		}
	}
	return "", errors.New("interop/pom.xml not found: run this inside a checkout of weir")
}

var checkTools = sync.OnceValue(func() error {
	needs := fmt.Sprintf("running Apache Kafka needs a JDK (Java %d or later) and Maven", minJava)
	for _, tool := range []string{"java", "javac", "mvn"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("%s: %s is not on the PATH", needs, tool)
		}
	}
	banner, err := exec.CommandContext(context.Background(), "java", "-version").CombinedOutput()
	match := regexp.MustCompile(`version "(\d+)[^"]*"`).FindSubmatch(banner)
	if err != nil || match == nil {
		return fmt.Errorf("%s: java -version says %q", needs, Tail(banner))
	}
	if major, _ := strconv.Atoi(string(match[1])); major < minJava {
		return fmt.Errorf("%s: the java on the PATH is %s", needs, match[0])
	}
	return nil
})
