package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// readInput reads the file at path, or for "-" standard input.
func readInput[T any](path string, stdin io.Reader, read func(name string, in io.Reader) (T, error)) (none T, err error) {
	if path == "-" {
		return read(inputName(path), stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return none, err
	}
	defer file.Close()
	return read(path, file)
}

// inputName leaves out the folder, as a report may be passed on.
func inputName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return filepath.Base(path)
}

// checkPage finds out before a long run what would lose the page of --html, or one of the inputs.
func checkPage(path string, inputs []string) error {
	switch {
	case path == "" || path == "-":
		return nil
	case strings.HasPrefix(path, "-"):
		return errors.New("--html needs the name of a file")
	}
	page, _ := os.Stat(path)
	if folder, err := os.Stat(filepath.Dir(path)); err != nil || !folder.IsDir() || page != nil && page.IsDir() {
		return fmt.Errorf("--html %s: give a file in a folder that exists", path)
	}
	for _, name := range inputs {
		if input, _ := os.Stat(name); os.SameFile(page, input) {
			return fmt.Errorf("--html would overwrite %s", name)
		}
	}
	return nil
}

// savePage writes the page of --html, if one was asked for.
func savePage(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var page bytes.Buffer
	if err := write(&page); err != nil {
		return err
	}
	return os.WriteFile(path, page.Bytes(), 0o666)
}
