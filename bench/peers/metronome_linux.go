package main

import (
	"encoding/binary"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A metronome beats at a fixed interval from start. Go's timers are too coarse
// for that, and spinning would take a core from the client. A timerfd wakes the
// sender through the network poller, as a request wakes a server's handler.
type metronome struct {
	start time.Time
	timer *os.File
	beats [8]byte
}

func startMetronome(interval time.Duration) (*metronome, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	m := &metronome{timer: os.NewFile(uintptr(fd), "timerfd")}
	every := unix.NsecToTimespec(int64(interval))

	// An absolute first beat, so that a pause here is not added to every latency.
	var now unix.Timespec
	for m.start.IsZero() || time.Since(m.start) > 5*time.Microsecond {
		m.start = time.Now()
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // the timerfd has proved the clock
	}
	first := unix.NsecToTimespec(now.Nano() + int64(interval))
	if err := unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME, &unix.ItimerSpec{Value: first, Interval: every}, nil); err != nil {
		m.stop()
		return nil, os.NewSyscallError("timerfd_settime", err)
	}
	return m, nil
}

// wait returns the number of beats since the last call, once there is one.
func (m *metronome) wait() (int, error) {
	_, err := m.timer.Read(m.beats[:])
	return int(binary.NativeEndian.Uint64(m.beats[:])), err
}

func (m *metronome) stop() { _ = m.timer.Close() }
