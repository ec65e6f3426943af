version: 1
name: rejected
description: >-
  The retries run out long before the deadline.
  The broker refuses batches for 3 s, which the 2-minute timeout would outlast.
  But retries is 3, and those are used up within a second. This failure is no
  expiry.

settings:
  retries: 3

cluster:
  round-trip: 2ms

traffic:
  - {topic: orders, count: 6, every: 1s}

faults:
  - {at: 900ms, kind: error, error: NOT_ENOUGH_REPLICAS}
  - {at: 3950ms, kind: heal}

expect:
  delivered: 3
  failed: 3
  cause: rejected
  maybe-written: false

remedy:
  text: Leave retries at its default, and bound the wait with delivery.timeout.ms.
  settings:
    retries: 2147483647
