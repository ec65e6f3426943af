import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Sends keys to some topics with the Java producer and its default partitioner.
 *
 * <p>Usage: {@code ProduceKeys BOOTSTRAP TOPIC...}, with a key in base64 on each line of standard
 * input. A record's value is the text of that line.
 */
public final class ProduceKeys {
    public static void main(String[] args) throws Exception {
        List<String> keys = new BufferedReader(new InputStreamReader(System.in)).lines().toList();
        var bytes = new ByteArraySerializer();
        List<Future<RecordMetadata>> sends = new ArrayList<>();
        try (var producer = new KafkaProducer<>(Map.of("bootstrap.servers", args[0]), bytes, bytes)) {
            for (String topic : Arrays.asList(args).subList(1, args.length)) {
                for (String key : keys) {
                    sends.add(producer.send(new ProducerRecord<>(topic, Base64.getDecoder().decode(key), key.getBytes())));
                }
            }
        }
        for (Future<RecordMetadata> send : sends) {
            send.get();
        }
    }
}
