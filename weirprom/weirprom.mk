# promtool comes with Prometheus. It is looked for in bin/, and then on the PATH.

PROMTOOL ?= $(or $(wildcard $(CURDIR)/bin/promtool),promtool)

.PHONY: alerts-test

alerts-test: ## Test the alert rules; it needs promtool
	@command -v '$(PROMTOOL)' >/dev/null || { echo "no $(PROMTOOL): install Prometheus, or set PROMTOOL" >&2; exit 1; }
	'$(PROMTOOL)' check rules weirprom/alerts.yml
	'$(PROMTOOL)' test rules weirprom/alerts_test.yml
	PROMTOOL="$$(command -v '$(PROMTOOL)')" go test -count 1 -run RealProducer ./weirprom
