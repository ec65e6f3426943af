package bench

import (
	"context"
	"errors"
)

// Fit measures the link to the plan's cluster, in a real run of a few seconds that
// writes to its topic. It returns the plan for the simulator: with that Link, and
// with the topic's number of partitions in its Workload.
func Fit(_ context.Context, plan Plan) (Plan, error) {
	return plan, errors.ErrUnsupported
}
