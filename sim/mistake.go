package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A fieldError is a mistake in one field. Its path has the names of a scenario
// file, and positions in lists from 0, as in traffic.2.size.
type fieldError struct {
	path []string
	err  error
}

func (e *fieldError) Error() string {
	path, cause := strings.Join(e.path, "."), e.err.Error()
	if quoted := fmt.Sprintf("%.100q", path); quoted != `"`+path+`"` { // an unknown key can be anything
		path = quoted
	}
	// Config's errors start with the setting's name.
	if rest, named := strings.CutPrefix(cause, e.path[len(e.path)-1]+" "); named && slices.Contains(e.path, "settings") {
		return path + " " + rest
	}
	return path + ": " + cause
}

func (e *fieldError) Unwrap() error { return e.err }

// in puts an error, if there is one, under a field.
func in(name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{append([]string{name}, inner.path...), inner.err}
	}
	return &fieldError{[]string{name}, err}
}

// A lineError is a mistake on a line of a file.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("%d: %v", e.line, e.err) }
func (e *lineError) Unwrap() error { return e.err }
