// In Kafka's own package, because a single pass of the Sender is package-private.
package org.apache.kafka.clients.producer.internals;

import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.apache.kafka.common.utils.MockTime;

/**
 * Plays schedules from standard input on Kafka's RecordAccumulator and Sender, and prints a
 * transcript of each, ended by an empty line. interop/judge defines both formats.
 *
 * <p>All that depends on the release of kafka-clients is in Client, of which there is one per policy.
 */
public final class Judge {
    /** The first line of a schedule. */
    record Settings(int batchSize, int lingerMs, int timeoutMs, int backoffMs, boolean oneInFlight,
            int brokers, int partitions) {}

    static final String TOPIC = "t";

    private final MockTime time = new MockTime(0, 0, 0);
    private final List<String> events = new ArrayList<>();
    private final Network network = new Network(time, events);
    private final Client client;
    private int appended;

    private Judge(Settings settings) {
        client = new Client(settings, time, network);
    }

    public static void main(String[] args) throws Exception {
        var in = new BufferedReader(new InputStreamReader(System.in));
        var out = new PrintStream(new BufferedOutputStream(System.out));
        Judge judge = null;
        for (String line; (line = in.readLine()) != null; ) {
            String[] words = line.split(" ");
            int[] n = Arrays.stream(words).skip(1).mapToInt(Integer::parseInt).toArray();
            switch (words[0]) {
                case "begin" -> judge = new Judge(new Settings(n[0], n[1], n[2], n[3], n[4] == 1, n[5], n[6]));
                case "end" -> out.println();
                default -> {
                    judge.step(words[0], n);
                    out.println(judge.time.milliseconds() + " " + line);
                    judge.events.stream().sorted().forEach(event -> out.println("  " + event));
                    judge.events.clear();
                }
            }
        }
        out.flush();
    }

    private void step(String verb, int[] n) throws InterruptedException {
        switch (verb) {
            case "append" -> append(n[0], n[1], n[2], n[3], n[4]);
            case "advance" -> time.sleep(n[0]);
            case "pass" -> {
                network.setReachable(n[0]);
                client.pass();
            }
            case "ack" -> network.acknowledgeOldest(n[0]);
            case "retry" -> network.refuseAll(n[0]);
            default -> throw new IllegalArgumentException("unknown step " + verb);
        }
    }

    private void append(int partition, int timestamp, int keySize, int valueSize, int headerCount)
            throws InterruptedException {
        int id = appended++;
        var headers = new Header[headerCount];
        Arrays.setAll(headers, i -> new RecordHeader("h", filled(i - 1, id)));
        client.append(partition, timestamp, filled(keySize, id), filled(valueSize, id), headers, (metadata, error) ->
                events.add("record " + id + (error == null ? " delivered" : " failed: " + error.getMessage())));
    }

    /** Returns size copies of a record's number, or null for a negative size. */
    private static byte[] filled(int size, int id) {
        if (size < 0) {
            return null;
        }
        var bytes = new byte[size];
        Arrays.fill(bytes, (byte) id);
        return bytes;
    }
}
