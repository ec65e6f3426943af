package suggest

import (
	"errors"
	"slices"
	"sort"
	"strings"
)

// ErrNoBreakSpace is the mistake of a line of YAML that was copied from a web page.
var ErrNoBreakSpace = errors.New("this line has a no-break space (U+00A0), and YAML needs a plain one")

// YAMLMistake finds the line of a syntax error, and the slip on it if that is hard to see.
// The library often names the start of the enclosing block, or no line, so this looks for
// the fewest lines that fail in the same way. That would be slow for a large text, whose line is 0.
func YAMLMistake(text string, failsAlike func(start string) bool) (line int, slip error) {
	const searchable = 64 << 10
	if len(text) > searchable {
		return 0, nil
	}
	lines := slices.Collect(strings.Lines(text))
	i := sort.Search(len(lines)-1, func(i int) bool { return failsAlike(strings.Join(lines[:i+1], "")) })
	for suspect := max(i-1, 0); suspect <= i; suspect++ { // the library may stumble a line late
		if slip := pastingSlip(lines[suspect]); slip != nil {
			return suspect + 1, slip
		}
	}
	return i + 1, nil
}

// pastingSlip names what editors and web pages leave on a line.
func pastingSlip(line string) error {
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return errors.New("this line is indented with a tab, and YAML needs spaces")
	case strings.Contains(line, ":\u00a0"), strings.Contains(line, "-\u00a0"), strings.HasPrefix(strings.TrimLeft(line, " "), "\u00a0"):
		return ErrNoBreakSpace
	case strings.HasPrefix(line, "```"):
		return errors.New("this line is Markdown's, not YAML: remove it")
	}
	return nil
}
