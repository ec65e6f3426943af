package org.apache.kafka.clients.producer.internals;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import org.apache.kafka.clients.ApiVersions;
import org.apache.kafka.clients.KafkaClient;
import org.apache.kafka.clients.Metadata;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.metrics.Metrics;
import org.apache.kafka.common.record.CompressionType;
import org.apache.kafka.common.requests.ProduceRequest;
import org.apache.kafka.common.utils.LogContext;
import org.apache.kafka.common.utils.Time;

/** The inside of a kafka-clients 2.0 producer, whose timeout is request.timeout.ms. */
final class Client {
    private static final int UNLIMITED = Integer.MAX_VALUE;

    private final Time time;
    private final RecordAccumulator accumulator;
    private final Sender sender;

    Client(Judge.Settings s, Time time, KafkaClient network) {
        this.time = time;
        var log = new LogContext();
        var metrics = new Metrics(time);
        var versions = new ApiVersions();

        List<Node> nodes = IntStream.range(0, s.brokers()).mapToObj(id -> new Node(id, "unused", 0)).toList();
        List<PartitionInfo> partitions = IntStream.range(0, s.partitions())
                .mapToObj(p -> new PartitionInfo(Judge.TOPIC, p, nodes.get(p % s.brokers()), new Node[0], new Node[0]))
                .toList();
        var metadata = new Metadata(0, UNLIMITED, false);
        metadata.update(new Cluster(null, nodes, partitions, Set.of(), Set.of()), Set.of(), 0);

        accumulator = new RecordAccumulator(log, s.batchSize(), UNLIMITED, CompressionType.NONE, s.lingerMs(),
                s.backoffMs(), metrics, time, versions, null);
        sender = new Sender(log, network, metadata, accumulator, s.oneInFlight(), UNLIMITED, (short) -1, UNLIMITED,
                new SenderMetricsRegistry(metrics), time, s.timeoutMs(), s.backoffMs(), null, versions);
    }

    void append(int partition, long timestamp, byte[] key, byte[] value, Header[] headers, Callback done)
            throws InterruptedException {
        accumulator.append(new TopicPartition(Judge.TOPIC, partition), timestamp, key, value, headers, done, 0);
    }

    void pass() {
        sender.run(time.milliseconds());
    }

    static void forEachBatch(ProduceRequest request, BiConsumer<Integer, ByteBuffer> action) {
        request.partitionRecordsOrFail().forEach((tp, records) -> action.accept(tp.partition(), records.buffer()));
    }
}
