package configfile

import (
	"os"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/property"
	"github.com/weir/weir/internal/secure"
)

var (
	plausibleName = regexp.MustCompile(`^[a-z]+(\.[a-z][a-z_-]*)+$`)
	// The prefixes of Kafka Connect, Streams, Spark and their like.
	clientPrefix = regexp.MustCompile(`^(kafka\.)?((producer\.)(override\.)?|(consumer\.|admin\.))?`)
)

// interpretPlain names the entries of a file that is written for a Kafka client.
func interpretPlain(entries []entry, skip skipFunc) ([]entry, error) {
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
		if !e.wanted(skip) {
			continue
		}
		if err := fillFromEnvironment(e); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

var (
	// As Java's EnvVarConfigProvider reads it.
	variable = regexp.MustCompile(`\$\{env:(\w+)\}`)
	// Angle brackets must enclose a whole value: a password may well have some within.
	placeholder = regexp.MustCompile(`\{\{\s*[\w. -]+\}\}|\$\{[\w./-]+(:[^}]*)?\}|(^|["',])(<[\w. -]+>|\[hidden\]|\[PEM: .*\])($|["',:])`)
)

func fillFromEnvironment(e *entry) (err error) {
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
	case secure.Secret(property.Usual(e.name)) || !plausibleName.MatchString(e.name):
		return e.errorf("a placeholder was left unfilled: put the value in its place, or ${env:NAME} for a variable")
	}
	return e.errorf("%s has the placeholder %q, which was left unfilled: put the value in its place, or ${env:NAME} for a variable", e.key, found)
}
