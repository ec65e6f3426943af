package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/term"
)

// A console writes notices and, on a terminal, one status line below them.
// Errors of out are ignored: there is nowhere left to report them.
type console struct {
	out   io.Writer
	width func() int // of the terminal; nil without one

	mu    sync.Mutex // guards out and shown
	shown int        // the length of the status line on the screen
}

func newConsole(out io.Writer) *console {
	c := &console{out: out}
	if fd, ok := terminal(out); ok && os.Getenv("TERM") != "dumb" {
		c.width = func() int {
			if width, _, err := term.GetSize(fd); err == nil && width > 0 {
				return width
			}
			return 80
		}
	}
	return c
}

// terminal returns the descriptor of stream, if that is a terminal.
func terminal(stream any) (fd int, ok bool) {
	f, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(f.Fd()), term.IsTerminal(int(f.Fd()))
}

func (c *console) notify(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.statusLocked("")
	prefix := "weir: "
	for line := range strings.SplitSeq(strings.TrimSpace(strings.TrimPrefix(message, prefix)), "\n") {
		_, _ = fmt.Fprintln(c.out, prefix+printable(strings.TrimSpace(line)))
		prefix = "      "
	}
}

// status replaces the status line with line, which is ASCII. "" removes it.
func (c *console) status(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.statusLocked(line)
}

// statusLocked needs only CR and spaces, which every terminal understands.
func (c *console) statusLocked(line string) {
	if c.width == nil || line == "" && c.shown == 0 {
		return
	}
	room := c.width() - 1 // a line that wraps cannot be overwritten
	line = line[:min(len(line), room)]
	_, _ = fmt.Fprintf(c.out, "\r%-*s\r", min(max(c.shown, len(line)), room), line)
	c.shown = len(line)
}

// printable escapes whatever in s a terminal would obey rather than show. File
// names and brokers' messages can hold anything.
func printable(s string) string {
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		char := s[:size]
		if !strconv.IsGraphic(r) || !utf8.ValidString(char) {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		b.WriteString(char)
		s = s[size:]
	}
	return b.String()
}
