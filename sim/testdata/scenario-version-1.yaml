# Every key, fault and call of format 1. Never edit this file: each later release
# must read it as the same scenario. A new key goes into a file of its own.
version: 1
name: every-key
description: >-
  Two lines of text,
  with an é.
seed: 18446744073709551615
settings:
  linger.ms: 20
  compression.type: lz4
  enable.idempotence: true
cluster:
  brokers: 3
  topics:
    - name: orders
      partitions: 4
      max-batch-bytes: 64KiB
    - {name: state, compacted: true}
    - {name: state, at: 1m30s, deleted: true}
  round-trip: 2ms
  jitter: 500us
  bandwidth: 12.5MB/s
  request-time: 1ms
  service-rate: 1GiB
  metadata-lag: 0.25s
  produce-version: 12
  transaction-version: 1
transactions: {length: 1s, abort-every: 2, group: readers, patience: 30s}
traffic:
  - topic: orders
    count: 1_000
    start: 10ms
    every: 5ms
    poisson: true
    burst: 2
    size: 16
    max-size: 1kB
    keys: 50
    call: try
  - {topic: state, partition: 0, call: sync}
  - {topic: orders, call: produce}
  - {topic: orders, start: 3s, call: flush}
faults:
  - at: 100ms
    kind: slow
    delay: &brief 20ms
    brokers: [0, 2]
  - {at: 200ms, kind: throttle, rate: 1MiB/s}
  - {at: 300ms, kind: error, error: NOT_ENOUGH_REPLICAS, topic: orders, partitions: [1]}
  - {at: 400ms, kind: move-leader, to: 2}
  - {at: 500ms, kind: pause, delay: *brief}
  - {at: 600ms, kind: cut}
  - {at: 610ms, kind: drop-idle, delay: 4m}
  - {at: 620ms, kind: forget-producers}
  - {at: 630ms, kind: lose-leader}
  - {at: 640ms, kind: wrong-address}
  - {at: 650ms, kind: deliver-late, delay: 30ms}
  - {at: 660ms, kind: store-silently}
  - {at: 670ms, kind: silence}
  - {at: 680ms, kind: refuse}
  - {at: 690ms, kind: move-coordinator, to: 1}
  - {at: 1s, kind: heal}
  - {at: 1m, kind: fence}
expect:
  delivered: 1000
  failed: 1
  refused: 0
  stored: 1001
  visible: 500
  committed: 3
  aborted: 2
  delivered-from: 10ms
  cause: rejected
  maybe-written: false
  message: Failed to deliver 1 record(s) for state-0
  first-sent: 0
  first-failure: 1h
remedy:
  text: Give the records keys.
  settings:
    retries: 10
