version: 1
name: broker-error
description: >-
  Too few replicas are in sync.
  For 12 s the leader refuses every batch with NOT_ENOUGH_REPLICAS. That error may
  pass, so the producer retries until the deadline, and the failure looks like a
  timeout.

settings:
  delivery.timeout.ms: 5000

cluster:
  round-trip: 2ms

traffic:
  - {topic: orders, count: 18, every: 1s}

faults:
  - {at: 1500ms, kind: error, error: NOT_ENOUGH_REPLICAS}
  - {at: 13500ms, kind: heal}

expect:
  cause: broker-error
  maybe-written: false
  first-failure: 7s
  delivered-from: 10s

remedy:
  text: >-
    Bring the missing replicas back, or lower the topic's min.insync.replicas. A
    longer timeout helps only if, as here, they return by themselves.
  settings:
    delivery.timeout.ms: 30000
