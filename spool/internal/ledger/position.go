package ledger

import (
	"fmt"

	"github.com/weir/weir/internal/core/planted"
	"github.com/weir/weir/spool/internal/layout"
)

// A Position is what the cluster says of a topic: the number of the first record that has not
// been committed, and the ID of the spool that said so. Each transaction carries one.
type Position struct {
	Found bool
	Next  int64
	Owner string
}

// An Identity is who asks for a position.
type Identity struct {
	Spool           string
	TransactionalID string // empty without transactions
}

// Resume returns the first record of a topic that has not been committed, or why that cannot be
// known. next and commit are the spool's own state, and p must have been fetched after earlier
// producers were fenced. ownsIt says that this process has committed a position for the topic.
//
// It rests on two rules:
//
//   - A commit is saved in the state on disk before it is sent. So if the state has no commit, its
//     next is right, and the cluster's position is not needed.
//   - A position is committed by itself before any records are. So a position that is missing
//     afterwards has been lost, and does not mean that a first commit failed.
func Resume(me Identity, next int64, commit *layout.Commit, p Position, ownsIt bool) (int64, error) {
	ours := p.Found && p.Owner == me.Spool
	switch {
	case p.Found && !ours && ownsIt:
		return 0, fmt.Errorf("another spool is using the transactional.id %q", me.TransactionalID)
	case commit == nil || commit.Position <= next:
	case commit.TransactionalID == "":
		return 0, fmt.Errorf("both state files were damaged, so any of %d records may have been committed", commit.Position-next)
	case commit.TransactionalID != me.TransactionalID:
		return 0, fmt.Errorf("%s, and only the transactional.id %q can tell", describe(commit, next), commit.TransactionalID)
	case !p.Found && !planted.Is(planted.MissingPositionGuessed):
		return 0, fmt.Errorf("%s, and the cluster no longer has the position: it has expired, or its group or topic was deleted", describe(commit, next))
	case p.Found && !ours:
		return 0, fmt.Errorf("%s, and another spool has replaced the position", describe(commit, next))
	case p.Next == commit.Position:
		return p.Next, nil
	}
	if ours && p.Next > next {
		return 0, fmt.Errorf("the cluster's position is record %d, and this directory knows only of %d: it is a copy, or was restored from a backup", p.Next, next)
	}
	return next, nil
}

func describe(commit *layout.Commit, next int64) string {
	return fmt.Sprintf("a transaction of %d records may have committed", commit.Position-next)
}
