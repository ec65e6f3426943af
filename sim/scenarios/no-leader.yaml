version: 1
name: no-leader
description: >-
  A partition has no leader for longer than the timeout.
  All replicas of one partition are offline for 12 s. The brokers answer, and say
  that it has no leader. Records whose keys belong there expire after 5 s.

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
  - {at: 2100ms, kind: lose-leader, topic: orders, partitions: [2]}
  - {at: 14100ms, kind: heal}

expect:
  cause: no-leader
  delivered-from: 11s

remedy:
  text: Bring a replica back sooner, or set a timeout that outlasts the election.
  settings:
    delivery.timeout.ms: 30000
