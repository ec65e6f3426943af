package weirsarama

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"net"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/weir/weir"
)

// forever stands for a wait that sarama does not bound. Sums of a few do not overflow.
const forever = time.Duration(math.MaxInt64 / 8)

// noTimeout is the delivery timeout, unless [Tuned] sets one. sarama has none.
const noTimeout = time.Duration(math.MaxInt64)

// translate returns the settings of the weir producer that stands for conf.
func translate(addrs []string, conf *sarama.Config, tune Tuned) (weir.Config, error) {
	cfg, producing := weir.DefaultConfig(addrs...), &conf.Producer
	if err := conf.Validate(); err != nil {
		return cfg, err
	}
	if len(addrs) == 0 {
		return cfg, sarama.ConfigurationError("You must provide at least one broker address")
	}
	cfg.ClientID, cfg.Logger = conf.ClientID, slog.New(slog.NewTextHandler(saramaLog{}, nil))
	cfg.Dial, cfg.SASL = dialer(conf), mechanism(conf)
	if conf.Net.TLS.Enable {
		cfg.TLS = cmp.Or(conf.Net.TLS.Config, new(tls.Config))
	}
	cfg.AutoCreateTopics, cfg.MetadataMaxAge = conf.Metadata.AllowAutoTopicCreation, cmp.Or(conf.Metadata.RefreshFrequency, forever)
	cfg.TransactionalID, cfg.TransactionTimeout = producing.Transaction.ID, producing.Transaction.Timeout
	cfg.Compression, cfg.CompressionLevel = weir.Codec(producing.Compression), compressionLevel(conf) // both use the protocol's numbers
	cfg.Acks, cfg.Idempotence = weir.Acks(producing.RequiredAcks), weir.IdempotenceOff
	cfg.MaxInFlight, cfg.MaxConnections = conf.Net.MaxOpenRequests, 1
	if producing.Idempotent {
		cfg.Idempotence = weir.IdempotenceOn
	} else if producing.Retry.Max > 0 && producing.RequiredAcks != sarama.NoResponse {
		cfg.MaxInFlight = 1 // sarama has one batch of a partition in flight, so that no retry reorders it
	}
	setSizes(&cfg, conf)
	setTimes(&cfg, conf)
	if tune != nil {
		tune(&cfg)
	}
	return cfg, refuseUnhonoured(conf, &cfg)
}

func setSizes(cfg *weir.Config, conf *sarama.Config) {
	const batchHeader = 61
	cfg.BatchSize = min(conf.Producer.MaxMessageBytes, int(sarama.MaxRequestSize))
	// The buffer holds four requests, so that it takes messages while one is in flight.
	cfg.MaxRequestSize = min(max(cfg.BatchSize+batchHeader, cfg.BufferMemory/4), int(sarama.MaxRequestSize))
	cfg.BufferMemory = int(min(max(int64(cfg.BufferMemory), 4*int64(cfg.MaxRequestSize)), math.MaxInt))
	if limit := conf.Producer.Retry.MaxBufferBytes; limit > 0 {
		const least = 32 << 20 // sarama raises the limit to this
		cfg.BufferMemory = int(min(int64(cfg.BufferMemory), max(limit, least)))
	}
}

func setTimes(cfg *weir.Config, conf *sarama.Config) {
	retry := conf.Producer.Retry
	cfg.Linger, cfg.MaxBlock = conf.Producer.Flush.Frequency, forever
	cfg.Retries, cfg.RetryBackoff, cfg.RetryBackoffMax = retry.Max, retry.Backoff, retry.Backoff
	// sarama dials for each retry, so a broker that is back must be found as soon.
	cfg.ReconnectBackoffMax = min(cfg.ReconnectBackoffMax, max(retry.Backoff, cfg.ReconnectBackoff))
	cfg.ConnectTimeout = min(conf.Net.DialTimeout, forever) + min(conf.Net.ReadTimeout, forever)

	// weir has one timeout for writing a request, for the broker's wait for its replicas,
	// and for the response. The default of WriteTimeout must not cut a longer ReadTimeout.
	const defaultWriteTimeout = 30 * time.Second
	cfg.RequestTimeout = conf.Net.ReadTimeout
	if conf.Net.WriteTimeout != defaultWriteTimeout {
		cfg.RequestTimeout = min(cfg.RequestTimeout, conf.Net.WriteTimeout)
	}
	if conf.Producer.RequiredAcks == sarama.WaitForAll {
		cfg.RequestTimeout = min(cfg.RequestTimeout, conf.Producer.Timeout)
	}

	cfg.DeliveryTimeout = noTimeout
	// This wait matters for a topic that has been deleted, or is too new for some broker.
	cfg.UnknownTopicWait = lookupTime(conf)
}

// lookupTime returns how long sarama's lookups take over all of a message's attempts, if each fails at once.
func lookupTime(conf *sarama.Config) time.Duration {
	retry := conf.Metadata.Retry
	if retry.BackoffFunc != nil && retry.Max > 0 {
		retry.Backoff = retry.BackoffFunc(retry.Max-1, retry.Max) // the last, which is taken to be the longest
	}
	return max(time.Second, attempts(conf.Producer.Retry.Max, attempts(retry.Max-1, retry.Backoff)))
}

// attempts returns how long a first attempt and its retries take.
func attempts(retries int, each time.Duration) time.Duration {
	return time.Duration(min((float64(retries)+1)*float64(each), float64(forever)))
}

// compressionLevel returns 0 for the codec's default. sarama has levels for two codecs only.
func compressionLevel(conf *sarama.Config) int {
	codec, level := conf.Producer.Compression, conf.Producer.CompressionLevel
	const gzipDefault = -1
	if level != sarama.CompressionLevelDefault && (codec == sarama.CompressionZSTD || codec == sarama.CompressionGZIP && level != gzipDefault) {
		return level
	}
	return 0
}

// refuseUnhonoured names every option of conf that a producer with cfg would not honour.
func refuseUnhonoured(conf *sarama.Config, cfg *weir.Config) error {
	login, producing := &conf.Net.SASL, &conf.Producer
	var refusals []string
	for _, option := range []struct {
		isSet     bool
		name, why string
	}{
		{!conf.Version.IsAtLeast(sarama.V0_11_0_0), "Version", "weir needs 0.11 or later"},
		{!conf.ApiVersionsRequest, "ApiVersionsRequest", "weir always asks a broker for its versions"},
		{conf.Net.ResolveCanonicalBootstrapServers, "Net.ResolveCanonicalBootstrapServers", "list the brokers' own names"},
		{conf.Net.Proxy.Enable && conf.Net.Proxy.Dialer == nil, "Net.Proxy.Enable", "Net.Proxy.Dialer is nil"},
		{login.Enable && !login.Handshake, "Net.SASL.Handshake", "weir always sends the handshake"},
		{login.Enable && login.Version == sarama.SASLHandshakeV0 && login.Mechanism != sarama.SASLTypeOAuth, "Net.SASL.Version", "use SASLHandshakeV1"},
		{login.Enable && login.Mechanism == sarama.SASLTypeGSSAPI && !logsIn(cfg), "Net.SASL.GSSAPI", "import contrib/weirkerberos, and give weir its settings with Tuned"},
		{producing.RequiredAcks > sarama.WaitForLocal, "Producer.RequiredAcks", "use NoResponse, WaitForLocal or WaitForAll"},
		{producing.Compression == sarama.CompressionGZIP && (producing.CompressionLevel == 0 || compressionLevel(conf) < 0), "Producer.CompressionLevel", "weir's gzip has the levels 1 to 9"},
		{producing.Flush.MaxMessages > 0, "Producer.Flush.MaxMessages", "weir bounds a request in bytes; set its MaxRequestSize with Tuned"},
		{producing.Retry.MaxBufferLength > 0, "Producer.Retry.MaxBufferLength", "weir bounds its buffer in bytes; use Producer.Retry.MaxBufferBytes"},
		{producing.Retry.BackoffFunc != nil, "Producer.Retry.BackoffFunc", "for a backoff that doubles, set weir's RetryBackoffMax with Tuned"},
		{cfg.TransactionalID != "" && producing.Transaction.Retry.BackoffFunc != nil, "Producer.Transaction.Retry.BackoffFunc", "use Producer.Transaction.Retry.Backoff"},
		{cfg.TransactionalID != producing.Transaction.ID, "Producer.Transaction.ID", "Tuned has changed it"},
	} {
		if option.isSet {
			refusals = append(refusals, fmt.Sprintf("%s (%s)", option.name, option.why))
		}
	}
	if len(refusals) > 0 {
		return sarama.ConfigurationError("weirsarama cannot honour " + strings.Join(refusals, ", or "))
	}
	return nil
}

// logsIn is also true for settings that are not valid, whose own error says more.
func logsIn(cfg *weir.Config) bool {
	_, sending, err := cfg.Parts()
	return err != nil || sending.SASL != nil
}

func checkForSync(conf *sarama.Config) error {
	switch {
	case !conf.Producer.Return.Errors:
		return sarama.ConfigurationError("Producer.Return.Errors must be true to be used in a SyncProducer")
	case !conf.Producer.Return.Successes:
		return sarama.ConfigurationError("Producer.Return.Successes must be true to be used in a SyncProducer")
	}
	return nil
}

func netDialer(conf *sarama.Config) *net.Dialer {
	return &net.Dialer{Timeout: conf.Net.DialTimeout, KeepAlive: conf.Net.KeepAlive, LocalAddr: conf.Net.LocalAddr}
}

func dialer(conf *sarama.Config) func(ctx context.Context, network, address string) (net.Conn, error) {
	if !conf.Net.Proxy.Enable {
		return netDialer(conf).DialContext
	}
	proxy := conf.Net.Proxy.Dialer
	if withContext, ok := proxy.(interface {
		DialContext(ctx context.Context, network, address string) (net.Conn, error)
	}); ok {
		return withContext.DialContext
	}
	// weir abandons a dial that outlasts its context.
	return func(_ context.Context, network, address string) (net.Conn, error) {
		return proxy.Dial(network, address)
	}
}

// saramaLog writes to whatever sarama.Logger is at the time.
type saramaLog struct{}

func (saramaLog) Write(line []byte) (int, error) {
	sarama.Logger.Printf("weir: %s", line)
	return len(line), nil
}
