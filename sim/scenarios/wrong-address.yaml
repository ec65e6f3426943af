version: 1
name: wrong-address
description: >-
  The bootstrap address works, and the advertised one does not.
  The broker answers at the address in bootstrap.servers, but its metadata names
  a host that only its own network knows, as often happens in Docker. No record
  is ever sent.

cluster:
  round-trip: 2ms

traffic:
  - {topic: orders, count: 5, every: 10s}

faults:
  - {kind: wrong-address}

expect:
  delivered: 0
  failed: 5
  cause: unreachable
  maybe-written: false
  first-failure: 2m
  message: "Expiring 1 record(s) for orders-0:120000 ms has passed since batch creation"

remedy:
  text: >-
    No setting of the producer mends this, and a longer timeout only delays the
    error. Set the broker's advertised.listeners to an address that clients can reach.
