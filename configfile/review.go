package configfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/settings/property"
	"github.com/weir/weir/internal/settings/secure"
)

// review looks at the keys that were not applied, given the Config that the others
// have made. It warns of those that bear on security or delivery, and refuses one
// that asks for TLS or a login that the producer would go without.
//
// It goes by the words of a key, not by a list of places, because people put
// Kafka's names where no framework reads them, and under prefixes of their own.
func review(cfg *weir.Config, file kind, entries []entry, skip skipFunc) (warnings []string, err error) {
	r := reviewer{file: file, skip: skip, has: protocolLayers(cfg.Settings()[securityProtocol]), transactional: cfg.TransactionalID != ""}
	used := map[string]bool{} // by a placeholder in a key that was applied
	for _, e := range entries {
		r.protocolGiven = r.protocolGiven || e.name == securityProtocol && e.value != ""
		for _, key := range e.refers {
			used[key] = true
		}
	}
	var notes []string
	keys := map[string][]string{}
	for _, e := range entries {
		if e.note == "" && e.name == "" && e.role < accounted && !used[e.key] {
			if e.note, err = r.note(e); err != nil {
				return nil, err
			}
		}
		if e.name == securityProtocol && e.value == "" && r.has == 0 {
			e.note = "it is empty, so records are sent in plaintext: set it to SSL or SASL_SSL, or to PLAINTEXT if that is meant"
		}
		if e.note == "" {
			e.note = valueNote(e)
		}
		if e.note != "" {
			if keys[e.note] == nil {
				notes = append(notes, e.note)
			}
			keys[e.note] = append(keys[e.note], e.key)
		}
	}
	for _, note := range notes {
		warnings = append(warnings, list(keys[note])+": "+note)
	}
	return warnings, nil
}

const securityProtocol = "security.protocol"

type reviewer struct {
	file          kind
	skip          skipFunc
	has           layers
	protocolGiven bool // by this file
	transactional bool
}

var (
	kafkaKey       = regexp.MustCompile(`(?i)kafka|eventhubs|^(%[^.]+\.)?(mp\.messaging|spring\.cloud\.stream\.(bindings|default))\.`)
	frameworkKey   = regexp.MustCompile(`^(%[^.]+\.)?(spring\.(kafka|cloud)|mp\.messaging|quarkus\.kafka-streams|kafka-streams)\.`)
	otherClientKey = regexp.MustCompile(`(?i)(^|\.)(consumer([-_]?properties)?|admin|incoming|listener|confluent|history|reporter)(\.|\[|$)|^(spring\.ssl|quarkus\.tls)\.`)
	unrelatedKey   = regexp.MustCompile(`(?i)schema[-_.]?registry|apicurio|\.(devservices|converter)\.|^(%[^.]+\.)?(logging|quarkus\.log|management|listeners|admin\.listeners)\.`)
	topicKey       = regexp.MustCompile(`(?i)\.topics?\.|(topics?|destination)$`)

	// These match a key in its [squeezed] form.
	transactionKey = regexp.MustCompile(`(transactionidprefix|transactionmanager|exactlyoncesourcesupport|exactlyoncesupport|processingguarantee)$`)
	partitionKey   = regexp.MustCompile(`(partition(key|selector)(expression|extractor)?(name|class)?|messagekeyexpression)$`)
	waitKey        = regexp.MustCompile(`(producersync|sendtimeoutexpression|closetimeout|waitforwritecompletion|maxinflightmessages)$`)
)

const partitionNote = "not applied, so records may go to other partitions: give each its key or partition, or set Config.Partitioner"

// note returns the warning for a key, if it needs one.
func (r reviewer) note(e entry) (string, error) {
	name, whole := settingAtEnd(e.key)
	if unrelatedKey.MatchString(e.key) || topicKey.MatchString(e.key) && !secure.Knows(name) {
		return "", nil
	}
	value := valueOf(r.file, e)
	forKafka := whole || kafkaKey.MatchString(e.key)
	if e.role == unread && otherClientKey.MatchString(e.key) {
		e.role = otherClient
	}
	if d := demandOf(e.key, name, value, forKafka); d.name != "" {
		return r.securityNote(e, d)
	}
	if e.role == unread && hidesSettings(e) {
		return "", e.errorf("%s has text in place of settings: in YAML, write each as NAME: VALUE, with a plain space after the colon", e.key)
	}
	key := squeezed(e.key)
	switch _, connect := r.file.(connectFile); {
	case !forKafka && (!connect || name != ""), e.role == otherClient, value == "", otherClientKey.MatchString(e.key):
	case name != "" && name != "client.id":
		if !r.skip(name, e.value) {
			return r.unreadNote(e), nil
		}
	case e.role == otherProfile:
	case transactionKey.MatchString(key):
		if !r.transactional && !slices.Contains([]string{"disabled", "at_least_once"}, strings.ToLower(value)) {
			return "not applied, so records are not written in transactions: set transactional.id, to another value for each instance", nil
		}
	case forKafka && partitionKey.MatchString(key):
		return partitionNote, nil
	case forKafka && waitKey.MatchString(key):
		return "not applied: in weir, the caller of Produce, ProduceSync and Close decides how long to wait", nil
	}
	return "", nil
}

var (
	sectionKey  = regexp.MustCompile(`(?i)(^|\.)(kafka|producer|security|ssl|binder|configuration|(producer[-_]?)?properties|outgoing\.[^.]+)$`)
	nameInValue = regexp.MustCompile(`(?:^|[\s,])([\w.-]+) ?[:=]`)
)

// hidesSettings reports whether a framework's section has a value such as acks:1 or acks=1, which to YAML is text.
func hidesSettings(e entry) bool {
	if !sectionKey.MatchString(e.key) || !kafkaKey.MatchString(e.key) || e.key != "kafka" && !frameworkKey.MatchString(e.key+".") {
		return false
	}
	return slices.ContainsFunc(nameInValue.FindAllStringSubmatch(e.value, -1), func(match []string) bool {
		name, _ := settingAtEnd(e.key + "." + match[1])
		return name != ""
	})
}

var (
	quotedOrCommented = regexp.MustCompile(`^".*"$|^'.*'$|\s#`)
	driveWithoutRoot  = regexp.MustCompile(`^[A-Za-z]:[^\\/]`)
)

// valueNote warns of a value that was applied as Java reads it, which is seldom what its writer meant.
func valueNote(e entry) string {
	switch {
	case slices.Contains([]string{"client.id", "client.rack", "transactional.id"}, e.name) && quotedOrCommented.MatchString(e.value):
		return "quotes, and a # with what follows it, count as part of the value: remove them, unless that is meant"
	case strings.HasSuffix(e.name, ".location") && driveWithoutRoot.MatchString(e.value):
		return `the path seems to have lost its backslashes, which start escapes: write / or \\ for each`
	}
	return ""
}

func (r reviewer) unreadNote(e entry) string {
	if e.role == otherProfile {
		return "not applied, as the profile is not active: QUARKUS_PROFILE picks one"
	}
	return "not applied, as the producer is not given it from there: " + r.file.place()
}

func (r reviewer) securityNote(e entry, d demand) (string, error) {
	lacks := d.layers &^ r.has
	// Where Spring's producer has its protocol, the application's own keys are for a second client.
	if _, spring := r.file.(*springFile); spring && lacks != 0 && r.protocolGiven && !strings.HasPrefix(squeezed(e.key), "spring") {
		e.role = otherClient
	}
	switch {
	case e.role == otherClient && lacks == 0, r.skip(d.name, e.value):
		return "", nil
	case e.role == otherClient:
		return "not applied, as it is for another client, and the producer goes without " + lacks.String(), nil
	case e.role == unread && lacks != 0 && (d.firm || !r.protocolGiven && frameworkKey.MatchString(e.key)):
		return "", e.errorf("%s asks for %v, but weir cannot apply it there, and will not send without: %s", e.key, lacks, r.file.place())
	}
	return r.unreadNote(e), nil
}

// ignoredNote returns the warning for a setting that [weir.Config.Set] ignores, if its absence can be felt.
func ignoredNote(name, value string) string {
	switch name = property.Bare(name); {
	case off(value):
	case secure.ForKerberos(name):
		return "not applied: " + secure.KerberosPointer
	case secure.Unsupported(name):
		return "not applied: weir has no OpenSSL engine, leaves the checks of a token to the broker, and times its own logins"
	case name == "interceptor.classes", name == "plugin.library.paths", strings.HasPrefix(name, "rule.executors"):
		return "not applied: weir runs no plug-ins, so records are sent as they are given, with nothing added, checked or encrypted"
	case name == "socket.timeout.ms":
		return "not applied: request.timeout.ms bounds the wait for a broker"
	case name == "queue.buffering.max.messages":
		return "not applied: buffer.memory bounds the buffer, in bytes"
	case name == "queuing.strategy" && !strings.EqualFold(value, "fifo"):
		return "not applied: records are sent in the order in which they came"
	case name == "topic.blacklist":
		return "not applied: weir sends to any topic that it is given"
	case name == "delivery.report.only.error":
		return "not applied: a callback runs for every record"
	case name == "max.retries", strings.HasPrefix(name, "proxy."):
		return "not applied: it is for the client of a schema registry, not for the producer"
	}
	return ""
}

func off(value string) bool { return value == "" || strings.EqualFold(value, "false") }

// valueOf returns the value of an entry, with its placeholders filled as far as they can be.
func valueOf(file interface{ fill(*entry) error }, e entry) string {
	e.springValue = false
	_ = file.fill(&e) // a key that is not applied may stay unfilled
	return e.value
}
