package wording

import (
	"slices"

	"github.com/weir/weir/cmd/weir/internal/explain/clients"
)

// These say that a connection could not be made.
var (
	// DialFailed is on a line that may tell a bootstrap address from one that the cluster gave.
	DialFailed = slices.Concat(
		of(clients.Java, `Connection to node -?\d+ (?:\([^()]*\))? could not be established`, `Error connecting to node`,
			`Disconnecting from node -?\d+ due to socket connection setup timeout`, `could not be established\. (?:Broker|Node) may not be available`),
		of(clients.Librdkafka, `Failed to resolve '[^']+:\w+'`, `Connect to ipv[46]#[^#]{1,60}? failed`, `Connection setup timed out in state`, `Failed to connect to broker at`),
		local(-193, "RESOLVE", "Host resolution failure"),
		of(clients.KafkaPython, `Connect attempt to <BrokerConnection`, `Connection attempt to <BrokerConnection`, `DNS lookup failed for`,
			`Unable connect to (?:"|node with id)`, `NodeNotReadyError`),
		of(clients.KafkaJS, `Connection error: (?:connect E[A-Z]+|getaddrinfo E[A-Z_]+)`, `Failed to connect to broker, reconnecting`),
		plain(`failed to open connection to`, `unable to open connection to broker`, `unable to dial`, `A connection failed`), // kafka-go, franz-go, weir
		OnKafkaLine.only(
			`dial tcp[^"]{0,120}?: (?:connection refused|i/o timeout|no such host|no route to host|network is unreachable|connectex|operation was canceled|server misbehaving)`,
			// The words of the operating systems and of the runtimes.
			`Connection refused`, `ECONNREFUSED`, `EHOSTUNREACH`, `ENETUNREACH`, `ENOTFOUND`, `EAI_AGAIN`, `No route to host`, `Network is unreachable`, `no such host`,
			`Name or service not known`, `Temporary failure in name resolution`, `nodename nor servname provided`, `actively refused it`, `Can't resolve address`,
			`UnknownHostException`, `UnresolvedAddressException`, `Connect call failed`, `failed to dial`, `Failed to connect to (?:kafka|broker)`,
		),
	)
	TransportFailed = slices.Concat(local(-195, "TRANSPORT", "Broker transport failure"), local(-196, "FAIL", "Communication failure with broker"),
		plain(`Error: broker transport failure`, `BrokerTransportFailure`))
	BootstrapFailed = plain(`from bootstrap\.servers as DNS resolution failed`, `No resolvable bootstrap urls`, `Couldn't resolve server`, `Unknown host in bootstrap\.servers`)
	BootstrapHungUp = plain(`Bootstrap broker [^()]{1,120}? (?:\([^()]*\))? disconnected`, `Failed to connect to seed broker`)
	AllBrokersDown  = slices.Concat(local(-187, "ALL_BROKERS_DOWN", "All broker connections are down"),
		plain(`brokers are down`, `All broker connections are down`, `_ALL_BROKERS_DOWN`, `AllBrokersDown`, `No brokers available for (?:Idempotent producer|Transactions)`,
			`no available broker to send metadata request to`, `KafkaJSNoBrokerAvailableError`, `No brokers in the broker pool`))
	// MetadataFailed is of any client, as an admin client beside a producer is often the first to notice.
	MetadataFailed = slices.Concat(
		of(clients.Java, `Timed out waiting for a node assignment`, `Timed out waiting to send the call`, `Timeout expired while fetching topic metadata`,
			`fetching topic metadata for topics \[`),
		of(clients.KafkaPython, `Unable to (?:update|request) metadata from`, `Unable to get cluster metadata over all known brokers`, `KafkaUnavailableError`),
		plain(`Failed to acquire metadata`, `Could not connect to any of the seed brokers`),
	)
)

// These say that a connection ended. Healthy clients say "Node 1 disconnected" and "Closed connection", so those are not here.
var (
	ClosedAtOnce = slices.Concat(
		plain(`terminated during authentication`, `might be caused by incorrect security\.protocol`, `UnrecognizedBrokerVersion`, `Disconnected while requesting ApiVersion`,
			`Disconnected: during SSL connection handshake`, `SSL connection closed by server during handshake`,
			`received EOF during api versions discovery`),
		OnKafkaLine.only(`before secure TLS connection was established`),
	)
	// Reset does not show whether the connection had ever worked.
	Reset = slices.Concat(
		plain(`KafkaJSConnectionClosedError`, `Connection error: (?:read ECONNRESET|write EPIPE|write after end|(?:read|write) ETIMEDOUT)`,
			`the broker connection has died and the request will be retried`, `state change to \[closing\] because (?:unexpected )?EOF`,
			`while fetching metadata: (?:EOF|unexpected EOF)`, `did server kill socket`, `Kafka @ [\w.:-]+ went away`),
		OnKafkaLine.only(`Connection reset by peer`, `Broken pipe`, `ECONNRESET`, `ConnectionResetError`, `forcibly closed by the remote host`, `Connection closed by the server`),
	)
	ConnectionLost = slices.Concat(
		OnKafkaLine.only(`Receive failed: `, `Send failed: (?:Broken pipe|Connection|Disconnected)`, `Connection error: `, `Broker not connected`,
			`KafkaConnectionError`, `KafkaJSConnectionError`, `Connection at [\w.:-]+ (?:closed|broken)`, `unexpected EOF`, `: EOF`, `="EOF"`, `EOFException`,
			`socket disconnected`, `use of closed network connection`, `ClosedChannelException`, `No connection to broker at`),
		plain(`errors\.DisconnectException`, `Failed to write messages?: (?:unexpected )?EOF`, `Failed to produce messages?: (?:unexpected )?EOF`),
		local(-137, "DESTROY_BROKER", "Broker handle destroyed without termination"),
		InProducerEntry.only(`Error: EOF`),
	)
)

// These are about TLS, logins and versions.
var (
	TLSFailed = slices.Concat(plain(`SSL handshake failed`, `SslAuthenticationException`, `the broker did not agree on TLS`), local(-181, "SSL", "SSL error"),
		OnKafkaLine.only(`SSLHandshakeException`, `tls: handshake failure`, `handshake_failure`, `alert handshake failure`))
	TLSOneSided = slices.Concat(
		plain(`is TLS mis(?:configured|sing)`, `connecting to a PLAINTEXT broker listener`, `the broker (?:expects TLS|has no TLS|awaits a TLS handshake)`,
			`appear to be a tls alert record`, `broker appears to be expecting TLS`,
			`Invalid re(?:sponse size |ceive \(size =) 3(?:5[25]|69)\d{6}`, `message of length 3(?:5[25]|69)\d{6} too large`), // the start of a TLS record, read as a length
		OnKafkaLine.only(`first record does not look like a TLS handshake`, `Unrecognized SSL message, plaintext connection`, `wrong version number`, `WRONG_VERSION_NUMBER`),
	)
	TLSUntrusted = slices.Concat(
		plain(`the broker (?:has a certificate|asks for a client certificate|refused this client's certificate)`, `broker certificate could not be verified`),
		OnKafkaLine.only(`PKIX path (?:building|validation) failed`, `No subject alternative (?:DNS )?names?`, `No name matching`, `bad certificate`, `bad_certificate`,
			`certificate verify failed`, `CERTIFICATE_VERIFY_FAILED`, `tls: failed to verify certificate`, `x509: (?:certificate|cannot validate)`, `self.?signed certificate`,
			`unable to verify the first certificate`, `unable to get local issuer certificate`, `certificate has expired`, `certificate required`, `does not match certificate's altnames`),
	)
	LoginFailed = slices.Concat(
		plain(`failed authentication due to: (?:Authentication failed|[^:]{0,60}: Access denied)`, `SASL authentication (?:error|fail)`, `KafkaJSSASLAuthenticationError`, `AuthenticationFailedError`,
			`during SASL handshake`, `is SASL missing\?`, `broker might require SASL authentication`, `when evaluating SASL token received from the Kafka Broker`,
			`could not successfully authenticate to`, `unable to initialize sasl`, `Error while performing SASL`, `Failed to read SASL handshake`, `SASL handshake failed`,
			`Failed to read response (?:header |payload )?while authenticating with SASL`, `Failed to initialize SASL authentication`, `Failed to acquire SASL OAUTHBEARER token`,
			`the broker (?:(?:expects|awaits) a login|takes no login|has no SaslAuthenticate|does not offer the mechanism|(?:refused|closed the connection during) the login|gave an answer that this client's)`),
		local(-169, "AUTHENTICATION", "Authentication failure"),
		OnKafkaLine.only(`GSS initiate failed`, `GSSAPI Error`, `Invalid username or password`, `SASL (?:PLAIN|SCRAM SHA\d+|OAUTHBEARER) authentication failed`),
	)
	VersionWrong = slices.Concat(local(-165, "UNSUPPORTED_FEATURE", "Required feature not supported by broker"),
		plain(`broker is too old; the broker`, `IncompatibleBrokerVersion`, `KafkaJSServerDoesNotSupportApiKey`, `no matching versions were found between the client and the broker`,
			`due to a version mismatch with node`, `Attempting to use idempotence with a broker which does not`))
	Unreadable = slices.Concat(local(-199, "BAD_MSG", "Bad message format"), local(-155, "UNDERFLOW", "Read underflow"),
		plain(`Correlation id for response \(\d+\) does not match request`, `Correlation ids do not match`, `CorrelationIdError`, `correlation ID didn't match`,
			`SchemaException: (?:Error reading field|Buffer underflow)`, `InvalidReceiveException`, `Invalid response size`, `Protocol parse failure for`,
			`insufficient data to decode packet`, `kafka: error decoding packet`, `invalid large response size`, `invalid negative response size`),
		OnKafkaLine.only(`correlation ID mismatch`, `multiple Read calls return no data or error`))
)

// These are about requests, and what the cluster said of them in words other than the protocol's.
var (
	Unanswered = plain(`Got error produce response: (?:Kafka)?ConnectionError`, `Disconnecting from node \d+ due to request timeout`)
	TimedOut   = slices.Concat(
		plain(`Timed out (?:Metadata|ApiVersion|InitProducerId|FindCoordinator)Request`, `ms\. Closing connection`,
			`Request (?:Metadata|ApiVersions|InitProducerId|GroupCoordinator)\(key: \d+, version: \d+\) timed out`, `Timed out \d+\+\d+(?:\+\d+)? requests`),
		local(-185, "TIMED_OUT", "Timed out"),
		OnKafkaLine.only(`read tcp [^"]{0,100}?: i/o timeout`, `SocketTimeoutException`, `ETIMEDOUT`, `Connection timed out`),
		OnWriteLine.only(`i/o timeout`),
	)
	StillQueued     = plain(`Timed out 0 in-flight, \d+ retry-queued, [1-9]\d* out-queue`)
	SlowAnswers     = plain(`average rtt \d{4,}`)
	ReplicasMissing = local(-183, "ISR_INSUFF", "ISR count insufficient")
	LeaderMissing   = plain(`A partition has no leader`, `found some partitions to be leaderless`, `is not available during auto-create initialization`,
		`Producing to topic without metadata`, `not found in the cached metadata`, `KafkaJS(?:Topic)?MetadataNotLoaded`, `kafka: broker for ID is not found`)
	TopicMissing = slices.Concat(local(-188, "UNKNOWN_TOPIC", "Unknown topic"), local(-190, "UNKNOWN_PARTITION", "Unknown partition"),
		plain(`not found in cluster metadata`, `failed to find any partitions for topic`, `Could not get partition information for topic`,
			`Could not determine the number of partitions for topic`, `Failed to obtain partition information`, `topic was deleted and recreated`,
			`The number of expected partitions for topic`, `metadata update is missing a partition that we were previously using`))
	CoordinatorMissing = plain(`Local: Waiting for coordinator`, `Failed to find transaction coordinator`, `__transaction_state['"]? (?:with|failed|does not)`, `Could not find a coordinator with type TRANSACTION`,
		`Failed to find group coordinator`)
	NoProducerID = plain(`unable to initialize a producer ID`, `Failed to acquire (?:idempotence |transactional )?PID`, `unable to load producer ID`, `when issuing InitProducerID`)
	OverQuota    = plain(`is throttled for \d+ ms`, `broker is throttling us`)
	Starved      = plain(`GC overhead limit exceeded`, `OutOfMemoryError`)
	Answered     = plain(`Cluster ID: [\w-]{8}`, `ProducerId set to \d+ with epoch`)
)
