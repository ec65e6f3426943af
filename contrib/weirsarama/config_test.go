package weirsarama

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weir/weir"
)

type (
	change = func(*sarama.Config)
	check  = func(weir.Config) bool
)

// translated has, for each field that becomes a setting of weir's, a change and what must come of it.
var translated = map[string]struct {
	change change
	holds  check
}{
	"ClientID":            {func(c *sarama.Config) { c.ClientID = "shop" }, func(w weir.Config) bool { return w.ClientID == "shop" }},
	"Net.MaxOpenRequests": {func(c *sarama.Config) { c.Net.MaxOpenRequests, c.Producer.Retry.Max = 3, 0 }, func(w weir.Config) bool { return w.MaxInFlight == 3 }},
	"Net.DialTimeout":     {func(c *sarama.Config) { c.Net.DialTimeout = time.Second }, func(w weir.Config) bool { return w.ConnectTimeout == 31*time.Second }},
	"Net.ReadTimeout":     {func(c *sarama.Config) { c.Net.ReadTimeout = time.Minute }, func(w weir.Config) bool { return w.RequestTimeout == time.Minute }},
	"Net.WriteTimeout":    {func(c *sarama.Config) { c.Net.WriteTimeout = time.Second }, func(w weir.Config) bool { return w.RequestTimeout == time.Second }},
	"Net.TLS.Enable":      {func(c *sarama.Config) { c.Net.TLS.Enable = true }, func(w weir.Config) bool { return w.TLS != nil }},
	"Net.TLS.Config": {
		func(c *sarama.Config) {
			c.Net.TLS.Enable, c.Net.TLS.Config = true, &tls.Config{ServerName: "kafka.invalid"}
		},
		func(w weir.Config) bool { return w.TLS != nil && w.TLS.ServerName == "kafka.invalid" },
	},
	"Net.SASL.Enable":       {login(""), opens("PLAIN", "\x00alice\x00secret")},
	"Net.SASL.User":         {login(""), opens("PLAIN", "alice")},
	"Net.SASL.Password":     {login(""), opens("PLAIN", "secret")},
	"Net.SASL.AuthIdentity": {login(""), opens("PLAIN", "bob\x00")},
	"Net.SASL.Mechanism":    {login(sarama.SASLTypeSCRAMSHA512), opens("SCRAM-SHA-512", "")},
	"Net.SASL.SCRAMAuthzID": {login(sarama.SASLTypeSCRAMSHA256), opens("SCRAM-SHA-256", "carol")},

	"Net.SASL.SCRAMClientGeneratorFunc": {login(sarama.SASLTypeSCRAMSHA256), opens("SCRAM-SHA-256", "alice secret")},
	"Net.SASL.TokenProvider":            {login(sarama.SASLTypeOAuth), opens("OAUTHBEARER", "Bearer abc\x01pool=7")},

	"Metadata.RefreshFrequency":       {func(c *sarama.Config) { c.Metadata.RefreshFrequency = 0 }, func(w weir.Config) bool { return w.MetadataMaxAge == forever }},
	"Metadata.AllowAutoTopicCreation": {func(c *sarama.Config) { c.Metadata.AllowAutoTopicCreation = false }, func(w weir.Config) bool { return !w.AutoCreateTopics }},

	"Producer.MaxMessageBytes": {
		func(c *sarama.Config) { c.Producer.MaxMessageBytes = 50 << 20 },
		func(w weir.Config) bool {
			return w.BatchSize == 50<<20 && w.MaxRequestSize > w.BatchSize && w.BufferMemory > 100<<20
		},
	},
	"Producer.Retry.MaxBufferBytes": {
		func(c *sarama.Config) { c.Producer.MaxMessageBytes, c.Producer.Retry.MaxBufferBytes = 20<<20, 40<<20 },
		func(w weir.Config) bool { return w.BufferMemory == 40<<20 },
	},
	"Producer.RequiredAcks": {func(c *sarama.Config) { c.Producer.RequiredAcks = sarama.NoResponse }, func(w weir.Config) bool { return w.Acks == weir.AcksNone }},
	"Producer.Timeout": {
		func(c *sarama.Config) { c.Producer.RequiredAcks, c.Producer.Timeout = sarama.WaitForAll, time.Second },
		func(w weir.Config) bool { return w.RequestTimeout == time.Second && w.Acks == weir.AcksAll },
	},
	"Producer.Compression": {func(c *sarama.Config) { c.Producer.Compression = sarama.CompressionLZ4 }, func(w weir.Config) bool { return w.Compression == weir.CodecLZ4 }},
	"Producer.CompressionLevel": {
		func(c *sarama.Config) {
			c.Producer.Compression, c.Producer.CompressionLevel = sarama.CompressionZSTD, 7
		},
		func(w weir.Config) bool { return w.Compression == weir.CodecZstd && w.CompressionLevel == 7 },
	},
	"Producer.Idempotent":     {transactional, func(w weir.Config) bool { return w.Idempotence == weir.IdempotenceOn }},
	"Producer.Transaction.ID": {transactional, func(w weir.Config) bool { return w.TransactionalID == "payments" }},

	"Producer.Transaction.Timeout": {func(c *sarama.Config) { c.Producer.Transaction.Timeout = time.Hour }, func(w weir.Config) bool { return w.TransactionTimeout == time.Hour }},
	"Producer.Flush.Frequency":     {func(c *sarama.Config) { c.Producer.Flush.Frequency = time.Hour }, func(w weir.Config) bool { return w.Linger == time.Hour }},
	"Producer.Retry.Max":           {func(c *sarama.Config) { c.Producer.Retry.Max = 1<<31 - 1 }, func(w weir.Config) bool { return w.Retries == 1<<31-1 }},
	"Producer.Retry.Backoff":       {func(c *sarama.Config) { c.Producer.Retry.Backoff = time.Minute }, func(w weir.Config) bool { return w.RetryBackoff == time.Minute }},
}

// refused has, for each field that cannot always be honoured, a change that is refused.
var refused = map[string]change{
	"Version":            func(c *sarama.Config) { c.Version = sarama.V0_10_2_0 },
	"ApiVersionsRequest": func(c *sarama.Config) { c.ApiVersionsRequest = false },
	"Net.Proxy.Enable":   func(c *sarama.Config) { c.Net.Proxy.Enable = true },
	"Net.SASL.Handshake": func(c *sarama.Config) { login("")(c); c.Net.SASL.Handshake = false },
	"Net.SASL.Version": func(c *sarama.Config) {
		login("")(c)
		c.Net.SASL.Version, c.ApiVersionsRequest = sarama.SASLHandshakeV0, false
	},
	"Net.SASL.GSSAPI": login(sarama.SASLTypeGSSAPI),

	"Net.ResolveCanonicalBootstrapServers": func(c *sarama.Config) { c.Net.ResolveCanonicalBootstrapServers = true },

	"Producer.RequiredAcks": func(c *sarama.Config) { c.Producer.RequiredAcks = 2 },
	"Producer.CompressionLevel": func(c *sarama.Config) {
		c.Producer.Compression, c.Producer.CompressionLevel = sarama.CompressionGZIP, 0
	},
	"Producer.Flush.MaxMessages":     func(c *sarama.Config) { c.Producer.Flush.MaxMessages = 10 },
	"Producer.Retry.MaxBufferLength": func(c *sarama.Config) { c.Producer.Retry.MaxBufferLength = 10 },
	"Producer.Retry.BackoffFunc":     func(c *sarama.Config) { c.Producer.Retry.BackoffFunc = sarama.NewExponentialBackoff(1, 2) },
	"Producer.Transaction.Retry.BackoffFunc": func(c *sarama.Config) {
		transactional(c)
		c.Producer.Transaction.Retry.BackoffFunc = sarama.NewExponentialBackoff(1, 2)
	},
}

var (
	// These go to the net.Dialer.
	dialed = []string{"Net.KeepAlive", "Net.LocalAddr"}
	// The adapter reads these as it runs, and the tests of its behaviour set them.
	readByTheAdapter = []string{
		"ChannelBufferSize", "MetricRegistry", "Net.Proxy.Dialer",
		"Producer.Partitioner", "Producer.Interceptors", "Producer.Return.Successes", "Producer.Return.Errors",
		"Producer.Flush.Bytes", "Producer.Flush.Messages", "Producer.Transaction.Retry.Max", "Producer.Transaction.Retry.Backoff",
	}
	// sarama's own client honours these, since it looks the topics up.
	readByTheClient = []string{
		"Metadata.Retry.Max", "Metadata.Retry.Backoff", "Metadata.Retry.BackoffFunc", "Metadata.Full", "Metadata.Timeout", "Metadata.SingleFlight",
	}
	notOfProducers = []string{"Admin", "Consumer", "RackID"}
)

// TestNoFieldIsForgotten fails when a release of sarama adds an option.
func TestNoFieldIsForgotten(t *testing.T) {
	known := slices.Concat(slices.Collect(maps.Keys(translated)), slices.Collect(maps.Keys(refused)), dialed, readByTheAdapter, readByTheClient, notOfProducers)
	unseen := slices.Clone(known)
	var walk func(prefix string, of reflect.Type)
	walk = func(prefix string, of reflect.Type) {
		for field := range of.Fields() {
			switch name := prefix + field.Name; {
			case slices.Contains(known, name):
				unseen = slices.DeleteFunc(unseen, func(s string) bool { return s == name })
			case field.Type.Kind() == reflect.Struct:
				walk(name+".", field.Type)
			default:
				t.Errorf("%s is neither honoured nor refused", name)
			}
		}
	}
	if walk("", reflect.TypeFor[sarama.Config]()); len(unseen) > 0 {
		t.Errorf("sarama.Config has no %v", unseen)
	}
}

func translateWith(change change, tune Tuned) (weir.Config, error) {
	conf := sarama.NewConfig()
	change(conf)
	cfg, err := translate([]string{"127.0.0.1:1"}, conf, tune)
	if err == nil {
		_, _, err = cfg.Parts()
	}
	return cfg, err
}

func TestFieldsBecomeSettings(t *testing.T) {
	defaults, err := translateWith(func(*sarama.Config) {}, nil)
	if err != nil || defaults.Acks != weir.AcksLeader || defaults.MaxInFlight != 1 || defaults.DeliveryTimeout != noTimeout {
		t.Fatal(defaults, err)
	}
	for name, field := range translated {
		if cfg, err := translateWith(field.change, nil); err != nil || !field.holds(cfg) || field.holds(defaults) {
			t.Errorf("%s: %v, %v", name, err, cfg)
		}
	}
}

func TestRefusalsNameTheField(t *testing.T) {
	for name, change := range refused {
		_, err := translateWith(change, nil)
		if !errors.As(err, new(sarama.ConfigurationError)) || !strings.Contains(err.Error(), " "+name+" (") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := translateWith(login(sarama.SASLTypeGSSAPI), func(w *weir.Config) { w.SASL = plain.Auth{}.AsMechanism() }); err != nil {
		t.Errorf("with a mechanism for weir: %v", err)
	}
}

func TestLocalAddrIsDialledFrom(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	cfg, _ := translateWith(func(c *sarama.Config) { c.Net.LocalAddr = listener.Addr() }, nil)
	if _, err := cfg.Dial(t.Context(), "tcp", listener.Addr().String()); err == nil || !strings.Contains(err.Error(), "bind") {
		t.Errorf("dialling from an address that is in use: %v", err)
	}
}

func transactional(c *sarama.Config) {
	c.Producer.Transaction.ID, c.Producer.Idempotent, c.Producer.RequiredAcks, c.Net.MaxOpenRequests = "payments", true, sarama.WaitForAll, 1
}

func login(mechanism sarama.SASLMechanism) change {
	return func(c *sarama.Config) {
		s := &c.Net.SASL
		s.Enable, s.Mechanism, s.User, s.Password, s.AuthIdentity, s.SCRAMAuthzID = true, mechanism, "alice", "secret", "bob", "carol"
		s.SCRAMClientGeneratorFunc, s.TokenProvider = func() sarama.SCRAMClient { return new(echo) }, new(echo)
		s.GSSAPI = sarama.GSSAPIConfig{
			AuthType: sarama.KRB5_USER_AUTH, ServiceName: "kafka", KerberosConfigPath: "krb5.conf", Username: "alice", Password: "secret", Realm: "TEST",
		}
	}
}

// opens checks a mechanism's name, and a part of its first message.
func opens(name, part string) check {
	return func(w weir.Config) bool {
		if w.SASL == nil || w.SASL.Name() != name {
			return false
		}
		_, first, err := w.SASL.Authenticate(context.Background(), "")
		return err == nil && strings.Contains(string(first), part)
	}
}

// An echo is a SCRAM client that sends what it was given, and a provider of one token.
type echo struct{ given []string }

func (e *echo) Begin(user, password, authzID string) error {
	e.given = []string{user, password, authzID}
	return nil
}
func (e *echo) Step(string) (string, error) { return strings.Join(e.given, " "), nil }
func (*echo) Done() bool                    { return false }
func (*echo) Token() (*sarama.AccessToken, error) {
	return &sarama.AccessToken{Token: "abc", Extensions: map[string]string{"pool": "7"}}, nil
}

func TestTheDialerHasTheSettingsOfNet(t *testing.T) {
	conf := sarama.NewConfig()
	conf.Net.KeepAlive, conf.Net.LocalAddr = time.Hour, new(net.TCPAddr)
	if d := netDialer(conf); d.KeepAlive != time.Hour || d.LocalAddr != conf.Net.LocalAddr || d.Timeout != conf.Net.DialTimeout {
		t.Errorf("%+v", d)
	}
}
