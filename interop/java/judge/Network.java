package org.apache.kafka.clients.producer.internals;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.CRC32;
import org.apache.kafka.clients.ClientRequest;
import org.apache.kafka.clients.ClientResponse;
import org.apache.kafka.clients.Metadata;
import org.apache.kafka.clients.MockClient;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.errors.NotEnoughReplicasException;
import org.apache.kafka.common.requests.AbstractResponse;
import org.apache.kafka.common.requests.ProduceRequest;
import org.apache.kafka.common.utils.Time;

/** A network on which nothing happens, not even a timeout, unless the schedule says so. */
final class Network extends MockClient {
    /** Where a record batch keeps its number of records. */
    private static final int COUNT_OFFSET = 57;

    private final Time time;
    private final List<String> events;
    private final Map<Integer, Deque<ClientRequest>> inFlight = new HashMap<>();
    private int reachable;

    Network(Time time, List<String> events) {
        super(time, (Metadata) null);
        this.time = time;
        this.events = events;
    }

    /** Lets through the brokers whose bits are set. */
    void setReachable(int brokers) {
        reachable = brokers;
    }

    @Override
    public boolean ready(Node node, long now) {
        return (reachable >> node.id() & 1) == 1;
    }

    @Override
    public void send(ClientRequest request, long now) {
        int broker = Integer.parseInt(request.destination());
        requestsTo(broker).addLast(request);
        Client.forEachBatch((ProduceRequest) request.requestBuilder().build(), (partition, bytes) ->
                events.add("partition " + partition + " sent to " + broker + ": " + describe(bytes)));
    }

    @Override
    public List<ClientResponse> poll(long timeoutMs, long now) {
        return List.of();
    }

    void acknowledgeOldest(int broker) {
        ClientRequest request = requestsTo(broker).pollFirst();
        if (request != null) {
            answer(request, null); // no body is success, as with acks=0
        }
    }

    /**
     * Answers every request with an error that is worth a retry. The newest goes first: without
     * idempotence each batch returns to the very front of its queue, so only this keeps their order.
     */
    void refuseAll(int broker) {
        for (ClientRequest request; (request = requestsTo(broker).pollLast()) != null; ) {
            answer(request, request.requestBuilder().build().getErrorResponse(0, new NotEnoughReplicasException()));
        }
    }

    private void answer(ClientRequest request, AbstractResponse body) {
        var header = request.makeHeader(request.requestBuilder().latestAllowedVersion());
        new ClientResponse(header, request.callback(), request.destination(), request.createdTimeMs(),
                time.milliseconds(), false, null, null, body).onComplete();
    }

    private Deque<ClientRequest> requestsTo(int broker) {
        return inFlight.computeIfAbsent(broker, b -> new ArrayDeque<>());
    }

    private static String describe(ByteBuffer batch) {
        var checksum = new CRC32();
        checksum.update(batch.duplicate());
        return batch.getInt(batch.position() + COUNT_OFFSET) + " records, " + batch.remaining()
                + " bytes, checksum " + Long.toHexString(checksum.getValue());
    }
}
