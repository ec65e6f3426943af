package sim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/weir/weir/internal/settings/suggest"
)

var errFileTooLarge = fmt.Errorf("the file is over the limit of %d bytes", maxFileSize)

// parseYAML returns the file's one document, which is safe to walk with its aliases.
func parseYAML(file io.Reader) (*yaml.Node, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, errFileTooLarge
	}
	data, err = encodingOf(data).NewDecoder().Bytes(data)
	if err != nil {
		return nil, err
	}
	// With one kind of line end, syntaxError counts lines as the library does.
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	documents, err := decodeDocuments(data)
	switch {
	case err != nil:
		return nil, syntaxError(data, err)
	case len(documents) == 0:
		return nil, errors.New("the file is empty")
	case len(documents) > 1:
		return nil, &lineError{documents[1].Line, errors.New("a second document starts here, and a file holds one scenario")}
	}
	budget := 2 * maxFileSize
	return documents[0], weigh(documents[0], 0, &budget)
}

// encodingOf takes what is not Unicode for Windows-1252. A wrong guess spoils
// only comments and prose: all that affects a run is ASCII.
func encodingOf(data []byte) encoding.Encoding {
	starts := func(mark string) bool { return bytes.HasPrefix(data, []byte(mark)) }
	switch {
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case starts("\xff\xfe"), starts("\xfe\xff"), len(data) > 1 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case starts("\x00"):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case starts("\xef\xbb\xbf"), utf8.Valid(data):
		return unicode.UTF8BOM
	}
	return charmap.Windows1252
}

// decodeDocuments returns the first two documents that are not empty.
func decodeDocuments(data []byte) (documents []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); len(documents) < 2; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.ShortTag() != "!!null" {
			documents = append(documents, root)
		}
	}
	return documents, nil
}

var yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// syntaxError puts the library's error on the right line.
func syntaxError(data []byte, err error) error {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	cause := fmt.Errorf("this is not valid YAML: %.200s", parts[2])
	line, slip := suggest.YAMLMistake(string(data), func(start string) bool {
		_, partial := decodeDocuments([]byte(start))
		return partial != nil && partial.Error() == err.Error()
	})
	if line == 0 {
		line, _ = strconv.Atoi(parts[1])
		return &lineError{max(line, 1), fmt.Errorf("from here on, %w", cause)}
	}
	return &lineError{line, cmp.Or(slip, cause)}
}

// weigh refuses a document that its aliases make huge or endless.
func weigh(n *yaml.Node, depth int, budget *int) error {
	const deepest = 16 // the format needs 4
	if depth > deepest {
		return &lineError{n.Line, errors.New("this is nested too deeply, or refers to itself")}
	}
	if *budget -= 1 + len(resolved(n).Value); *budget < 0 {
		return &lineError{n.Line, fmt.Errorf("with its aliases written out, %w", errFileTooLarge)}
	}
	for _, child := range resolved(n).Content {
		if err := weigh(child, depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
