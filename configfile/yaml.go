package configfile

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/settings/suggest"
)

// parseYAML joins nested keys with dots, and the items of a list with commas, as Spring reads them.
func parseYAML(text string) (entries []entry, err error) {
	roots, err := decodeYAML(text)
	if err != nil {
		return nil, syntaxError(text, err)
	}
	for _, root := range roots {
		entries = flatten(entries, entry{line: root.Line}, root)
	}
	for _, e := range entries {
		switch {
		case strings.Contains("."+e.key, ".\u00a0"): // to YAML it starts a key, which is then in the wrong mapping
			return nil, e.errorf("%w", suggest.ErrNoBreakSpace)
		case e.key == "" && strings.Contains(e.value, "="):
			return nil, e.errorf("YAML has NAME: VALUE; for NAME=VALUE, give the file a name that ends in .properties")
		}
	}
	return entries, nil
}

func decodeYAML(text string) (roots []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

var yamlLine = regexp.MustCompile(`line \d+`)

// syntaxError leaves out the library's own words, which may quote a value.
func syntaxError(text string, err error) error {
	const invalid = "this is not valid YAML"
	line, slip := suggest.YAMLMistake(text, func(start string) bool {
		_, partial := decodeYAML(start)
		return partial != nil && partial.Error() == err.Error()
	})
	if line == 0 {
		return errors.New(strings.TrimPrefix(yamlLine.FindString(err.Error())+": "+invalid, ": "))
	}
	return entry{line: line}.errorf("%w", cmp.Or(slip, errors.New(invalid)))
}

// keyText takes [linger.ms] for Spring's brackets, though without quotes YAML makes a list of it.
func keyText(key *yaml.Node) string {
	if key.Kind == yaml.SequenceNode && len(key.Content) == 1 {
		return "[" + key.Content[0].Value + "]"
	}
	return key.Value
}

func flatten(entries []entry, at entry, node *yaml.Node) []entry {
	if node.Kind == yaml.AliasNode && node.Alias.Kind == yaml.ScalarNode {
		node = node.Alias
	}
	if node.Kind == yaml.MappingNode && (node.Style != yaml.FlowStyle || len(node.Content) == 0 || node.Content[0].Kind == yaml.ScalarNode) {
		for i := 0; i < len(node.Content); i += 2 {
			key := node.Content[i]
			entries = flatten(entries, entry{line: key.Line, key: strings.TrimPrefix(at.key+"."+keyText(key), ".")}, node.Content[i+1])
		}
		return entries
	}
	switch {
	case node.Kind == yaml.SequenceNode:
		items := make([]string, len(node.Content))
		for i, item := range node.Content {
			items[i], at.opaque = item.Value, at.opaque || item.Kind != yaml.ScalarNode
		}
		at.value = strings.Join(items, ",")
	case node.Kind != yaml.ScalarNode:
		at.opaque, at.alias = true, node.Kind == yaml.AliasNode
	case node.Tag != "!!null":
		at.value = strings.TrimSpace(node.Value)
	case at.key == "":
		return entries // an empty document
	}
	return append(entries, at)
}
