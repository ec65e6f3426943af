import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.producer.ProducerConfig;

/** Prints the name of each property of the Java clients, one to a line. */
public final class ListProperties {
    public static void main(String[] args) {
        ProducerConfig.configNames().forEach(System.out::println);
        ConsumerConfig.configNames().forEach(System.out::println);
        AdminClientConfig.configNames().forEach(System.out::println);
    }
}
