# Targets that run Apache Kafka; see docs/interop.md. They need a JDK (17 or
# later) and Maven. KAFKA_VERSION picks the broker's release.

KAFKA_PORT ?= 9092

.PHONY: interop kafka kafka-stop

# One package at a time: the tests of real timeouts should have the machine.
interop: ## Test against Apache Kafka and the Java client
	KAFKA_VERSION=$(KAFKA_VERSION) go test -tags interop -count 1 -p 1 -timeout 20m ./interop/...

kafka: ## Leave a Kafka broker running on 127.0.0.1:9092
	@go run ./interop/cmd/kafka -port $(KAFKA_PORT) -version "$(KAFKA_VERSION)" start

kafka-stop: ## Stop that broker and delete its data
	@go run ./interop/cmd/kafka stop
