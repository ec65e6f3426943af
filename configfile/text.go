package configfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText returns a file as UTF-8, with \n at the ends of its lines.
func readText(file io.Reader) (string, error) {
	const limit = 1 << 20
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return "", err
	} else if len(data) > limit {
		return "", errors.New("over 1 MiB is too large for a settings file")
	}
	// Java's properties are Latin-1 by definition, and UTF-8 in practice.
	unmarked := encoding.Nop
	if !utf8.Valid(data) {
		unmarked = charmap.Windows1252
	}
	text, _, err := transform.String(unicode.BOMOverride(unmarked.NewDecoder()), string(data))
	if err != nil || strings.Contains(text, "\x00") {
		return "", errors.New("this is not text in UTF-8, Latin-1, or UTF-16 with a byte order mark")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}

var (
	librdkafkaKey = regexp.MustCompile(`(?m)^[\t\p{Zs}]*(sasl\.(username|password|mechanisms|kerberos\.(keytab|principal))|sasl\.oauthbearer\.(method|client\.(id|secret))|` +
		`ssl\.(ca|certificate|key)\.(location|pem)|metadata\.broker\.list|queue\.buffering\.|(topic\.)?(message\.|compression\.codec|request\.required\.acks))`)
	javaKey = regexp.MustCompile(`(?m)^[\t\p{Zs}]*(\w+\.)*(sasl\.jaas\.config|ssl\.truststore\.|ssl\.keystore\.(type|key|certificate)|spring\.)`)
)

// forLibrdkafka reports whether a file has names that only librdkafka knows, and none that only Java does.
func forLibrdkafka(text string) bool {
	return librdkafkaKey.MatchString(text) && !javaKey.MatchString(text)
}

// yamlMapping matches a word without a value, and an indented key on the next line.
var yamlMapping = regexp.MustCompile(`^[\w-]+: *\n +[\w.-]+:( |$)`)

// parseProperties hands the library one entry at a time, as it keeps no line numbers.
func parseProperties(text string) (entries []entry, err error) {
	if forLibrdkafka(text) {
		text = strings.ReplaceAll(text, `\`, `\\`) // kcat has no escapes
	}
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		number, line := i+1, strings.TrimSpace(lines[i])
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		if i+1 < len(lines) && yamlMapping.MatchString(lines[i]+"\n"+lines[i+1]) {
			return nil, fmt.Errorf("line %d: this looks like YAML, which is read only from a file whose name ends in .yml or .yaml", number)
		}
		var whole strings.Builder
		for goesOn(line) {
			whole.WriteString(line[:len(line)-1])
			if line = ""; i+1 < len(lines) {
				i++
				line = strings.TrimSpace(lines[i])
			}
		}
		whole.WriteString(line)
		e, err := parseEntry(whole.String())
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if e.line = number; e.key != "" {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

func goesOn(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

// parseEntry does not pass the library's errors on, since they quote the line.
func parseEntry(line string) (e entry, err error) {
	if strings.HasPrefix(line, "=") || strings.HasPrefix(line, ":") {
		return e, errors.New("the value has no name before it")
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(line))
	if err != nil {
		return e, errors.New(`\u needs four hexadecimal digits; a backslash itself is written \\`)
	}
	for key, value := range parsed.Map() {
		e = entry{key: strings.TrimSpace(key), value: strings.TrimSpace(value)}
	}
	if strings.ContainsRune(e.value, utf8.RuneError) && !strings.ContainsRune(line, utf8.RuneError) {
		return e, errors.New(`a character beyond U+FFFF must be written as it is, not as a pair of \u escapes`)
	}
	return e, nil
}
