// Package weir is a Kafka producer. It batches records, sends them in order and
// without duplicates, and gives every record one result by its deadline.
//
// Make a [Config] with [DefaultConfig], and a [Producer] with [New]. Send with
// [Producer.Produce], which returns once the record is buffered and later calls
// back with its [Result], or with [Producer.ProduceSync], which waits. End with
// [Producer.Close]: what is still buffered when a program exits is lost, with no callback.
//
// A record that fails gets a [*DeliveryError]. That names the [Cause], and says
// whether the record may have been written all the same.
//
// With a Config.TransactionalID, records are written in transactions: see
// [Producer.Transact]. [Producer.Stats] and [Hooks] tell how a producer is doing.
// [Config.Set] takes the property names of Java and librdkafka, and package
// configfile reads their files. Config.Topics gives some topics settings of their own,
// and package spool puts a disk in front of a producer.
//
// # Callbacks
//
// A producer's callbacks run one at a time, on one goroutine, and within a
// partition in the order in which their records were accepted. Only a record that
// reaches its own Deadline, is dropped or is purged may come earlier. A slow callback holds
// memory, and so in the end makes Produce wait, but delays neither sending nor
// expiry. A callback may call its producer: there Produce fails with
// [ErrBufferFull] rather than wait, and Flush and Close wait for outcomes but not
// for other callbacks.
//
// # Code that misbehaves
//
// Your code may panic, end its goroutine with [runtime.Goexit] as t.Fatal does, or block.
// Unless the process ends, every record still gets one result. Where one outcome is given
// below, it is that of a panic and of an exit.
//
//   - A record's callback: a panic ends the process, and after an exit the later callbacks
//     run. If it blocks, they and Close wait.
//   - A hook: later events and callbacks follow. If it blocks, callbacks wait until Close
//     abandons it and drops the remaining events.
//   - The logger: that line is lost, and Close returns the error. While it blocks, lines are dropped.
//   - A strategy: that batch lingers for linger.ms, which replaces it for good once it has
//     blocked for 1 s. The same goes for an accumulator's Observe, whose event is lost.
//   - A partitioner: inside Produce, it acts on the caller, and the record is not accepted.
//     A record that had waited for metadata fails as rejected. If it blocks for 10 s, or until
//     Close has run out of time, so do those that wait with that record.
//   - Dial, SASL or a function of the TLS handshake: the attempt fails, and is made again.
//     While 16 such calls to an address are blocked, further ones fail at once.
//   - A connection from Dial: a panic in Read or Write ends the process, unless a TLS handshake
//     made the call; so does one in a Close that cuts a handshake short. Otherwise the connection
//     is replaced, but not while a call blocks that its Close does not end.
//   - The work of Transact: the transaction is aborted, and the caller gets the panic.
//   - Waiter.Wake, Flush.Done or the Done of a Sync record, under a sender of your own: the rest
//     goes on after a panic. An exit ends the process, and if it blocks everything waits.
//
// What does not reach a caller is logged, to Config.Logger or else to [log/slog.Default]. A
// panic's value from SASL or TLS is withheld, as it may hold a secret. A round of callbacks
// that has taken 30 s is logged only to a Config.Logger.
//
// Close gives blocked code 0.1 s beyond its context, the logger 0.2 s, a hook up to 0.3 s, and
// a connection or code under the producer's locks 1 s. These can add up. A strategy, Observe and
// the partitioner of a waiting record run under those locks, so a slow one holds up every call.
package weir
