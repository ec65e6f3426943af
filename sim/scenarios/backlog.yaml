version: 1
name: backlog
description: >-
  Records arrive faster than a healthy broker takes them.
  It needs 50 ms for a request, and a 16 KiB batch holds 16 of these records, so
  320 get through each second while 500 arrive. The queue grows until its oldest
  records run out of time.

settings:
  batch.size: 16384 # Java's default
  delivery.timeout.ms: 3000

cluster:
  round-trip: 2ms
  request-time: 50ms

traffic:
  - {topic: clicks, count: 5000, every: 2ms, size: 1kB}

expect:
  cause: backlog

remedy:
  text: >-
    The cost is per request, so put more records in each. Under steady traffic, a
    longer timeout only delays the errors.
  settings:
    batch.size: 1000000
