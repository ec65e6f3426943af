version: 1
name: expiring-1
description: >-
  Java's "Expiring 1 record(s) for xxxxx-0: 30030 ms has passed".
  With the defaults of Java 2.0, a record is produced while its broker is down
  for 45 s. The legacy policy gives it request.timeout.ms, 30 s. The odd 30 ms
  mean only that the check came late, here because of a short pause.

settings:
  expiry.policy: legacy
  linger.ms: 0
  request.timeout.ms: 30000

cluster:
  round-trip: 2ms

traffic:
  - {topic: xxxxx, count: 2, every: 1s, size: 10} # the first finds the broker up

faults:
  - {at: 500ms, kind: refuse}
  - {at: 31s, kind: pause, delay: 30ms}
  - {at: 45500ms, kind: heal}

expect:
  delivered: 1
  failed: 1
  cause: unreachable
  maybe-written: false
  first-failure: 31030ms
  message: "Expiring 1 record(s) for xxxxx-0: 30030 ms has passed since batch creation plus linger time"

remedy:
  text: >-
    The batch did not expire for being small, so batch.size and linger.ms do not
    help. Let it wait for delivery.timeout.ms, 2 minutes by default, which
    outlasts this outage.
  settings:
    expiry.policy: record
