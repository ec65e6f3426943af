version: 1
name: throttled
description: >-
  The producer is over its quota.
  It sends 200 kB/s under a quota of 100 kB/s. The broker makes it pause after
  each request, and the queue grows until records run out of time.

settings:
  delivery.timeout.ms: 5000

cluster:
  round-trip: 2ms

traffic:
  - {topic: logs, count: 3000, every: 5ms, size: 1kB}

faults:
  - {kind: throttle, rate: 100kB/s}

expect:
  cause: throttled

remedy:
  text: >-
    Raise the client's producer_byte_rate, or compress: a quota counts bytes on
    the wire. Under steady traffic, a longer timeout only delays the errors.
  settings:
    compression.type: zstd
    linger.ms: 100
