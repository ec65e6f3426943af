package weir_test

import (
	"context"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/weir/weir"
	"github.com/weir/weir/partition"
)

const secret = "hunter2"

// configured takes settings as NAME=VALUE.
func configured(t *testing.T, settings ...string) weir.Config {
	t.Helper()
	cfg := defaults()
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		if err := cfg.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	return cfg
}

// ownMechanism and ownPartitioner are a user's, with a secret in plain sight.
type (
	ownMechanism   struct{ Password string }
	ownPartitioner struct{ Salt string }
)

func (ownMechanism) Name() string { return "OWN" }
func (ownMechanism) Authenticate(context.Context, string) (sasl.Session, []byte, error) {
	return nil, nil, nil
}
func (ownPartitioner) Partition(string, []byte, int) int32 { return partition.Any }

func TestAPrintedConfigHoldsNoSecret(t *testing.T) {
	byProperties := configured(t, "security.protocol=SASL_SSL",
		`sasl.jaas.config=PlainLoginModule required username="u" password="hunter2" clientSecret=hunter2;`,
		"sasl.password=hunter2", "ssl.key.pem=hunter2", "ssl.keystore.password=hunter2", "ssl.truststore.password=hunter2",
		"sasl.oauthbearer.client.secret=hunter2", "sasl.oauthbearer.config=a=hunter2", "sasl.oauthbearer.extensions=a=hunter2",
		"sasl.aws.secret.access.key=hunter2", "sasl.aws.session.token=hunter2", "basic.auth.user.info=u:hunter2")
	byFields := weir.DefaultConfig("u:hunter2@broker.invalid")
	byFields.SASL, byFields.Partitioner = ownMechanism{secret}, ownPartitioner{secret}
	byFields.TLS = &tls.Config{Certificates: []tls.Certificate{{PrivateKey: secret}}}

	type (
		exported struct{ Kafka weir.Config }
		private  struct{ kafka weir.Config } // fmt cannot call its methods
	)
	for _, value := range []any{byProperties, &byProperties, exported{byProperties}, private{byProperties}, byFields, &byFields, []weir.Config{byFields}} {
		var out strings.Builder
		for verb := range strings.FieldsSeq("%v %+v %#v %s %q %x %d") {
			fmt.Fprintf(&out, verb+"\n", value)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "config", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "config", value)
		if err := json.NewEncoder(&out).Encode(value); err != nil {
			t.Errorf("%T: %v", value, err)
		}
		if text := out.String(); strings.Contains(text, secret) || strings.Contains(text, hex.EncodeToString([]byte(secret))) {
			t.Errorf("%T shows the secret: %s", value, text)
		}
	}
	if text := fmt.Sprint(byFields); !strings.Contains(text, `sasl.mechanism="OWN" security.protocol="SASL_SSL"`) {
		t.Errorf("got %s", text)
	}
}

func TestARefusalHoldsNoSecret(t *testing.T) {
	for _, c := range [][2]string{
		{"sasl.password=hunter2", ""},
		{"sasl.password hunter2", ""},
		{"sasl.pasword", secret},
		{"linger.ms", "5sasl.password=hunter2"},
		{"compression.type", "lz4 sasl.password=hunter2"},
		{"bootstrap.servers", "a:1,sasl.password=hunter2"},
		{"sasl.jaas.config", secret},
		{"sasl.jaas.config", `PlainLoginModule required password="hunter2`},
		{"sasl.jaas.config", `PlainLoginModule required password="a"hunter2="b";`},
		{"sasl.jaas.config", `PlainLoginModule required password=“hunter2”;`},
		{"ssl.key.location", "-----BEGIN PRIVATE KEY----- hunter2"},
		{"ssl.certificate.pem", "-----BEGIN PRIVATE KEY----- hunter2"},
		{"sasl.oauthbearer.extensions", secret},
	} {
		cfg := defaults()
		if err := cfg.Set(c[0], c[1]); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func TestPropertiesAreThoseInEffect(t *testing.T) {
	for settings, want := range map[string]string{
		"metadata.broker.list=a,[::1],b:1":               "bootstrap.servers=a:9092,[::1]:9092,b:1",
		"bootstrap.servers=SSL://a:1":                    "bootstrap.servers=a:1 security.protocol=SSL",
		"queue.buffering.max.ms=0.25":                    "linger.ms=0.25",
		"message.timeout.ms=0":                           "delivery.timeout.ms=9223372036854775807",
		"transactional.id=a":                             "delivery.timeout.ms=60000",
		"acks=1":                                         "acks=1 enable.idempotence=false",
		"compression.gzip.level=4 compression.type=gzip": "compression.level=4",
		"compression.gzip.level=4 compression.type=zstd": "compression.level=0",
		"partitioner.ignore.keys=true":                   "partitioner=random",
		"partitioner.ignore.keys=true partitioner=fnv1a": "partitioner=fnv1a",
	} {
		cfg := configured(t, strings.Fields(settings)...)
		shown, again := cfg.Settings(), defaults()
		for setting := range strings.FieldsSeq(want) {
			if name, value, _ := strings.Cut(setting, "="); shown[name] != value {
				t.Errorf("%s: %s is %q, want %q", settings, name, shown[name], value)
			}
		}
		for name, value := range shown {
			if err := again.Set(name, value); err != nil {
				t.Error(err)
			}
		}
		if !maps.Equal(again.Settings(), shown) {
			t.Errorf("%s: set from its properties, it is %v, not %v", settings, again, cfg)
		}
	}
}

func TestACopyOfAConfigIsItsOwn(t *testing.T) {
	original := configured(t, "security.protocol=SASL_SSL", "sasl.username=first", "group.id=g", "debug=all", "log_level=1")
	one, other := original, original
	for cfg, name := range map[*weir.Config]string{&one: "fetch.one", &other: "fetch.other"} {
		if cfg.Set("sasl.username", name) != nil || cfg.Set(name, "") != nil {
			t.Fatal("refused")
		}
	}
	got := fmt.Sprint(original.Settings()["sasl.username"], original.Ignored(), one.Ignored()[3:], other.Ignored()[3:])
	if want := "first[group.id debug log_level] [fetch.one] [fetch.other]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
