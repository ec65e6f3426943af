//go:build !linux

package main

import (
	"runtime"
	"time"
)

// A metronome beats at a fixed interval from start. Go's timers are too coarse
// for that, so it spins, and the CPU time of a paced trial means nothing here.
type metronome struct {
	start    time.Time
	interval time.Duration
	beats    int
}

func startMetronome(interval time.Duration) (*metronome, error) {
	return &metronome{start: time.Now(), interval: interval}, nil
}

// wait returns the number of beats since the last call, once there is one.
func (m *metronome) wait() (int, error) {
	for before := m.beats; ; runtime.Gosched() {
		if m.beats = int(time.Since(m.start) / m.interval); m.beats > before {
			return m.beats - before, nil
		}
	}
}

func (*metronome) stop() {}
