package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// jsonStart allows for a line above the first object, so that the error about that line speaks of JSON.
var jsonStart = regexp.MustCompile(`^([^,;\t|\n]*\n)?\s*\{`)

func (t *traceReader) readJSONLines(text string) error {
	number := 0
	for line := range strings.Lines(text) {
		if number++; filled(line) {
			if err := t.addObject(number, line); err != nil {
				return atLine(number, err)
			}
		}
	}
	return nil
}

func (t *traceReader) addObject(number int, line string) error {
	var object map[string]json.RawMessage
	if err := json.Unmarshal([]byte(line), &object); err != nil {
		if _, broken := errors.AsType[*json.SyntaxError](err); !broken {
			err = errors.New("it is another kind of value")
		}
		return fmt.Errorf(`each line must be one JSON object, such as {"time":0.25,"key":"a","size":120}: %w`, err)
	}
	names := slices.Sorted(maps.Keys(object))
	c, err := findColumns(names)
	switch version, versioned := object["version"]; {
	case versioned && c.time < 0 && c.size < 0:
		return checkVersion(jsonText(version), traceVersion)
	case err != nil:
		return err
	case c.missing() != "":
		return fmt.Errorf("no field is named %s; the object has %.80q", c.missing(), strings.Join(names, ", "))
	}
	row := make([]string, len(names))
	for i, name := range names {
		row[i] = jsonText(object[name])
	}
	return t.add(number, row, c)
}

// jsonText returns a value as it would stand in a table.
func jsonText(value json.RawMessage) (text string) {
	if value[0] != '"' && value[0] != 'n' {
		return string(value)
	}
	_ = json.Unmarshal(value, &text) // a string or null, and already parsed once
	return text
}
