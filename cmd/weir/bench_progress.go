package main

import (
	"fmt"
	"time"

	"github.com/weir/weir/bench"
)

// logEvery spaces the lines of progress where there is no terminal, so that a short run prints none.
const logEvery = 10 * time.Second

// benchProgress shows how far a benchmark has come.
type benchProgress struct {
	console *console
	now     func() time.Time

	last          bench.Progress
	start, logged time.Time
}

func (b *benchProgress) show(p bench.Progress) {
	now := b.now()
	if b.last = p; p.Done == 0 {
		b.start, b.logged = now, now
	}
	line := fmt.Sprintf("%d of %d runs done", p.Done, p.Total)
	if p.Done > 0 {
		left := now.Sub(b.start) / time.Duration(p.Done) * time.Duration(p.Total-p.Done)
		line += fmt.Sprintf(", about %v left", max(left.Round(time.Second), time.Second))
	}
	switch {
	case b.console.width != nil:
		b.console.status(line)
	case now.Sub(b.logged) >= logEvery && p.Done < p.Total:
		b.console.notify(line)
		b.logged = now
	}
}
