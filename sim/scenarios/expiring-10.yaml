version: 1
name: expiring-10
description: >-
  Java's "Expiring 10 record(s) for TOPIC-0: 6686 ms has passed".
  Ten records share a batch whose broker has just gone away. The legacy policy
  gives it linger.ms plus request.timeout.ms, 5.1 s, and the broker is back after
  6.5 s. The message says 6686 ms, not 5001, because the process was frozen when
  the time ran out; and the linger is left out of that figure.

settings:
  expiry.policy: legacy
  linger.ms: 100
  request.timeout.ms: 5000

cluster:
  round-trip: 2ms

traffic:
  - {topic: TOPIC, count: 10, every: 10ms, size: 10}

faults:
  - {at: 50ms, kind: refuse}
  - {at: 4786ms, kind: pause, delay: 2s}
  - {at: 6500ms, kind: heal}

expect:
  failed: 10
  stored: 0
  cause: unreachable
  maybe-written: false
  first-failure: 6786ms
  message: "Expiring 10 record(s) for TOPIC-0: 6686 ms has passed since batch creation plus linger time"

remedy:
  text: >-
    Let records wait for delivery.timeout.ms, 2 minutes by default, as the other
    policies do. In Java 2.0 and older, raise request.timeout.ms instead.
  settings:
    expiry.policy: record
