package sim

import (
	"bytes"
	"embed"
	"fmt"
	"slices"
	"strings"
)

//go:embed scenarios/*.yaml
var builtinFiles embed.FS

// Builtins returns the names of the built-in scenarios, sorted. Each shows one
// way in which records fail, and has a description, expectations and a remedy.
func Builtins() []string {
	entries, _ := builtinFiles.ReadDir("scenarios") // it is embedded
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yaml")
	}
	slices.Sort(names)
	return names
}

// Builtin returns a built-in scenario, which the caller may change.
func Builtin(name string) (Scenario, error) {
	file, err := BuiltinFile(name)
	if err != nil {
		return Scenario{}, err
	}
	return ReadScenario(name, bytes.NewReader(file))
}

// BuiltinFile returns a built-in scenario's file, with its comments.
func BuiltinFile(name string) ([]byte, error) {
	if names := Builtins(); !slices.Contains(names, name) {
		return nil, fmt.Errorf("%q: %w", name, unknownName("built-in scenario", name, names))
	}
	return builtinFiles.ReadFile("scenarios/" + name + ".yaml")
}
