package ledger

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/spool/internal/layout"
)

func TestOnlyAFaultOfTheRecordItselfIsFinal(t *testing.T) {
	type failure = accumulator.DeliveryError
	const rejected = accumulator.CauseRejected
	for i, c := range []struct {
		failure failure
		want    Verdict
	}{
		{failure{Cause: accumulator.CauseUnreachable, OwnDeadline: true}, Expired},
		{failure{Cause: accumulator.CauseUnreachable}, Stuck},
		{failure{Cause: accumulator.CauseAborted}, Withdrawn},
		{failure{Cause: rejected, Err: kerr.InvalidRecord, Records: 1}, Rejected},
		{failure{Cause: rejected, Err: kerr.InvalidRecord, Records: 3}, Suspect},
		{failure{Cause: rejected, Err: kerr.InvalidRecord, MaybeWritten: true, Records: 3}, Stuck},
		{failure{Cause: rejected, Err: kerr.InvalidRecord, MaybeWritten: true, Records: 1}, Rejected},
		{failure{Cause: rejected, Err: accumulator.ErrRecordTooLarge, Records: 1}, Rejected},
		{failure{Cause: rejected, Err: accumulator.ErrRecordTooLarge, Records: 2}, Stuck},
		{failure{Cause: rejected, Err: kerr.TopicAuthorizationFailed, Partition: unassigned}, Stuck},
		{failure{Cause: rejected, Err: errors.New("the partitioner panicked"), Partition: unassigned}, Rejected},
		{failure{Cause: rejected, Err: errors.New("too old for an ID"), Partition: unassigned, Address: "broker"}, Stuck},
	} {
		if got := Judge(&c.failure, false); got != c.want {
			t.Errorf("case %d: got %d, want %d", i, got, c.want)
		}
	}
}

func TestARecordBesideAnExpiredOneHasNotFailedAlone(t *testing.T) {
	for _, err := range []error{kerr.InvalidRecord, kerr.InvalidTimestamp, accumulator.ErrRecordTooLarge} {
		for maybeWritten, want := range map[bool]Verdict{false: Suspect, true: Stuck} {
			failure := accumulator.DeliveryError{Cause: accumulator.CauseRejected, Err: err, Records: 1, MaybeWritten: maybeWritten}
			if got := Judge(&failure, true); got != want {
				t.Errorf("%v, maybe written %v: got %d, want %d", err, maybeWritten, got, want)
			}
		}
	}
}

func TestWhereATopicGoesOn(t *testing.T) {
	inDoubt := &layout.Commit{TransactionalID: "id", Position: 20}
	for _, c := range []struct {
		commit   *layout.Commit
		position Position
		ownsIt   bool
		want     string
	}{
		{nil, Position{}, false, "10 <nil>"},
		{nil, Position{true, 99, "another"}, false, "10 <nil>"},
		{nil, Position{true, 99, "another"}, true, "another spool is using"},
		{nil, Position{true, 11, "me"}, false, "restored"},
		{inDoubt, Position{true, 20, "me"}, false, "20 <nil>"},
		{inDoubt, Position{true, 10, "me"}, false, "10 <nil>"},
		{inDoubt, Position{true, 8, "me"}, false, "10 <nil>"}, // two were set aside since
		{inDoubt, Position{true, 15, "me"}, false, "restored"},
		{inDoubt, Position{true, 20, "another"}, false, "replaced"},
		{inDoubt, Position{}, false, "no longer has"},
		{&layout.Commit{TransactionalID: "id", Position: 10}, Position{}, false, "10 <nil>"}, // it had no records
	} {
		next, err := Resume(Identity{"me", "id"}, 10, c.commit, c.position, c.ownsIt)
		if got := fmt.Sprint(next, " ", err); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestHoweverManyTopicsAreStuckAnotherFindsRoom(t *testing.T) {
	const budget, record = Budget(1 << 30), 100_000
	var used int64
	held := make([]int64, 50)
	for grown := true; grown; {
		grown = false
		for i := range held {
			if budget.Admits(used, held[i], record) {
				used, held[i], grown = used+record, held[i]+record, true
			}
		}
	}
	if !budget.Admits(used, record, record) || used < int64(budget)/10*9 {
		t.Errorf("they have stopped at %d bytes", used)
	}
}
