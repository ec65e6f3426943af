version: 1
name: paused
description: >-
  The producer's own process is frozen.
  The cluster is healthy, but the process stops for 8 s while a batch lingers, as
  it does in a suspended container or serverless function, or under a debugger.
  The deadline has passed when it wakes.

settings:
  linger.ms: 400
  delivery.timeout.ms: 5000

cluster:
  round-trip: 2ms

traffic:
  - {topic: orders, count: 60, every: 200ms}

faults:
  - {at: 2100ms, kind: pause, delay: 8s}

expect:
  cause: paused
  maybe-written: false
  first-failure: 10100ms
  delivered-from: 2100ms

remedy:
  text: >-
    Call Flush before the process can be suspended, or set a timeout that
    outlasts the pause.
  settings:
    delivery.timeout.ms: 30000
