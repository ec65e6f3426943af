// Package weirtest runs a Kafka cluster inside a test, so that code which uses a
// real [weir.Producer] can be tried against outages that are hard to come by.
//
// The cluster lives in memory. Inside [testing/synctest] it runs in virtual time,
// and two minutes of outage take a few milliseconds:
//
//	synctest.Test(t, func(t *testing.T) {
//		cluster := weirtest.New(t)
//		cluster.CreateTopic("orders", 1)
//		producer := cluster.NewProducer(cluster.Config())
//		cluster.Inject(fault.StoreSilently())
//
//		_, err := producer.ProduceSync(t.Context(), weir.Record{Topic: "orders"})
//		if !errors.Is(err, weir.ErrExpired) {
//			t.Errorf("got %v, want an expiry", err)
//		}
//		cluster.Verify()
//	})
//
// # Producers
//
// [Cluster.Config] returns settings that lead to the cluster. Give them to code
// that makes its own producer, and see what it sent with [Cluster.Records]. Or give
// them to [Cluster.NewProducer], whose producer also notes each record and its
// result, so that [Cluster.Verify] can hold them against the log.
//
// # Faults
//
// [Cluster.Inject] takes the faults of package [fault], all but [fault.Pause],
// [fault.MoveCoordinator] and [fault.Fence], which only package sim can play.
//
// # What fails a test
//
// Brokers decode every batch, with code that shares nothing with the producer's
// encoder, and a malformed one fails the test. So does a mistake in the use of the
// cluster, such as a fault in a topic that does not exist.
//
// # Limits
//
// The cluster keeps every record in memory until the test ends. It has no replicas,
// TLS or SASL. It is built on kfake, from franz-go.
package weirtest
