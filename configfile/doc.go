// Package configfile reads the settings files that teams already have into a
// [weir.Config]: Java properties, the files of kcat, librdkafka and Kafka Connect, and
// the application.properties and application.yml of Spring and Quarkus.
//
//	cfg := weir.DefaultConfig()
//	report, err := configfile.Load(&cfg, "client.properties")
//
// Settings may be changed before and after, and files loaded one over another. A
// key that means nothing to a producer, such as group.id, is listed in the [Report].
// One that weir does not know or cannot honour is an error, unless [Skip] leaves it out.
// A key that bears on security or delivery, and is not applied, is warned of; if the
// producer would go without the TLS or the login that the key asks for, it is an error.
//
// Importing the package also lets [weir.Config.Set] take JKS and PKCS12 stores,
// encrypted keys and OAuth token endpoints. They are here so that a program that
// needs none of them builds none of their libraries.
//
// # Kinds of file
//
// A file's keys tell its kind. In each list of places below, a later one wins. Of a key that is
// given twice the last wins, and two names for one setting that disagree are an error. A name
// that ends in .yml or .yaml is YAML, whose nested keys are joined with dots and lists with
// commas; an alias may stand only for a single value. Files of environment variables, JSON, INI
// and XML are refused.
//
// Java's files have its escapes, comments and continued lines. The prefixes "kafka." and
// "producer." are dropped, and the latter wins over the bare name. Keys under "consumer." and
// "admin." are ignored.
//
// A file of kcat or librdkafka has a name that only they have, such as sasl.password, and none
// that only Java has. A backslash in it is itself. If it names no partitioner, there is a warning
// that keys would move.
//
// Kafka Connect's has a key such as key.converter. The places are bootstrap.servers, "producer."
// and "producer.override.". The worker's security settings are used, with a warning, if the
// producer has no security.protocol or brokers of its own.
//
// Spring Boot's names under "spring.kafka." and "spring.kafka.producer.", and Kafka's under their
// "properties.", win over each other as in Spring. Profiles, SSL bundles, "jaas." and "classpath:"
// are errors.
//
// Spring Cloud Stream's places are Boot's, the binder's configuration and producerProperties, and
// the configuration of default.producer and of the binding, or of transaction.producer in a
// transactional binder. requiredAcks, bufferSize, batchTimeout and compressionType give way to all
// of those. The binder's brokers win unless they are localhost:9092, and its environment is read too.
//
// The places of Quarkus and MicroProfile are "kafka.", "mp.messaging.connector.NAME." and
// "mp.messaging.outgoing.CHANNEL.". The profile is QUARKUS_PROFILE, quarkus.profile or prod; of
// several the last wins, and each wins over its parents. tls-configuration-name is an error.
//
// For Spring and Quarkus, ${NAME:DEFAULT} is a variable of the environment, another key, or the
// default. If a file's bindings or channels differ in any setting, or there are over 100, the
// error lists them, and [Binding] picks one.
//
// # Keys that are warned of
//
//   - TLS or a login for a consumer, an admin client, an inactive profile or an application's own prefix.
//   - A setting in a place that its framework does not read, such as spring.kafka.producer.linger.ms.
//   - transaction-id-prefix and its like, until transactional.id is set.
//   - A framework's own partitioning or waiting, such as partitionKeyExpression, and spring.config.import.
//   - An ignored setting whose absence can be felt, such as interceptor.classes.
//   - An ID with quotes or a comment in its value, and a Windows path with single backslashes.
package configfile
