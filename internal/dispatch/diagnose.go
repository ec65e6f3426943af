package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/accumulator"
)

// An inquest looks into one expiry.
type inquest struct {
	*Dispatcher
	accumulator.Expiry
	t    *topic
	p    *partition // nil if the topic has no such partition
	life span
}

// diagnose names what took most of an expired batch's life, and mentions the runner-up.
func (d *Dispatcher) diagnose(e accumulator.Expiry, t *topic, p *partition) {
	q := inquest{d, e, t, p, span{e.Batch.Created(), d.now}}
	losses := q.losses()
	main := q.culprit(losses)
	f := q.describe(main)
	text := f.evidence + ". " + q.advice(main, f, losses)
	if i := slices.IndexFunc(losses, func(s spell) bool { return s.obstacle != main.obstacle }); i >= 0 && losses[i].lost() >= e.Age/200 {
		text += " Also: " + q.describe(losses[i]).evidence + "."
	}
	if e.Early {
		text += fmt.Sprintf(" Under expiry.policy legacy the limit is request.timeout.ms, which is %v.", d.cfg.RequestTimeout)
	}
	if e.Batch.Partition() == accumulator.Unassigned {
		text += " Partition -1 means that none could be chosen."
	}
	e.Err.Cause, e.Err.Diagnosis, e.Err.Err = f.cause, text, cmp.Or(main.err, e.Err.Err)
	q.blame(main)
}

// blame names in the error the broker that the main loss is down to.
func (q *inquest) blame(main spell) {
	switch {
	case main.broker != nil:
		q.Err.Broker, q.Err.Address = main.broker.id, main.address
	case q.leader() != nil && main.kind != noIdentity:
		q.Err.Address = q.p.leader.address
	default:
		q.Err.Address = q.control.address
	}
}

func (q *inquest) leader() *broker {
	if q.p == nil {
		return nil
	}
	return q.p.leader
}

// losses sums what each obstacle took of the batch's life, largest first.
func (q *inquest) losses() history {
	var own history
	switch {
	case q.t.answered && q.t.err == nil && int(q.Batch.Partition()) >= q.t.count:
		own = own.add(q.life, q.missingPartition())
	case q.p != nil:
		own = own.add(q.life, q.p.history...).add(q.life, q.leaderSpells(q.p)...)
	}
	// The control connection and the topic matter only while the batch lacked a
	// leader or a producer ID. Each explains that time better than the next.
	unready := max(q.Err.Stages.Metadata, q.control.identifiedAt-q.life.from)
	if q.identity.wanted {
		unready = q.Age
	}
	losses := history{}.add(q.life, q.brokerSpells(&q.control.broker)...).add(q.life, q.identitySpell())
	losses = append(losses.add(q.life, q.t.history...).add(q.life, q.topicSpell(q.t)), own...)
	for i := range losses {
		s := &losses[i]
		if s.broker == nil || s.broker == &q.control.broker {
			s.gaps += max(s.lost()-unready, 0)
			unready -= s.lost()
		}
		if s.kind == connecting { // counted below, as one
			unready, s.gaps = unready+s.lost(), s.to-s.from
		}
	}
	losses, linger := losses.add(q.life, q.pauses...).add(q.life, q.joinSpell(q.p)), q.Err.Stages.Linger
	losses = append(losses, q.lasting(connecting, min(unready, q.Age-linger)), q.lasting(lingering, linger))
	slices.SortStableFunc(losses, func(x, y spell) int { return cmp.Compare(y.lost(), x.lost()) })
	// A short linger or connection is no trouble.
	return slices.DeleteFunc(losses, func(s spell) bool {
		return s.lost() <= 0 || (s.kind == lingering || s.kind == connecting) && s.lost() < q.Age/4
	})
}

func (q *inquest) lasting(kind obstacleKind, length time.Duration) spell {
	return spell{obstacle: obstacle{kind: kind}, span: span{q.life.to - length, q.life.to}}
}

// culprit picks the largest loss, or a backlog if more time is left unexplained.
func (q *inquest) culprit(losses history) spell {
	rest := q.lasting(backlog, q.Age-losses.lost())
	main := rest
	for _, s := range losses {
		// A quota costs more than its pauses, and without a leader there is no backlog.
		if s.lost() >= rest.lost() || s.kind == throttled && s.lost() >= q.Age/4 || q.leader() == nil {
			// An error says more than the ordinary waits before it.
			if main.kind == backlog || (main.kind == lingering || main.kind == connecting) && s.err != nil {
				main = s
			}
		}
	}
	if main.kind == backlog && q.leader() == nil {
		main = q.lasting(connecting, q.Age)
	}
	// A pause shows only from when a timer was due, and it looks like silence or
	// slowness elsewhere. So a little of it outweighs all that no error proves.
	for _, s := range losses {
		if proven := main.err != nil || main.kind == throttled; s.kind == frozen && (s.lost() > q.Age/2 || s.lost() >= q.Age/10 && !proven) {
			return s
		}
	}
	return main
}
