import java.io.BufferedOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Prints all that some topics hold, as a read_committed Java consumer reads it.
 *
 * <p>Usage: {@code Consume BOOTSTRAP TOPIC...}. A line holds a record's topic, partition, offset,
 * timestamp, key and value, then each header's key and value. Bytes are in base64, and null is "-".
 */
public final class Consume {
    public static void main(String[] args) {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", args[0],
                "check.crcs", true,
                "isolation.level", "read_committed",
                "max.poll.records", 10_000,
                "auto.offset.reset", "earliest");
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(config, bytes, bytes);
                var out = new PrintStream(new BufferedOutputStream(System.out))) {
            List<TopicPartition> partitions = Arrays.stream(args).skip(1)
                    .flatMap(topic -> consumer.partitionsFor(topic).stream())
                    .map(info -> new TopicPartition(info.topic(), info.partition()))
                    .toList();
            consumer.assign(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                consumer.poll(Duration.ofMillis(100)).forEach(record -> out.println(line(record)));
            }
        }
    }

    private static String line(ConsumerRecord<byte[], byte[]> r) {
        var line = new StringBuilder(r.topic() + " " + r.partition() + " " + r.offset() + " " + r.timestamp());
        line.append(field(r.key())).append(field(r.value()));
        for (Header header : r.headers()) {
            line.append(field(header.key().getBytes(StandardCharsets.UTF_8))).append(field(header.value()));
        }
        return line.toString();
    }

    private static String field(byte[] bytes) {
        return " " + (bytes == null ? "-" : Base64.getEncoder().encodeToString(bytes));
    }
}
