package configfile_test

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir"
	"github.com/weir/weir/configfile"
	"github.com/weir/weir/sender"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// load takes a text that starts with --- for YAML.
func load(text string) (weir.Config, configfile.Report, error) {
	cfg, name := weir.DefaultConfig("broker.invalid"), "client.properties"
	if strings.HasPrefix(text, "---") {
		name = "application.yml"
	}
	report, err := configfile.Read(&cfg, name, strings.NewReader(text))
	return cfg, report, err
}

// resolve gives what a producer would connect with.
func resolve(lines ...string) (sender.Config, error) {
	cfg, _, err := load(strings.Join(lines, "\n"))
	if err != nil {
		return sender.Config{}, err
	}
	_, sending, err := cfg.Parts()
	return sending, err
}

// firstMessage is what a login starts with, with | between its parts.
func firstMessage(t *testing.T, lines ...string) string {
	t.Helper()
	sending, err := resolve(lines...)
	if err != nil {
		t.Fatal(err)
	}
	_, message, err := sending.SASL.Authenticate(t.Context(), "b-1.kafka.eu-west-1.amazonaws.com:9098") // which is signed, not dialled
	if err != nil {
		t.Fatal(err)
	}
	return sending.SASL.Name() + " " + strings.NewReplacer("\x00", "|", "\x01", "|").Replace(string(message))
}

func wantError(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(strings.ToLower(err.Error()), "s3cr") {
		t.Errorf("want an error that says %q and holds no secret, got: %v", says, err)
	}
}

func TestEachKindOfFile(t *testing.T) {
	t.Setenv("WEIR_TEST_BROKERS", "env.invalid:1")
	t.Setenv("WEIR_TEST_ID", "${not.filled.again}")
	for _, c := range []struct{ text, want, ignored string }{
		{text: "", want: "linger.ms=5"},
		{"# a comment \\\nlinger.ms : 1\n! another\nacks 1\nbootstrap.servers=a:1,\\\n  b:2\nclient.id=caf\\u00e9\\=\nkey.serializer={{ X }}",
			"linger.ms=1 acks=1 bootstrap.servers=a:1,b:2 client.id=café=", "key.serializer"},
		{text: "linger.ms=soon\nlinger.ms=2", want: "linger.ms=2"},
		{text: "acks=all\nrequest.required.acks=-1\nlinger.ms=2\nqueue.buffering.max.ms=2.0", want: "acks=all linger.ms=2"},
		{"producer.linger.ms=3\nlinger.ms=4\nconsumer.client.id=c\nkafka.acks=1", "linger.ms=3 acks=1 client.id=weir", "consumer.client.id"},
		{text: "bootstrap.servers=${env:WEIR_TEST_BROKERS}", want: "bootstrap.servers=env.invalid:1"},
		{"topic.message.timeout.ms=900\nqueue.buffering.max.kbytes=2048\ntopic.partitioner=fnv1a\nclient.id=a\\b\nbatch.num.messages=1",
			`delivery.timeout.ms=900 buffer.memory=2097152 partitioner=fnv1a client.id=a\b`, "batch.num.messages"},
		{`app.linger=7
			spring.kafka.bootstrap-servers[0]=${WEIR_TEST_UNSET:a:1}
			spring.kafka.bootstrap-servers[1]=${weir.test.brokers:b}
			spring.kafka.producer.properties[linger.ms]=${WEIR_TEST_UNSET:${app.linger}}
			spring.kafka.properties.linger.ms=8
			spring.kafka.producer.batchSize=2kb
			spring.kafka.producer.client_id=${WEIR_TEST_ID}
			spring.kafka.client-id=common
			spring.kafka.consumer.ssl.bundle=${WEIR_TEST_UNSET}`,
			"bootstrap.servers=a:1,env.invalid:1 linger.ms=7 batch.size=2048 client.id=${not.filled.again}", "app.linger spring.kafka.consumer.ssl.bundle"},
		{"---\nroutes: [{id: 1}]\nspring:\n  kafka:\n    bootstrap-servers:\n      - a:1\n      - b:2\n    security.protocol: SSL\n" +
			"    producer:\n      buffer-memory: 8MB\n      properties:\n        \"[linger.ms]\": 9\n        request:\n          timeout.ms: 800\n---\n",
			"bootstrap.servers=a:1,b:2 security.protocol=SSL buffer.memory=8388608 linger.ms=9 request.timeout.ms=800", "routes"},
		{text: "spring.cloud.stream.kafka.binder.brokers=a\nspring.cloud.stream.kafka.binder.configuration.security.protocol=SSL",
			want: "bootstrap.servers=a:9092 security.protocol=SSL"},
	} {
		cfg, report, err := load(c.text)
		if ignored := strings.Join(report.Ignored, " "); err != nil || ignored != c.ignored {
			t.Errorf("%q: error %v; ignored %q, want %q", c.text, err, ignored, c.ignored)
		}
		for setting := range strings.FieldsSeq(c.want) {
			if name, value, _ := strings.Cut(setting, "="); cfg.Settings()[name] != value {
				t.Errorf("%q: %s is %q, want %q", c.text, name, cfg.Settings()[name], value)
			}
		}
	}
}

func TestAFileGivesTheSameHoweverItWasSaved(t *testing.T) {
	const text = "security.protocol=SASL_SSL\n# für alle\nsasl.jaas.config=PlainLoginModule required \\\n username=\"zoë\" \\\n password=\"a b#é\";\n"
	in := func(e encoding.Encoding) string {
		return must(e.NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n")))
	}
	for name, saved := range map[string]string{
		"as it is":         text,
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"no last line end": strings.TrimSpace(text),
		"padded":           strings.ReplaceAll(text, "\n", " \t\n\t\u00a0"),
		"spaced":           strings.ReplaceAll(text, "=", " = "),
		"no-break spaces":  strings.ReplaceAll(text, " required ", "\u00a0required\u00a0"),
		"UTF-8, marked":    in(unicode.UTF8BOM),
		"UTF-16LE":         in(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":         in(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"Latin-1":          in(charmap.ISO8859_1),
	} {
		if got, want := firstMessage(t, saved), "PLAIN |zoë|a b#é"; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestABadFileIsRefusedByLineAndChangesNothing(t *testing.T) {
	const spring = "spring.kafka."
	for text, says := range map[string]string{
		"acks=1\n\n# c\nclient.id=a\\\nb\nlingr.ms=5":       `client.properties: line 6: unknown setting "lingr.ms"; did you mean linger.ms?`,
		"acks=1\nlinger.ms=5 # short":                       `line 2: linger.ms is "5 # short"`,
		"linger.ms=1\nqueue.buffering.max.ms=2":             "line 2: queue.buffering.max.ms disagrees with linger.ms on line 1",
		"sasl.mechanism=PLAIN\nsasl.mechanisms=OAUTHBEARER": "disagrees",
		"bootstrap.servers={{ BROKERS }}":                   `line 1: bootstrap.servers has the placeholder "{{ BROKERS }}", which was left unfilled`,
		"bootstrap.servers=<host>:9092":                     "left unfilled",
		"sasl.password=${S3CR}":                             "left unfilled",
		"sasl.password=${env:WEIR_TEST_UNSET}":              "the environment has no WEIR_TEST_UNSET",
		"sasl.password=${file:/run/secrets:key}":            "left unfilled",
		"acks=1\nS3cr+3t==":                                 "line 2: this is no setting",
		"acks=1\ns3cr-3t":                                   "line 2: this is no setting",
		"=s3cr":                                             "line 1: the value has no name",
		`client.id=s3cr\user`:                               `line 1: \u needs four`,
		`client.id=\ud83d\ude00`:                            "beyond U+FFFF",
		"a\x00c\x00k\x00s\x00":                              "not text",
		strings.Repeat("#\n", 1<<20):                        "too large",
		"ssl.crl.location=crl.pem":                          "line 1: cannot honour",

		"sasl.jaas.config=PlainLoginModule required password='<password>';":                      "left unfilled",
		"sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true;": "contrib/weirkerberos",
		`sasl.jaas.config=IAMLoginModule required awsRoleArn="arn";`:                             "cannot honour the option awsRoleArn",

		spring + "client-id=${WEIR_TEST_UNSET}":                                       `neither the environment nor the file has "WEIR_TEST_UNSET"`,
		spring + "client-id=${env:WEIR_TEST_UNSET}":                                   "left unfilled",
		spring + "client-id=${a}\na=${a}":                                             "without end",
		spring + "properties.lingr.ms=1":                                              "did you mean linger.ms?",
		spring + "ssl.bundle=kafka":                                                   "cannot honour",
		spring + "jaas.enabled=true":                                                  "cannot honour",
		spring + "client-id=a\nsecurity.protocol=SSL":                                 "line 2: cannot honour",
		spring + "ssl.trust-store-location=classpath:a.jks":                           "class path",
		"---\nspring.kafka.client-id: {{ id }}":                                       "line 2: spring.kafka.client-id must be text",
		"---\na: &a {x: 1}\nspring.kafka.properties: *a":                              "line 3: spring.kafka.properties is an alias",
		"---\na: &a {x: 1}\nspring.kafka: {client-id: c, <<: *a}":                     "is an alias",
		"---\na: b\n\tc: s3cr":                                                        "line 3: this line is indented with a tab",
		"---\nspring.kafka.client-id: a\n---\nspring.config.activate.on-profile: dev": "line 4: weir does not choose among profiles",
	} {
		cfg, _, err := load(text)
		wantError(t, err, says)
		if !reflect.DeepEqual(cfg, weir.DefaultConfig("broker.invalid")) {
			t.Errorf("%.50q changed the settings", text)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("a\\\n b:c\nsasl.jaas.config=PlainLoginModule required username='\\'';")
	f.Add("spring.kafka.properties[acks]=${a:${b:1}}")
	f.Add("---\nspring.kafka: {a: &x [1], b: *x}")
	f.Add(bindings + "a.producer.batchTimeout=1\n" + stream + "binders.k.environment." + binder + "brokers=${b:c}")
	f.Add("%prod," + "dev." + outgoing + "a.acks=1\nkafka.ssl.enabled=${b}")
	f.Add(worker + "security.protocol=SSL\nproducer.acks=1")
	f.Fuzz(func(t *testing.T, text string) {
		if cfg, _, err := load(text); err != nil && !reflect.DeepEqual(cfg, weir.DefaultConfig("broker.invalid")) {
			t.Errorf("%v, but the settings have changed: %v %q", err, cfg, cfg.Warnings())
		}
	})
}
