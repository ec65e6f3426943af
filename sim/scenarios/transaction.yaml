version: 1
name: transaction
description: >-
  A record expires, and takes its transaction along.
  Every 10 s a transaction writes a debit and a credit. The second credit finds no
  leader and expires, so its commit fails. Its debit was acknowledged, and the abort
  takes that back. The same producer then commits the third.

settings:
  delivery.timeout.ms: 5000

cluster:
  brokers: 3
  round-trip: 2ms

transactions:
  length: 1s

traffic:
  - {topic: debits, count: 3, every: 10s}
  - {topic: credits, count: 3, every: 10s}

faults:
  - {at: 9s, kind: lose-leader, topic: credits}
  - {at: 18s, kind: heal}

expect:
  cause: no-leader
  failed: 1
  stored: 5
  visible: 4
  committed: 2
  aborted: 1

remedy:
  text: Redo the work in a new transaction, which doubles nothing. Or set a timeout that outlasts the election.
  settings:
    delivery.timeout.ms: 30000
