version: 1
name: unreachable
description: >-
  A broker is down for longer than the timeout.
  One of three brokers restarts, which takes 12 s, and no other takes over its
  partition. Its records expire after 5 s, and the other partitions keep flowing.

settings:
  delivery.timeout.ms: 5000

cluster:
  brokers: 3
  topics:
    - {name: orders, partitions: 3}
  round-trip: 2ms

traffic:
  - {topic: orders, count: 100, every: 200ms, keys: 1000}

faults:
  - {at: 2100ms, kind: refuse, brokers: [1]}
  - {at: 14100ms, kind: heal}

expect:
  cause: unreachable
  maybe-written: false
  delivered-from: 11s

remedy:
  text: Bring the broker back sooner, or set a timeout that outlasts a restart.
  settings:
    delivery.timeout.ms: 30000
