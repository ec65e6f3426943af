# Go fuzzes one target at a time. FUZZ picks some by name, for example:
#   make fuzz FUZZ=Accumulator FUZZTIME=30s

FUZZTIME ?= 5m
FUZZ ?=

.PHONY: fuzz

fuzz: ## Run each fuzz target for FUZZTIME (5m)
	@set -e; \
	list=$$(go test -list '^Fuzz.*$(FUZZ)' ./fuzz); \
	targets=$$(echo "$$list" | grep '^Fuzz') || { echo "no fuzz target matches '$(FUZZ)'" >&2; exit 1; }; \
	for target in $$targets; do \
		echo "== $$target"; \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime '$(FUZZTIME)' -fuzzminimizetime 1s ./fuzz; \
	done
