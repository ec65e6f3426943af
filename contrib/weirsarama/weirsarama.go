// Package weirsarama gives a program that is written for sarama's producers a
// [weir.Producer], by a change of one constructor:
//
//	producer, err := weirsarama.NewSyncProducer(brokers, conf) // was sarama.NewSyncProducer
//
// weir batches, sends and retries the messages. A [sarama.Client] still looks up each
// topic's partitions, and the program's own [sarama.Partitioner] chooses among them, so
// that no message changes its partition. An option that weir cannot honour is refused
// with a [sarama.ConfigurationError] that names it.
//
// A broker's refusal, a missing topic and a missing leader are each a bare [sarama.KError], as in
// sarama, and their diagnosis goes to [sarama.Logger]. A failed lookup gives the error of sarama's
// client. Any other failure to deliver wraps a [*weir.DeliveryError].
//
// docs/guide/migrating.md lists what differs from sarama.
package weirsarama

import (
	"github.com/IBM/sarama"

	"github.com/weir/weir"
)

// NewAsyncProducer takes the place of [sarama.NewAsyncProducer].
func NewAsyncProducer(addrs []string, conf *sarama.Config) (sarama.AsyncProducer, error) {
	return Tuned(nil).NewAsyncProducer(addrs, conf)
}

// NewAsyncProducerFromClient takes the place of [sarama.NewAsyncProducerFromClient].
// weir starts from the brokers that the client knows now, since a client does not tell its seeds.
// If they may all change their addresses, set Brokers with [Tuned].
func NewAsyncProducerFromClient(client sarama.Client) (sarama.AsyncProducer, error) {
	return Tuned(nil).NewAsyncProducerFromClient(client)
}

// NewSyncProducer takes the place of [sarama.NewSyncProducer]. The producer is a
// [sarama.SyncProducerContext] too.
func NewSyncProducer(addrs []string, conf *sarama.Config) (sarama.SyncProducer, error) {
	return Tuned(nil).NewSyncProducer(addrs, conf)
}

// NewSyncProducerFromClient takes the place of [sarama.NewSyncProducerFromClient].
// It finds the brokers as [NewAsyncProducerFromClient] does.
func NewSyncProducerFromClient(client sarama.Client) (sarama.SyncProducer, error) {
	return Tuned(nil).NewSyncProducerFromClient(client)
}

// Tuned makes producers with settings that sarama lacks, such as a delivery timeout.
// The function is given the settings that stand for the sarama.Config, and may change them.
// A DeliveryTimeout takes the place of sarama's rule for when to give up in an outage.
// Its Partitioner has no effect, and transactions must be asked for in the sarama.Config.
type Tuned func(*weir.Config)

// NewAsyncProducer is [NewAsyncProducer] with these settings.
func (tune Tuned) NewAsyncProducer(addrs []string, conf *sarama.Config) (sarama.AsyncProducer, error) {
	if conf == nil {
		conf = sarama.NewConfig()
	}
	return asAsync(open(addrs, conf, nil, tune))
}

// NewAsyncProducerFromClient is [NewAsyncProducerFromClient] with these settings.
func (tune Tuned) NewAsyncProducerFromClient(client sarama.Client) (sarama.AsyncProducer, error) {
	return asAsync(openFromClient(client, tune))
}

// NewSyncProducer is [NewSyncProducer] with these settings.
func (tune Tuned) NewSyncProducer(addrs []string, conf *sarama.Config) (sarama.SyncProducer, error) {
	if conf == nil {
		conf = sarama.NewConfig()
		conf.Producer.Return.Successes = true
	}
	if err := checkForSync(conf); err != nil {
		return nil, err
	}
	return asSync(open(addrs, conf, nil, tune))
}

// NewSyncProducerFromClient is [NewSyncProducerFromClient] with these settings.
func (tune Tuned) NewSyncProducerFromClient(client sarama.Client) (sarama.SyncProducer, error) {
	if err := checkForSync(client.Config()); err != nil {
		return nil, err
	}
	return asSync(openFromClient(client, tune))
}
