# Long runs of the simulator; see docs/guarantees.md.

SCHEDULES ?= 250000

.PHONY: soak planted

soak: ## Check the contract on 250,000 random fault schedules, and a tenth as many with transactions
	go test -v -count 1 -timeout 2h -run 'TestRandom(SchedulesKeepTheContract|TransactionsAreAllOrNothing)' ./sim -schedules $(SCHEDULES)

planted: ## Plant bugs in the producer, and see the simulator catch each
	go test -v -count 1 -timeout 1h -run TestPlantedBugsAreCaught ./sim -plant
