package configfile

import (
	"cmp"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/property"
	"github.com/weir/weir/internal/secure"
)

// springSections lists where Spring keeps a producer's settings. A later section wins over an earlier one.
var springSections = []springSection{
	{prefix: "spring.kafka."},
	{prefix: "spring.kafka.properties.", native: true},
	{prefix: "spring.kafka.producer."},
	{prefix: "spring.kafka.producer.properties.", native: true},
	{prefix: "spring.cloud.stream.kafka.binder."},
	{prefix: "spring.cloud.stream.kafka.binder.configuration.", native: true},
	{prefix: "spring.cloud.stream.kafka.binder.producer-properties.", native: true},
	{prefix: "spring.cloud.stream.kafka.binder.producerProperties.", native: true},
}

type springSection struct {
	prefix string
	native bool // it holds Kafka's own names
}

// springNames is by Spring's names in their [relaxed] form.
var springNames = map[string]string{
	"bootstrapservers": "bootstrap.servers", "brokers": "bootstrap.servers", "clientid": "client.id",
	"acks": "acks", "retries": "retries", "batchsize": "batch.size", "buffermemory": "buffer.memory",
	"compressiontype": "compression.type", "security.protocol": "security.protocol",

	"ssl.protocol": "ssl.protocol", "ssl.keypassword": "ssl.key.password",
	"ssl.keystorelocation": "ssl.keystore.location", "ssl.keystorepassword": "ssl.keystore.password",
	"ssl.keystoretype": "ssl.keystore.type", "ssl.keystorekey": "ssl.keystore.key",
	"ssl.keystorecertificatechain": "ssl.keystore.certificate.chain",
	"ssl.truststorelocation":       "ssl.truststore.location", "ssl.truststorepassword": "ssl.truststore.password",
	"ssl.truststoretype": "ssl.truststore.type", "ssl.truststorecertificates": "ssl.truststore.certificates",
}

// relaxed makes batch-size, batchSize and batch_size one name.
func relaxed(key string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(key))
}

func isSpring(e entry) bool {
	return strings.HasPrefix(e.key, "spring.kafka.") || strings.HasPrefix(e.key, "spring.cloud.stream.kafka.")
}

// interpretSpring names the entries of an application's file, most of which is for other things.
func interpretSpring(entries []entry, skip skipFunc) ([]entry, error) {
	entries = joinLists(entries)
	values := map[string]string{}
	for _, e := range entries {
		values[e.key] = e.value
	}
	for i := range entries {
		e := &entries[i]
		native, err := nameSpring(e, skip)
		if err != nil {
			return nil, err
		}
		if !e.wanted(skip) {
			continue
		}
		if err := checkFilled(*e, strings.ReplaceAll(e.value, "${", "")); err != nil {
			return nil, err
		}
		if err := fillSpring(e, values); err != nil {
			return nil, err
		}
		if !native {
			if err := convertSpring(e); err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

var listItem = regexp.MustCompile(`\[\d+\]$`)

// joinLists turns key[0] and key[1] into one key with commas in its value.
func joinLists(entries []entry) (joined []entry) {
	at := map[string]int{}
	for _, e := range entries {
		if list := listItem.ReplaceAllString(e.key, ""); list != e.key {
			if i, ok := at[list]; ok {
				joined[i].value += "," + e.value
				continue
			}
			e.key, at[list] = list, len(joined)
		}
		joined = append(joined, e)
	}
	return joined
}

func nameSpring(e *entry, skip skipFunc) (native bool, err error) {
	key := strings.NewReplacer(".[", ".", "[", ".", "]", "").Replace(e.key) // properties[linger.ms]
	// An application has security settings of its own, such as security.jwt.secret.
	forKafka := secure.Knows(property.Usual(key))
	for rank, section := range slices.Backward(springSections) {
		rest, ok := strings.CutPrefix(key, section.prefix)
		switch {
		case !ok:
			continue
		case section.native:
			e.name, e.rank = rest, rank
			return true, nil
		}
		key, forKafka = relaxed(rest), true
		e.name, e.rank = springNames[key], rank
		break
	}
	switch {
	case e.name != "":
	case e.opaque && slices.ContainsFunc(springSections, func(s springSection) bool {
		return strings.HasPrefix(s.prefix, strings.TrimSuffix(e.key, "<<")) || strings.HasPrefix(e.key, s.prefix+"ssl")
	}):
		return false, e.errorf("%s is an alias, which weir does not follow: write the settings out", e.key)
	case key == "spring.config.activate.on-profile" || key == "spring.profiles":
		return false, e.errorf("weir does not choose among profiles: give each profile a file, and load one over the other")
	case !forKafka, key == "jaas.enabled" && strings.EqualFold(e.value, "false"):
	case secure.Unsupported(key) && !skip(key, e.value), strings.HasPrefix(key, "jaas.") && !skip("sasl.jaas.config", e.value):
		return false, e.errorf("cannot honour the security setting %s, and so will not ignore it; Kafka's own names go after spring.kafka.properties", e.key)
	}
	return false, nil
}

var springPlaceholder = regexp.MustCompile(`\$\{([^${}:]+)(:[^{}]*)?\}`)

// fillSpring replaces each ${NAME} or ${NAME:DEFAULT} by a variable of the environment,
// another key of the file, or the default. The innermost come first.
func fillSpring(e *entry, values map[string]string) error {
	const mostReplaced, longest = 100, 1 << 20
	// What comes from the environment is final, so its dollars and braces are set aside.
	shield, restore := strings.NewReplacer("$", "\x00a", "{", "\x00b", "}", "\x00c"), strings.NewReplacer("\x00a", "$", "\x00b", "{", "\x00c", "}")
	for range mostReplaced {
		match := springPlaceholder.FindStringSubmatch(e.value)
		if match == nil {
			e.value = restore.Replace(e.value)
			return nil
		}
		name, fallback := match[1], match[2]
		if name == "env" && fallback != "" {
			name, fallback = fallback[1:], "" // Kafka's own form, which would be taken for a default
		}
		value, ok := os.LookupEnv(name)
		if !ok {
			value, ok = os.LookupEnv(strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(name)))
		}
		if value = shield.Replace(value); !ok {
			value, ok = values[name]
		}
		switch {
		case ok:
		case fallback != "":
			value = fallback[1:]
		default:
			return e.errorf("%s has a placeholder that was left unfilled: neither the environment nor the file has %q", e.key, name)
		}
		if e.value = strings.Replace(e.value, match[0], value, 1); len(e.value) > longest {
			break
		}
	}
	return e.errorf("the placeholders of %s refer to each other without end", e.key)
}

var dataSize = regexp.MustCompile(`^(\d{1,9})\s*([KMG]?)B$`)

// convertSpring turns Spring's sizes and resources into Kafka's bytes and paths.
func convertSpring(e *entry) error {
	switch e.name {
	case "batch.size", "buffer.memory":
		if match := dataSize.FindStringSubmatch(strings.ToUpper(e.value)); match != nil {
			n, _ := strconv.ParseInt(match[1], 10, 64)
			e.value = strconv.FormatInt(n<<(10*strings.Index(" KMG", cmp.Or(match[2], " "))), 10)
		}
	case "ssl.keystore.location", "ssl.truststore.location":
		if u, err := url.Parse(e.value); err == nil && u.Scheme == "file" {
			e.value = secure.FilePath(u)
		} else if strings.HasPrefix(e.value, "classpath:") {
			return e.errorf("%s is on the class path, which weir does not have: give the path of the file", e.key)
		}
	}
	return nil
}
