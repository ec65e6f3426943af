package jvm

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// A Profile names a set of jars in interop/pom.xml.
type Profile string

// The profiles of interop/pom.xml.
const (
	Clients  Profile = "clients"   // kafka-clients alone
	Broker   Profile = "broker"    // the broker and its tools as well
	Mocks    Profile = "mocks"     // kafka-clients with its mock clock and network
	OldMocks Profile = "old-mocks" // the same for releases such as 2.0
)

// Resolve returns the jars of a profile at a Kafka version, downloading those
// that are missing. Maven takes seconds even when it has nothing to do, so its
// answer is kept in interop/target until pom.xml changes or a jar disappears.
func Resolve(ctx context.Context, profile Profile, version string) (ClassPath, error) {
	if err := checkTools(); err != nil {
		return nil, err
	}
	root, err := Root()
	if err != nil {
		return nil, err
	}
	pom, err := os.ReadFile(filepath.Join(root, "pom.xml"))
	if err != nil {
		return nil, err
	}
	cache := filepath.Join(root, "target", fmt.Sprintf("%s-%s-%.4x.classpath", profile, version, sha256.Sum256(pom)))
	if cp, err := readClassPath(cache); err == nil {
		return cp, nil
	}

	// The rename keeps another process from reading half an answer.
	partial := fmt.Sprintf("%s.%d", cache, os.Getpid())
	mvn := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "dependency:build-classpath",
		"-P"+string(profile), "-Dkafka.version="+version, "-Dmdep.outputFile="+partial)
	mvn.Dir = root
	if _, err := Output(mvn); err != nil {
		return nil, fmt.Errorf("fetching Kafka %s: %w", version, err)
	}
	if err := os.Rename(partial, cache); err != nil {
		return nil, err
	}
	return readClassPath(cache)
}

func readClassPath(file string) (ClassPath, error) {
	list, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	jars := filepath.SplitList(string(list))
	for _, jar := range jars {
		if _, err := os.Stat(jar); err != nil {
			return nil, err
		}
	}
	return jars, nil
}
