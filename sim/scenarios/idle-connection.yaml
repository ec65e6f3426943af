version: 1
name: idle-connection
description: >-
  A load balancer drops an idle connection without a word.
  It forgets connections after 1 minute of silence, and records come 90 s apart.
  The second goes into a dead connection, and expires before request.timeout.ms
  would have replaced that.

settings:
  delivery.timeout.ms: 20000

cluster:
  round-trip: 2ms

traffic:
  - {topic: alerts, count: 2, every: 90s}

faults:
  - {kind: drop-idle, delay: 1m}

expect:
  delivered: 1
  failed: 1
  cause: no-response
  maybe-written: true
  first-failure: 110s

remedy:
  text: Close idle connections before the load balancer does.
  settings:
    connections.max.idle.ms: 50000
