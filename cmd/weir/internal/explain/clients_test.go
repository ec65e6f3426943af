package explain

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/cmd/weir/internal/explain/clients"
)

const tooLarge = "MESSAGE_TOO_LARGE: The request included a message larger than the max message size the server will accept."

// Each text is in a client's own format, with names and numbers of our own.
var clientsErrors = []struct {
	text, client, rule string
	cause              *suspect // the first; nil if there is none
}{
	{"Timeout expired after 60000ms while awaiting TxnOffsetCommitHandler", clients.Java, "transaction-wait", leaderDown},
	{"Timeout expired after 60000ms while awaiting InitProducerId. InitTransactions timed out", clients.Java, "transaction-wait", noCoordinator},
	{strings.Repeat("on topic-partition t-1, retrying (2 attempts left). Error: REQUEST_TIMED_OUT\n", 3) + modern, clients.Java, "since-creation", slowReplicas},
	{"retrying (9 attempts left). Error: REQUEST_TIMED_OUT. Error Message: Disconnected from node 2 due to timeout", clients.Java, "request-timeout", idleConnection},
	{"java.util.concurrent.TimeoutException: Timeout after waiting for 5000 ms.", clients.Java, "result-wait", wrongAddress},
	{"java.lang.IllegalStateException: Cannot perform operation after producer has been closed", clients.Java, "after-close", nil},
	{"org.apache.kafka.common.errors.ClusterAuthorizationException: Cluster authorization failed.", clients.Java, "denied", noIdempotentACL},
	{"Caused by: org.apache.kafka.common.errors.TopicAuthorizationException: Not authorized to access topics: [t]", clients.Java, "denied", noTopicACL},
	{"org.apache.kafka.common.errors.RecordTooLargeException: The request included a message larger than the max message size the server will accept.", clients.Java, "too-large", sizeLimit},
	{"InvalidProducerEpochException: Producer attempted to produce with an old epoch.", clients.Java, "fenced", longTransaction},
	{"OutOfOrderSequenceException: The broker received an out of order sequence number.", clients.Java, "sequence", forgottenProducer},
	{"Unexpected error in InitProducerIdResponse; The transaction timeout is larger than the maximum value allowed by the broker", "", "transaction-timeout", nil},
	{"WorkerSourceTask{id=db-0} Failed to flush, timed out while waiting for producer to flush outstanding 3 messages", clients.Java, "flush-wait", backlog},
	{"WorkerSourceTask{id=db-0} Timed out waiting to flush offsets to storage; will try again", clients.Java, "flush-wait", leaderDown},
	{"TimeoutException: Task 0_1 did not make progress within 300000 ms. Adjust `task.timeout.ms` if needed.", clients.Java, "task-timeout", leaderDown},
	{"org.springframework.kafka.KafkaException: Send failed", clients.Java, "wrapper", nil},
	{"org.springframework.kafka.KafkaException: Send failed\nCaused by: " + modern, clients.Java, "since-creation", wrongAddress},

	{"Failed to initialize Producer ID: Local: Timed out", clients.Librdkafka, "transaction-wait", noCoordinator},
	{"b:9092/1: Timed out ProduceRequest in flight (after 840ms, timeout #0)\nb:9092/1: Timed out 1 in-flight, 0 retry-queued", clients.Librdkafka, "request-timeout", backlog},
	{"b:9092/1: Timed out ProduceRequest in flight (after 3004ms, timeout #0)", clients.Librdkafka, "request-timeout", idleConnection},
	{"Delivery failed: Local: Timed out in queue", clients.Librdkafka, "request-timeout", backlog},
	{"b:9092/1: 2 request(s) timed out: disconnect (average rtt 8210.551ms) (after 90001ms in state UP)", clients.Librdkafka, "request-timeout", silentBroker},
	{"Producer terminating with 3 messages (90 bytes) still in queue or transit: use flush()", clients.Librdkafka, "closed", shortWait},
	{"Message production error: MessageTimedOut (Local: Message timed out)", clients.Librdkafka, "message-timeout", wrongAddress},
	{`KafkaError{code=MSG_SIZE_TOO_LARGE,val=10,str="Unable to produce message: Broker: Message size too large"}`, clients.Librdkafka, "too-large", sizeLimit},
	{"Delivery failed: Broker: Topic authorization failed", clients.Librdkafka, "denied", noTopicACL},

	{"KafkaTimeoutError: Batch for TopicPartition(topic='t', partition=2) containing 7 record(s) expired: 31 seconds have passed since last append", clients.KafkaPython, "since-append", backlog},
	{"Expiring 2 record(s) for TopicPartition(topic='t', partition=2): 120003 ms has passed since batch creation", clients.KafkaPython, "since-creation", wrongAddress},
	{"kafka.errors.KafkaTimeoutError: KafkaTimeoutError: Failed to allocate memory within the configured max blocking time", clients.KafkaPython, "buffer-full", backlog},
	{"KafkaTimeoutError: Failed to update metadata after 60.0 secs.", clients.KafkaPython, "metadata-wait", noBootstrap},
	{"KafkaTimeoutError: Timeout after waiting for 10 secs.", clients.KafkaPython, "result-wait", wrongAddress},
	{"[Error 7] RequestTimedOutError: Request timed out after 30000 ms", clients.KafkaPython, "request-timeout", idleConnection},
	{"kafka.errors.NoBrokersAvailable: NoBrokersAvailable", clients.KafkaPython, "no-brokers", noBootstrap},
	{"The message is 2000088 bytes when serialized which is larger than the maximum request size you have configured with the max_request_size", clients.KafkaPython, "too-large", nil},
	{"aiokafka.errors.KafkaConnectionError: KafkaConnectionError: Unable to bootstrap from [('b', 9092, <AddressFamily.AF_UNSPEC: 0>)]", clients.AIOKafka, "no-brokers", noBootstrap},
	{"aiokafka.errors.KafkaTimeoutError: KafkaTimeoutError", clients.AIOKafka, "buffer-full", backlog},
	{"aiokafka.errors.RequestTimedOutError: [Error 7] RequestTimedOutError", clients.AIOKafka, "request-timeout", idleConnection},

	{"KafkaJSRequestTimeoutError: Request Produce(key: 0, version: 7) timed out", clients.KafkaJS, "request-timeout", idleConnection},
	{`{"logger":"kafkajs","message":"[Connection] Response Produce(key: 0, version: 7)","broker":"b:9092","error":"The request timed out"}`, clients.KafkaJS, "broker-timeout", slowReplicas},
	{`{"logger":"kafkajs","message":"[Connection] Connection timeout","broker":"b:9092"}`, clients.KafkaJS, "connect-timeout", noBootstrap},
	{`KafkaJSLockTimeout: Timeout while acquiring lock (40 waiting locks): "connect to broker b:9092"`, clients.KafkaJS, "lock-timeout", backlog},
	{"KafkaJSError: The producer is disconnected", clients.KafkaJS, "after-close", nil},
	{"KafkaJSProtocolError: Not authorized to access topics: [Topic authorization failed]", clients.KafkaJS, "denied", noTopicACL},

	{"kafka server: Request exceeded the user-specified time limit in the request", clients.Sarama, "broker-timeout", slowReplicas},
	{"kafka: client has run out of available brokers to talk to (Is your cluster reachable?)", clients.Sarama, "no-brokers", noBootstrap},
	{"kafka: client has run out of available brokers to talk to: EOF", clients.Sarama, "no-brokers", tlsMismatch},
	{"kafka: client has run out of available brokers to talk to: x509: certificate signed by unknown authority", clients.Sarama, "no-brokers", badCertificate},
	{"kafka: Failed to produce message to topic t: read tcp 10.0.0.2:5555->10.0.0.1:9092: i/o timeout", clients.Sarama, "request-timeout", idleConnection},
	{"kafka: Failed to produce message to topic t: circuit breaker is open", clients.Sarama, "retries", leaderDown},
	{"kafka server: Message was too large, server rejected it to avoid allocation error", clients.Sarama, "too-large", sizeLimit},
	{"kafka.(*Client).Produce: context deadline exceeded", clients.KafkaGo, "request-timeout", silentBroker},
	{"Kafka write errors (1/1), errors: [[7] Request Timed Out: the request exceeded the user-specified time limit in the request]", clients.KafkaGo, "broker-timeout", slowReplicas},
	{"[10] Message Size Too Large: the server has a configurable maximum message size", clients.KafkaGo, "too-large", sizeLimit},
	{"could not publish to Kafka: write tcp 10.0.0.2:5555->10.0.0.1:9092: i/o timeout", "", "request-timeout", idleConnection},
	{"failed to write messages: context deadline exceeded", "", "result-wait", wrongAddress},
	{"kafka: Failed to deliver 4 messages.", clients.Sarama, "wrapper", nil},

	{"Got error produce response with correlation id 5 on topic-partition t-1, retrying (2 attempts left). Error: NOT_ENOUGH_REPLICAS_AFTER_APPEND", "", "under-replicated", fewReplicas},
	{"kafka server: Messages are written to the log, but to fewer in-sync replicas than required", clients.Sarama, "under-replicated", fewReplicas},
	{"Broker: Message(s) written to insufficient number of in-sync replicas", clients.Librdkafka, "under-replicated", fewReplicas},
	{"[20] Not Enough Replicas After Append: the message was written to the log, but with fewer in-sync replicas than required.", clients.KafkaGo, "under-replicated", fewReplicas},
	{tooLarge + " (uncompressed_bytes=2000000)", clients.FranzGo, "too-large", nil},
	{tooLarge + " (uncompressed_bytes=2000000, compressed_bytes=1900000)", clients.FranzGo, "too-large", sizeLimit},
	{"invalid record partitioning choice of 7 from 3 available", clients.FranzGo, "partition-wait", unknownTopic},
	{"unable to partition record due to no usable partitions", clients.FranzGo, "metadata-wait", noLeader},
	{"cannot produce record with no topic and no default topic", clients.FranzGo, "invalid-topic", nil},
	{"client is aborting buffered records", clients.FranzGo, "closed", nil},
	{"could not publish to Kafka: client closed", "", "closed", nil},
	{"could not publish to Kafka: context canceled", "", "result-wait", wrongAddress},
	{"send failed: kafka: tried to use a client that was closed", clients.Sarama, "closed", nil},
	{"kafka: Failed to produce message to topic t: kafka: response did not contain all the expected topic/partition blocks", clients.Sarama, "server-error", nil},
	{"kafka.(*Writer): Topic must not be specified for both Writer and Message", clients.KafkaGo, "invalid-topic", nil},
	{"[45] Out Of Order Sequence Number: the broker received an out of order sequence number", clients.KafkaGo, "sequence", forgottenProducer},
	{"[47] Invalid Producer Epoch: the producer attempted an operation with an old epoch, either", clients.KafkaGo, "fenced", longTransaction},
	{"[50] Invalid Transaction Timeout: the transaction timeout is larger than the maximum value allowed by the broker", clients.KafkaGo, "transaction-timeout", nil},
	{"[-1] Unknown: an unexpected server error occurred", clients.KafkaGo, "server-error", nil},
	{"kafka write errors (2/5)", "", "wrapper", nil},
	{"GoError: Error writing messages., OriginalError: no luck", "", "wrapper", nil},
	{"kafka.errors.MessageSizeTooLargeError: [Error 10] MessageSizeTooLargeError", clients.KafkaPython, "too-large", sizeLimit},
	{"[Error 10] MessageSizeTooLargeError: The message is 2000088 bytes when serialized which is larger than", clients.KafkaPython, "too-large", nil},
	{"AssertionError: RecordAccumulator is closed", clients.KafkaPython, "after-close", nil},
	{"IllegalStateError: KafkaProducer already closed!", clients.KafkaPython, "after-close", nil},
	{"ERROR [kafka.producer] Unable to send messages", clients.KafkaPython, "wrapper", nil},
	{"DEBUG Exception occurred during message send: no luck", "", "wrapper", nil},
	{"SerializationException: Can't convert value of class a.Order to class a.StringSerializer specified in value.serializer", clients.Java, "serializer", nil},
	{"org.apache.kafka.common.errors.TransactionAbortedException", clients.Java, "transaction-state", nil},
	{"Cannot attempt operation `send` because the previous call to `commitTransaction` timed out and must be retried", "", "wrapper", nil},
	{"Failed to append record because it was part of a batch which had one more more invalid records", clients.Java, "invalid-record", nil},
	{"Failed to create producer binding; retrying in 5 seconds", clients.Java, "wrapper", nil},
	{"Failed to flush WorkerSourceTask{id=db-0}, timed out while waiting for producer to flush outstanding 9 messages", clients.Java, "flush-wait", backlog},
	{"kafka.common.FailedToSendMessageException: Failed to send messages after 5 tries.", clients.Java, "retries", wrongAddress},

	// Earlier releases, and errors that follow from others.
	{"kafka.common.KafkaTimeoutError: ('Failed to update metadata after %s secs.', 5.0)", clients.KafkaPython, "metadata-wait", noBootstrap},
	{"Kafka @ b:9092 went away\nFailedPayloadsError", clients.KafkaPython, "request-timeout", idleConnection},
	{"KafkaTimeoutError: Timeout after waiting for 0.5 secs.", clients.KafkaPython, "result-wait", shortWait},
	{"KafkaJSLockTimeout: Timeout while acquiring lock", clients.KafkaJS, "lock-timeout", backlog},
	{"_MSG_TIMED_OUT: b:9092/3: 2 request(s) timed out: disconnect", clients.Librdkafka, "request-timeout", idleConnection},
	{"org.apache.kafka.common.KafkaException: Cannot execute transactional method because we are in an error state", "", "wrapper", nil},
	{"kafka server: Unexpected (unknown?) server error", clients.Sarama, "server-error", nil},
	{"Local: This instance has been fenced by a newer instance", clients.Librdkafka, "fenced", longTransaction},
	{"ERROR Uncaught error in kafka producer I/O thread:\njava.lang.IllegalStateException", "", "sender-stuck", nil},
	{"org.apache.kafka.streams.errors.StreamsException: task [1_2] Abort sending since an error caught with a previous record", clients.Java, "wrapper", nil},

	{"[thrd:b:9092/1]: b:9092/1: Receive failed: Disconnected", "", "warning", leaderDown},
	{"[Producer] Failed to send messages: Connection error: write after end", "", "warning", idleConnection},
	{"Failed to initialize Producer ID: Broker: Not coordinator", "", "warning", noCoordinator},
	{"unable to initialize a producer ID due to request failures", "", "warning", noCoordinator},
	{"b:9092/1: Timed out 0 in-flight, 0 retry-queued, 4 out-queue, 0 partially-sent requests", "", "warning", backlog},
	{"No brokers available for Idempotent producer (2 broker(s) known)", "", "warning", noBootstrap},
	{"producer/broker/2 state change to [closing] because dial tcp: lookup b2: no such host", "", "warning", wrongAddress},
	{"producer/broker/2 state change to [closing] because EOF", "", "warning", idleConnection},
	{"failed to find any partitions for topic t", "", "warning", unknownTopic},
	{"[Connection] Connection error: Client network socket disconnected before secure TLS connection was established", "", "warning", tlsMismatch},
	{"Got error produce response: KafkaConnectionError: gone\nGot error produce response on topic-partition t-1, retrying. Error: UnknownTopicOrPartitionError", "", "warning", leaderDown},
	{"kafka server: Disk error when trying to access log file on the disk", "", "warning", diskFull},
	{"broker closed the connection immediately during api versions negotiation, which often happens when the broker requires TLS but the client is using plaintext: is TLS missing?", "", "warning", tlsMismatch},
	{"kafka.(*Client).Produce: dial tcp: lookup kafka-0 on 10.0.0.53:53: no such host", "", "warning", wrongAddress},
	{"kafka: Failed to produce message to topic t: kafka server: Messages are rejected since there are fewer in-sync replicas than required", "", "warning", fewReplicas},
	{"Offset commit failed: Broker: Request timed out", "", "warning", silentBroker},
}

func TestEachClientsErrorsAreKnown(t *testing.T) {
	for _, c := range clientsErrors {
		// Also as a quotation from a web page.
		for _, text := range []string{c.text, "> " + strings.ReplaceAll(c.text, " ", "\u00a0 ")} {
			findings := read(text, nil).Findings
			if len(findings) == 0 {
				t.Errorf("%s is not recognised", text)
				continue
			}
			f, got, want := findings[0], "", ""
			if len(f.Causes) > 0 {
				got = f.Causes[0].Name
			}
			if c.cause != nil {
				want = c.cause.name
			}
			if f.Client != c.client || f.Rule != c.rule || got != want || f.Mentions != 1 {
				t.Errorf("%s\n got %s %s %s x%d\nwant %s %s %s", text, f.Client, f.Rule, got, f.Mentions, c.client, c.rule, want)
			}
		}
	}
}

// Programs read the flag and people the sentence, so only a plain "No" may go with false, and never with true.
func TestTheFlagAndTheSentenceAgreeOnWhatWasWritten(t *testing.T) {
	plainNo := regexp.MustCompile(`^No[.,:] |^No record is concerned\.`)
	texts := []string{"INVALID_TXN_STATE", "Timed out waiting for operation to finish, retry call to resume"}
	for _, c := range clientsErrors {
		texts = append(texts, c.text)
	}
	for _, text := range texts {
		for _, f := range read(text, nil).Findings {
			if f.MaybeWritten == plainNo.MatchString(f.Written) {
				t.Errorf("%s: maybe_written is %t, with %q", text, f.MaybeWritten, f.Written)
			}
		}
	}
}

func TestABrokersSettingKeepsItsName(t *testing.T) {
	for _, client := range []string{"KafkaJSProtocolError", "aiokafka"} {
		f := read(client+": INVALID_PRODUCER_ID_MAPPING", nil).Findings[0]
		if strings.Contains(f.Fired, "transactional.id") || !strings.Contains(f.SettingsNotes[0], "transactional.id.expiration.ms") {
			t.Errorf("%+v", f)
		}
	}
}

func TestAdviceHasTheClientsOwnNames(t *testing.T) {
	f := read("KafkaTimeoutError: Batch for TopicPartition(topic='t', partition=2) containing 7 record(s) expired: 30 seconds have passed since batch creation plus linger time",
		given(t, "acks=1")).Findings[0]
	text := strings.Join(append(f.SettingsNotes, f.Fired, f.Measures, f.Causes[1].Advice), " ")
	if f.NumberMillis != 30000 || f.SettingsConflict || strings.Contains(text, ".ms") || strings.Contains(text, "Java") || !strings.Contains(text, "connections_max_idle_ms") {
		t.Errorf("%+v", f)
	}
}

func TestNoMoreIsReadIntoALineThanItSays(t *testing.T) {
	for _, topic := range []string{"topic", "my-topic"} {
		if r := read("Error while fetching metadata with correlation id 3 : {"+topic+"=TOPIC_AUTHORIZATION_FAILED}", nil); len(r.Partitions) > 0 {
			t.Errorf("an error's name is taken for a topic: %s", gist(r))
		}
	}
	if r := read("b:9092/1: Local: Broker transport failure", nil); r.Clues[0].Text == allBrokersDown.text {
		t.Error("one connection is taken for all")
	}
}

func TestWhatIsNoTroubleOfAProducerChangesNothing(t *testing.T) {
	const start = "INFO Kafka version: 4.1.0\n"
	alone := read(start+"\n"+modern, nil).Findings[0].Causes
	for _, text := range []string{
		"redis: dial tcp 10.0.0.1:6379: connect: connection refused", "dial tcp metrics:9090: connect: connection refused",
		"ClientAbortException: java.io.IOException: Broken pipe", "GET /products: PKIX path building failed", "send to redis: context deadline exceeded",
		"amqp broker in production: Connection reset by peer",

		"[Producer clientId=p] Node -1 disconnected.", "[sarama] Closed connection to broker b:9092",
		"[Producer clientId=p] Proceeding to force close the producer since pending requests could not be completed within timeout 0 ms.",

		"[Consumer clientId=c, groupId=producers] Attempt to heartbeat failed: NOT_COORDINATOR", "kafkajs: The group coordinator is not available",
		"[Consumer clientId=c, groupId=g] Not authorized to access topics: [t]", "[AdminClient clientId=a] CLUSTER_AUTHORIZATION_FAILED",
		"rdkafka#consumer-1 Broker: Topic authorization failed", "consumer: kafka: tried to use a client that was closed",
	} {
		if r := read(start+text, nil); len(r.Findings)+len(r.Clues) > 0 {
			t.Errorf("%s: %+v", text, r)
		}
		if r := read(start+text+"\n"+modern, nil); len(r.Findings) != 1 || !reflect.DeepEqual(r.Findings[0].Causes, alone) {
			t.Errorf("%s, beside an expiry: %+v", text, r)
		}
	}
	if r := read("Not authorized to access topics: [consumer-groups]", nil); len(r.Findings) != 1 {
		t.Error("a topic's name is taken for a consumer")
	}
}

func TestACircumstanceAloneIsNoFinding(t *testing.T) {
	for _, text := range []string{"kafka Cluster ID: MkU3OEVBNTcwNTJENDM2Qk", "kafka at /var/task/index.js: OutOfMemoryError"} {
		if r := read(text, nil); len(r.Findings)+len(r.Clues) > 0 {
			t.Errorf("%s: %+v", text, r)
		}
	}
}

func TestAProducerIDInAClueIsQuotedWhole(t *testing.T) {
	const words = "ProducerId set to 58229 with epoch"
	if r := read("[Producer clientId=p] "+words+" 0\n"+aged(120000), nil); len(r.Clues) != 1 || r.Clues[0].Message != words {
		t.Errorf("got %+v", r.Clues)
	}
}

func TestCluesAreWeighedTogether(t *testing.T) {
	const (
		refused   = "Connection to node 2 (b/10.0.0.2:9092) could not be established.\n"
		cancelled = "Cancelled in-flight PRODUCE request with correlation id 7 due to node 2 being disconnected (elapsed time since creation: 9ms, elapsed time since send: "
		noTopic   = "Topic t not present in metadata after 60000 ms."
	)
	for _, c := range []struct {
		text, settings string
		want           *suspect
	}{
		{"Node 2 disconnected.\n" + refused + modern, "", wrongAddress},
		{"Error: NOT_LEADER_OR_FOLLOWER\n" + refused + modern, "", leaderDown},
		{"Error: NETWORK_EXCEPTION\n" + refused + modern, "", leaderDown},
		{cancelled + "9ms, throttle time: 0ms, request timeout: 30000ms)\n" + modern, "", idleConnection},
		{cancelled + "30001ms, throttle time: 800ms, request timeout: 30000ms)\n" + modern, "", throttled},
		{cancelled + "30001ms, throttle time: 0ms, request timeout: 30000ms)\n" + modern, "request.timeout.ms=30000", silentBroker},
		{"Cancelled in-flight API_VERSIONS request with correlation id 1 due to node -1 being disconnected\nBootstrap broker b:9093 (id: -1 rack: null) disconnected\n" + noTopic, "", tlsMismatch},
		{"[Producer clientId=p] Cluster ID: MkU3OEVBNTcwNTJENDM2Qk\n" + noTopic, "", unknownTopic},
		{"ProducerConfig values:\n\tbootstrap.servers = [b:9093]\n\tsecurity.protocol = PLAINTEXT\n" + noTopic, "", tlsMismatch},
		{"sasl_ssl://x.servicebus.windows.net:9093/0\nLocal: Message timed out", "", idleConnection},
		{"b:9092/1: Disconnected (after 3ms in state APIVERSION_QUERY)\nLocal: Message timed out", "", tlsMismatch},
		{"b:9092/1: Disconnected: connection closed by peer (after 600021ms in state UP)\nLocal: Message timed out", "", idleConnection},
		{"Connect attempt to <BrokerConnection node_id=1 host=localhost:9092 <connecting>> returned error 111\nTimeout after waiting for 9 secs", "", wrongAddress},
		{"Connect attempt to <BrokerConnection node_id=bootstrap-0 host=b:9092 <connecting>> returned error 111\nTimeout after waiting for 9 secs", "", noBootstrap},
	} {
		if got := read(c.text, given(t, c.settings)).Findings[0].Causes[0]; got.Name != c.want.name {
			t.Errorf("%s\n got %+v, want %s", c.text, got, c.want.name)
		}
	}
}

func TestTheAdviceForAnOldClientHelpsInTheScenariosThatAreNamed(t *testing.T) {
	for _, rule := range []string{"batch creation plus linger time", "last append", "last attempt plus backoff time"} {
		for _, number := range []string{"6686", "30030"} {
			f := read("Expiring 1 record(s) for t-0: "+number+" ms has passed since "+rule, nil).Findings[0]
			replays := []string{f.Replay}
			for _, c := range f.Causes {
				if c.Scenario != "" {
					replays = append(replays, "weir sim "+c.Scenario)
				}
			}
			for _, command := range replays {
				if r := play(t, append(strings.Fields(command)[2:], "request.timeout.ms=120000")...); r.Failed > 0 {
					t.Errorf("a longer request.timeout.ms leaves %d failures in %s", r.Failed, command)
				}
			}
		}
	}
}
