package agenda_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/agenda"
)

type task struct {
	name  string
	due   time.Duration
	entry agenda.Entry[task]
}

func TestAgendaAgreesWithAScan(t *testing.T) {
	var (
		a     agenda.Agenda[task]
		tasks [40]task
	)
	for i := range tasks {
		tasks[i].due = agenda.Never
	}
	random := rand.New(rand.NewPCG(1, 1))
	for now := range time.Duration(20_000) {
		e := &tasks[random.IntN(len(tasks))]
		switch random.IntN(8) {
		case 0:
			e.due = agenda.Never
			a.Cancel(&e.entry)
		case 1:
			e.due = agenda.Never
			a.Set(&e.entry, e, e.due)
		case 2, 3, 4: // in order
			e.due = now + 50
			a.Set(&e.entry, e, e.due)
		default:
			e.due = now + time.Duration(random.IntN(60)) - 5
			a.Set(&e.entry, e, e.due)
		}

		earliest := agenda.Never
		for i := range tasks {
			earliest = min(earliest, tasks[i].due)
		}
		if got := a.Next(); got != earliest {
			t.Fatalf("at %d: Next is %d, want %d", now, got, earliest)
		}
		switch popped := a.Pop(now); {
		case (popped != nil) != (earliest <= now), popped != nil && popped.due != earliest:
			t.Fatalf("at %d: popped %+v, and the earliest is due at %d", now, popped, earliest)
		case popped != nil:
			popped.due = agenda.Never
		}
	}
}

func TestEqualTimesKeepTheirOrder(t *testing.T) {
	var a agenda.Agenda[task]
	tasks := []*task{{name: "a"}, {name: "b"}, {name: "c"}}
	for _, e := range tasks {
		a.Set(&e.entry, e, 7)
	}
	a.Set(&tasks[0].entry, tasks[0], 7) // no change, so no loss of place

	var got []string
	for e := a.Pop(7); e != nil; e = a.Pop(7) {
		got = append(got, e.name)
	}
	if want := []string{"a", "b", "c"}; !slices.Equal(got, want) {
		t.Errorf("popped %v, want %v", got, want)
	}
}

func TestNeverIsNeverDue(t *testing.T) {
	var (
		a agenda.Agenda[task]
		e task
	)
	a.Set(&e.entry, &e, agenda.Never)
	if got := a.Pop(agenda.Never); got != nil {
		t.Errorf("popped %+v", got)
	}
}
