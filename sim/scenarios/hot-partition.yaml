version: 1
name: hot-partition
description: >-
  One key overloads one partition.
  Three brokers store 200 kB/s each, and the traffic is 400 kB/s in all. But most
  of it has the same key, so one partition falls behind while the others idle.

settings:
  batch.size: 16384
  delivery.timeout.ms: 3000

cluster:
  brokers: 3
  topics:
    - {name: events, partitions: 3}
  round-trip: 2ms
  service-rate: 200kB/s

traffic:
  - {topic: events, count: 3500, every: 3ms, size: 1kB, keys: 1} # the one busy customer
  - {topic: events, count: 700, every: 15ms, size: 1kB, keys: 1000}

expect:
  cause: backlog

remedy:
  text: >-
    Spread the key; more partitions or brokers do not help a single one. If its
    records must stay in order, compress them.
  settings:
    compression.type: zstd
    linger.ms: 100
