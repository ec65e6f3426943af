//go:build interop

package judge

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/weir/weir/accumulator"
)

// javaOverhead bounds what Java sets aside for a batch of one of these records,
// beyond its key and value: the batch's header, the longest record header, the
// length fields and three headers.
const javaOverhead = 61 + 21 + 5 + 3*4

// randomSchedule returns the schedule of a seed. It avoids the differences that
// TestDeliberateDifferences lists, and nothing else.
//
// Times are a few ticks and batches a few records, so that steps often fall on
// the very millisecond or byte at which a rule changes its answer.
func randomSchedule(seed uint64, policy accumulator.Policy) string {
	random := rand.New(rand.NewPCG(seed, uint64(policy)))
	var text strings.Builder
	write := func(line ...any) { fmt.Fprintln(&text, line...) }
	retry := func(broker int) {
		if policy == accumulator.PolicyBatch {
			write("pass", 0) // so that no error finds a batch past its deadline
		}
		write("retry", broker)
	}

	tick := []int{1, 1, 1, 1000}[random.IntN(4)]
	batchSize := javaOverhead + 10 + random.IntN([]int{50, 300, 20_000}[random.IntN(3)])
	linger := random.IntN(8)
	timeout := 1 + random.IntN(25)
	if policy == accumulator.PolicyBatch {
		timeout += linger
	}
	brokers, partitions := 1+random.IntN(3), 1+random.IntN(5)
	write("begin", batchSize, linger*tick, timeout*tick, random.IntN(6)*tick, random.IntN(2), brokers, partitions)

	everyone := 1<<brokers - 1
	outages := random.Float64() // the share of passes in which brokers are missing
	for range 20 + random.IntN(100) {
		switch step := random.IntN(100); {
		case step < 35:
			room := (batchSize-javaOverhead)>>random.IntN(5) + 1
			key := random.IntN(min(room, 12)) - 1
			value := random.IntN(room-max(key, 0)+1) - 1
			timestamp := random.IntN(1 << random.IntN(31))
			write("append", random.IntN(partitions), timestamp, key, value, max(0, random.IntN(8)-4))
		case step < 55:
			write("advance", max(0, random.IntN(7)*tick+random.IntN(3)-1))
		case step < 57:
			write("advance", random.IntN(2*timeout*tick))
		case step < 85 && random.Float64() < outages:
			write("pass", random.IntN(everyone))
		case step < 85:
			write("pass", everyone)
		case step < 92:
			write("ack", random.IntN(brokers))
		default:
			retry(random.IntN(brokers))
		}
	}
	// Every record gets an outcome.
	for broker := range brokers {
		retry(broker)
	}
	write("advance", (linger+timeout+6)*tick+1)
	write("pass", 0)
	write("end")
	return text.String()
}
