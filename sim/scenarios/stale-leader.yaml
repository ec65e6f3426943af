version: 1
name: stale-leader
description: >-
  Metadata names a broker that is no longer the leader.
  For 12 s that broker answers NOT_LEADER_OR_FOLLOWER for one partition, while
  the cluster goes on sending the producer to it, as when a controller is stuck.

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
  - {at: 2100ms, kind: error, error: NOT_LEADER_OR_FOLLOWER, topic: orders, partitions: [1]}
  - {at: 14100ms, kind: heal}

expect:
  cause: broker-error
  delivered-from: 11s

remedy:
  text: >-
    Check the cluster's controllers. A longer timeout helps only if, as here,
    metadata catches up by itself.
  settings:
    delivery.timeout.ms: 30000
