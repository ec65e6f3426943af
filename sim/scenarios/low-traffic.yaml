version: 1
name: low-traffic
description: >-
  A batch that never fills is sent, not expired.
  A metric comes every 100 ms, with a linger of 50 ms and 100 ms of grace. A
  batch leaves at 50 ms with its one record. It expires, just past 150 ms, only
  while the broker is down and it cannot be sent.

settings:
  expiry.policy: legacy
  linger.ms: 50
  request.timeout.ms: 100 # the grace
  reconnect.backoff.ms: 20
  reconnect.backoff.max.ms: 20

cluster:
  service-rate: 100kB/s # about 2 ms for a request

traffic:
  - {topic: metrics, count: 20, every: 100ms}

faults:
  - {at: 980ms, kind: refuse}
  - {at: 1480ms, kind: heal}

expect:
  first-sent: 50ms
  first-failure: 1151ms
  delivered: 16
  failed: 4
  delivered-from: 1400ms
  cause: unreachable
  maybe-written: false
  message: "Expiring 2 record(s) for metrics-0: 101 ms has passed since batch creation plus linger time"

remedy:
  text: >-
    A smaller batch.size or more traffic would change nothing. Give batches more
    grace than the outage lasts.
  settings:
    request.timeout.ms: 1000
