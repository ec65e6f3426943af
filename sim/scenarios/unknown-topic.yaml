version: 1
name: unknown-topic
description: >-
  The topic does not exist.
  The program writes to "payment" for "payments", and the cluster does not create
  topics on demand. Those records wait for metadata until their deadline, in case
  the topic appears. The other topic is not held up.

settings:
  delivery.timeout.ms: 10000

cluster:
  topics:
    - {name: orders}
    - {name: payments}
  round-trip: 2ms

traffic:
  - {topic: orders, count: 10, every: 1s}
  - {topic: payment, count: 5, every: 1s}

expect:
  delivered: 10
  failed: 5
  cause: unknown-topic
  maybe-written: false
  first-failure: 10s

remedy:
  text: >-
    No setting of the producer mends this: correct the name, or create the topic.
    To hear of it before the deadline, set topic.metadata.propagation.max.ms.
