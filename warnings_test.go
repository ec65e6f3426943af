package weir_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
)

func TestWarnings(t *testing.T) {
	const login = " sasl.mechanism=PLAIN sasl.username=u sasl.password=p"
	// Each warning is given by words that it must have.
	for settings, want := range map[string][]string{
		"":                                   nil,
		"batch.size=16384 linger.ms=100":     nil,
		"max.request.size=500000 retries=20": nil,
		"security.protocol=SASL_SSL" + login: nil,

		"acks=0":          {"never reported"},
		"acks=1":          {"set acks=all", "twice, or out of order"},
		"max.in.flight=6": {"out of order"},
		"enable.idempotence=false max.in.flight=1": {"twice:"},
		"retries=0":                      {"retries=0"},
		"retries=10":                     {"retries=10"},
		"delivery.timeout.ms=30000":      {"lower request.timeout.ms"},
		"linger.ms=70000":                {"lower linger.ms"},
		"connections.max.idle.ms=540000": {"180000"},
		"connections.max.idle.ms=-1":     {"180000"},
		"expiry.policy=legacy":           {"expiry.policy=record"},
		"batch.size=2000000":             {"acts as max.request.size"},
		"batch.size=100":                 {"bytes, not records"},
		"buffer.memory=1000000":          {"two batches"},

		"retry.backoff.ms=200000":                             {"before their first retry"},
		"retries=3 retry.backoff.ms=5000":                     nil,
		"batch.size=2000000 max.request.size=2000000":         {"max.message.bytes"},
		"partitioner=consistent partitioner.ignore.keys=true": {"does nothing"},

		"security.protocol=SASL_PLAINTEXT" + login:                        {"without TLS"},
		"security.protocol=SSL" + login:                                   {"no use for sasl.mechanism, sasl.password, sasl.username"},
		"security.protocol=PLAINTEXT bootstrap.servers=SSL://a":           {"wins over"},
		"security.protocol=SSL enable.ssl.certificate.verification=false": {"pose as a broker"},
		"security.protocol=SSL ssl.endpoint.identification.algorithm=":    {"any holder"},
		"security.protocol=SASL_SSL" + login + ` sasl.password="p"`:       {"in quotes"},
	} {
		cfg := configured(t, strings.Fields(settings)...)
		got := cfg.Warnings()
		ok := len(got) == len(want)
		for i := 0; ok && i < len(want); i++ {
			ok = strings.Contains(got[i], want[i])
		}
		if !ok {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}

func TestABareNumberForAnyDurationIsRefusedOrWarnedOf(t *testing.T) {
	for field := range reflect.TypeFor[weir.Config]().Fields() {
		if field.Type != reflect.TypeFor[time.Duration]() {
			continue
		}
		cfg := weir.DefaultConfig("broker.invalid")
		cfg.Linger, cfg.TransactionalID = 0, "id"
		reflect.ValueOf(&cfg).Elem().FieldByName(field.Name).SetInt(1000)
		if _, _, err := cfg.Parts(); err == nil && !strings.Contains(strings.Join(cfg.Warnings(), "\n"), "is 1µs: a time.Duration counts nanoseconds") {
			t.Errorf("%s = 1000 passes without a word", field.Name)
		}
	}
}
