version: 1
name: no-response
description: >-
  The broker stores records and never answers.
  For 7 s its responses are lost. The records expire, yet those that were sent
  are in the log: expired does not mean unwritten. Each error says which of the
  two it may be.

settings:
  delivery.timeout.ms: 5000
  request.timeout.ms: 2000

cluster:
  round-trip: 2ms

traffic:
  - {topic: orders, count: 24, every: 500ms}

faults:
  - {at: 1900ms, kind: store-silently}
  - {at: 8900ms, kind: heal}

expect:
  cause: no-response
  first-failure: 7s
  delivered-from: 7s

remedy:
  text: >-
    Sending such a record again yourself may double it. With a longer timeout the
    producer does the retrying, and idempotence stores each record once.
  settings:
    delivery.timeout.ms: 30000
