package configfile

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/settings/property"
	"github.com/weir/weir/internal/settings/secure"
)

// The prefixes of Kafka Connect, Streams, Spark and their like.
var clientPrefix = regexp.MustCompile(`^(kafka\.)?((producer\.)(override\.)?|(consumer\.|admin\.))?`)

// A plainFile is written for a Kafka client.
type plainFile struct{ entries []entry }

func (plainFile) bindings() []string { return nil }
func (plainFile) place() string      { return "a producer's settings go after producer." }

func (f plainFile) interpret(string) ([]entry, error) {
	entries := slices.Clone(f.entries)
	for i := range entries {
		e := &entries[i]
		prefix := clientPrefix.FindStringSubmatch(e.key)
		if prefix[5] != "" {
			continue
		}
		// What is said of the producer wins over what is said of all clients.
		e.name, e.rank = e.key[len(prefix[0]):], len(prefix[2])
		if e.name == "" {
			return nil, e.errorf("the value has no name before it")
		}
		if strings.HasPrefix(e.name, "topic.compression.") {
			e.rank++ // librdkafka has a codec for the client, and one for its topics that wins
		}
	}
	return entries, nil
}

var (
	variableKey = regexp.MustCompile(`^(export|[A-Z][A-Z0-9]*(_[A-Z0-9]+)+)$`)
	otherSyntax = regexp.MustCompile(`^(\{($|")|\[[\w. -]*\]?$|<[?\w])`)
	// foreignComment matches the comments of JSON and INI, and the fence of a block in Markdown.
	foreignComment = regexp.MustCompile("^(//|;|```)")
)

// checkKind refuses a kind of file that only looks like properties.
func checkKind(entries []entry) error {
	dotted := func(e entry) bool { return strings.Contains(e.key, ".") }
	first := slices.IndexFunc(entries, func(e entry) bool { return variableKey.MatchString(e.key) })
	start := slices.IndexFunc(entries, func(e entry) bool { return !foreignComment.MatchString(e.key) })
	switch {
	case start >= 0 && otherSyntax.MatchString(entries[start].key):
		return entries[start].errorf("weir does not read JSON, INI or XML: give the settings as properties, such as linger.ms=5, or as YAML")
	case first >= 0 && !slices.ContainsFunc(entries, dotted):
		return entries[first].errorf("weir does not read a file of environment variables: " +
			"give the settings by Kafka's names, such as bootstrap.servers=${env:KAFKA_BOOTSTRAP_SERVERS}")
	}
	return nil
}

var (
	// As Java's EnvVarConfigProvider reads it.
	variable = regexp.MustCompile(`\$\{env:(\w+)\}`)
	provider = regexp.MustCompile(`^\$\{(file|dir|directory|secrets|securepass|vault):`)
	// Angle brackets must enclose a whole value: a password may well have some within.
	placeholder = regexp.MustCompile(`\{\{\s*[\w. -]+\}\}|\{\{ [^{}]+ \}\}|\$\{[\w./-]+(:[^}]*)?\}|(^|["',])(<[\w. -]+>|\[hidden\]|\[PEM: .*\])($|["',:])`)
)

func (plainFile) fill(e *entry) (err error) {
	if err := checkFilled(*e, variable.ReplaceAllString(e.value, "x")); err != nil {
		return err
	}
	e.value = variable.ReplaceAllStringFunc(e.value, func(reference string) string {
		name := variable.FindStringSubmatch(reference)[1]
		value, ok := os.LookupEnv(name)
		if !ok && err == nil {
			err = e.errorf("%s has a placeholder that was left unfilled: the environment has no %s", e.key, name)
		}
		return value
	})
	return err
}

// checkFilled refuses text of e that a template has left behind.
func checkFilled(e entry, text string) error {
	found := strings.Trim(placeholder.FindString(text), `"',:`)
	switch {
	case e.opaque:
		return e.errorf("%s must be text or a list of texts: an alias of anything else, or a placeholder left unfilled, cannot be read", e.key)
	case found == "":
		return nil
	case provider.MatchString(found):
		return e.errorf("a placeholder was left unfilled: weir runs no config provider but ${env:NAME}, so use that, or put the value in its place")
	case secure.Secret(property.Usual(e.name)) || !plausibleName.MatchString(e.name):
		return e.errorf("a placeholder was left unfilled: put the value in its place, or ${env:NAME} for a variable")
	}
	return e.errorf("%s has the placeholder %q, which was left unfilled: put the value in its place, or ${env:NAME} for a variable", e.key, found)
}
