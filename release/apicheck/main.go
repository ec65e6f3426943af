// Apicheck compares a module's public API with a record of it, by apidiff's rules,
// and fails on an incompatible change. With -write it then records the additions.
//
//	apicheck [-write] MODULE-DIRECTORY RECORD
//
// The apidiff command is not enough: its record is binary, and it knows a type of
// another package by name only, so it misses a change to an internal type that a
// public alias or field exposes.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"golang.org/x/exp/apidiff"
)

var errBroken = errors.New("these changes would break programs that use the recorded API")

func main() {
	log.SetFlags(0)
	write := flag.Bool("write", false, "record the API as it is now, unless that breaks the record")
	flag.Parse()
	if flag.NArg() != 2 {
		log.Fatal("usage: apicheck [-write] MODULE-DIRECTORY RECORD")
	}
	if err := run(flag.Arg(0), flag.Arg(1), *write, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(dir, recordPath string, write bool, out io.Writer) error {
	m, err := load(dir)
	if err != nil {
		return err
	}
	current, err := record(m)
	if err != nil {
		return err
	}
	// Both sides are read from text, so what a record leaves out is no difference.
	after, err := m.read(current)
	if err != nil {
		return err
	}
	recorded, err := os.ReadFile(recordPath)
	if write && errors.Is(err, os.ErrNotExist) {
		recorded, err = current, nil
	}
	if err != nil {
		return err
	}
	before, err := m.read(recorded)
	if err != nil {
		return fmt.Errorf("%s: %w", recordPath, err)
	}
	report := apidiff.ModuleChanges(before, after)
	if err := report.Text(out); err != nil {
		return err
	}
	for _, change := range report.Changes {
		if !change.Compatible {
			return errBroken
		}
	}
	if write {
		return os.WriteFile(recordPath, current, 0o666)
	}
	return nil
}
