package bench

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize bounds a trace, a file of payloads and a saved report, which are read into memory.
const maxFileSize = 512 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText returns a file as UTF-8 whose lines end in LF. Without a byte order
// mark, other bytes pass as they are: a key need not be UTF-8.
func readText(in io.Reader) (string, error) {
	var all strings.Builder
	if _, err := io.Copy(&all, io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxFileSize+1)); err != nil {
		return "", err
	}
	text := all.String()
	switch {
	case len(text) > maxFileSize:
		return "", fmt.Errorf("the file is over the limit of %d MiB", maxFileSize>>20)
	case strings.Contains(text[:min(len(text), 4096)], "\x00"):
		return "", errors.New("the file has NUL bytes, so it is not plain text: unpack it, or save it as UTF-8 (from a spreadsheet, as CSV)")
	case strings.Contains(text, "\r"):
		return lineEnds.Replace(text), nil
	}
	return text, nil
}

func checkVersion(text string, newest int) error {
	switch version, err := strconv.Atoi(text); {
	case err != nil || version < 1:
		return fmt.Errorf("the version is %.20q: give a whole number, such as %d", text, newest)
	case version > newest:
		return fmt.Errorf("the file is in format %d, and this release reads up to %d: upgrade weir", version, newest)
	}
	return nil
}

// A lineError's text starts with the line's number.
type lineError struct{ error }

func atLine(line int, err error) error { return lineError{fmt.Errorf("%d: %w", line, err)} }

func inFile(name string, err error) error {
	if inLine, ok := errors.AsType[lineError](err); ok {
		return fmt.Errorf("%s:%w", name, inLine.error)
	}
	return fmt.Errorf("%s: %w", name, err)
}
