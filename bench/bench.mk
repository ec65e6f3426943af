# The comparison with other producers. Flags go in BENCH, for example:
#   make bench BENCH='-workloads small,keyed -clients weir,franz-go'
# confluent-kafka-go takes part where cgo works.

BENCH_TAGS ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),confluent)

.PHONY: bench bench-chart bench-test bin/peers

bin/peers:
	go -C bench/peers build -tags '$(BENCH_TAGS)' -o '$(CURDIR)/$@' .

bench: bin/peers ## Measure weir beside the other producers, into bin/bench.json
	@bin/peers -json bin/bench.json $(BENCH)

bench-chart: ## Draw bin/bench.json as bin/bench.svg
	go -C bench/peers run ./chart '$(CURDIR)/bin/bench.json' > bin/bench.svg

bench-test: ## Test the comparison itself
	go -C bench/peers test -tags '$(BENCH_TAGS)' ./...
