# The keys that format 1 has for transactions. Never edit this file.
version: 1
cluster: {brokers: 2, transaction-version: 1}
transactions: {length: 1s, abort-every: 2, group: readers, patience: 30s}
traffic:
  - {topic: orders, count: 3, every: 10s}
faults:
  - {at: 500ms, kind: move-coordinator, to: 1}
  - {at: 15s, kind: fence}
expect: {visible: 1, committed: 1, aborted: 2}
