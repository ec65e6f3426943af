package org.apache.kafka.clients.producer.internals;

import java.nio.ByteBuffer;
import java.util.Map;
import java.util.function.BiConsumer;
import org.apache.kafka.clients.KafkaClient;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.internals.ClusterResourceListeners;
import org.apache.kafka.common.metrics.Metrics;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.requests.ProduceRequest;
import org.apache.kafka.common.requests.RequestTestUtils;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.internals.LogContext;

/** The inside of a kafka-clients 4.4 producer, whose timeout is delivery.timeout.ms. */
final class Client {
    private static final int UNLIMITED = Integer.MAX_VALUE;

    private final Time time;
    private final ProducerMetadata metadata;
    private final RecordAccumulator accumulator;
    private final Sender sender;

    Client(Judge.Settings s, Time time, KafkaClient network) {
        this.time = time;
        var log = new LogContext();
        var metrics = new Metrics(time);

        // Partition p is led by broker p modulo the number of brokers.
        metadata = new ProducerMetadata(0, 0, UNLIMITED, UNLIMITED, log, new ClusterResourceListeners());
        metadata.add(Judge.TOPIC, 0);
        metadata.updateWithCurrentRequestVersion(
                RequestTestUtils.metadataUpdateWith(s.brokers(), Map.of(Judge.TOPIC, s.partitions())), false, 0);

        // A backoff that starts at its maximum has no jitter.
        accumulator = new RecordAccumulator(log, s.batchSize(), Compression.NONE, s.lingerMs(),
                s.backoffMs(), s.backoffMs(), s.timeoutMs(), metrics, "producer", time, null,
                new BufferPool(UNLIMITED, s.batchSize(), metrics, time, "producer"));
        sender = new Sender(log, network, metadata, accumulator, s.oneInFlight(), UNLIMITED, (short) -1, UNLIMITED,
                new SenderMetricsRegistry(metrics), time, UNLIMITED, s.backoffMs(), null);
    }

    void append(int partition, long timestamp, byte[] key, byte[] value, Header[] headers, Callback done)
            throws InterruptedException {
        var callbacks = new RecordAccumulator.AppendCallbacks() {
            @Override
            public void setPartition(int chosen) {}

            @Override
            public void onCompletion(RecordMetadata result, Exception error) {
                done.onCompletion(result, error);
            }
        };
        accumulator.append(Judge.TOPIC, partition, timestamp, key, value, headers, callbacks, 0,
                time.milliseconds(), metadata.fetch());
    }

    void pass() {
        sender.runOnce();
    }

    static void forEachBatch(ProduceRequest request, BiConsumer<Integer, ByteBuffer> action) {
        request.data().topicData().forEach(topic -> topic.partitionData().forEach(partition ->
                action.accept(partition.index(), ((MemoryRecords) partition.records()).buffer())));
    }
}
