package sim_test

import (
	"testing"
	"time"

	"github.com/weir/weir/fault"
	"github.com/weir/weir/sim"
)

// Under the first protocol, a late InitProducerId makes the coordinator forget how the last
// transaction ended. INVALID_TXN_STATE to a repeated commit then does not mean that it was aborted.
func TestACommitThatItsCoordinatorHasForgottenIsUnknown(t *testing.T) {
	s := transfers(1,
		// A lost answer, so that the next begin asks for a new epoch.
		sim.TimedFault{At: 900 * ms, Fault: fault.StoreSilently()}, sim.TimedFault{At: 1500 * ms, Fault: fault.Heal()},
		// That request arrives between the two attempts to commit.
		sim.TimedFault{At: time.Minute + 2*ms, Fault: fault.DeliverLate(1600 * ms)}, sim.TimedFault{At: time.Minute + 4*ms, Fault: fault.Heal()},
		sim.TimedFault{At: time.Minute + 900*ms, Fault: fault.StoreSilently()}, sim.TimedFault{At: time.Minute + 1500*ms, Fault: fault.Heal()},
	)
	s.Transactions.Group = ""
	if second := play(t, s).Transactions[1]; second.Outcome != sim.OutcomeUnknown || second.Visible != 2 {
		t.Errorf("%+v", second)
	}
}
