package alarm

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// New returns a clock, which must be closed.
func New() *Clock {
	// Inside testing/synctest, time has no monotonic part, and only time.Sleep moves it.
	if now := time.Now(); now.String() == now.Round(0).String() {
		return new(Clock)
	}
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return new(Clock)
	}
	return &Clock{timer: os.NewFile(uintptr(fd), "timerfd"), fd: fd}
}

func (c *Clock) sleep(wait time.Duration) {
	if unix.TimerfdSettime(c.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil) == nil {
		var expirations [8]byte
		_, _ = c.timer.Read(expirations[:]) // SleepUntil makes up for a failure
	}
}
