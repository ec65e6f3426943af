package cputime

import (
	"syscall"
	"time"
)

// Used returns the user and system time of this process, on all threads.
func Used() time.Duration {
	var created, exited, kernel, user syscall.Filetime
	process, _ := syscall.GetCurrentProcess() // a constant, with every right
	_ = syscall.GetProcessTimes(process, &created, &exited, &kernel, &user)
	const tick = 100 * time.Nanosecond
	return tick * (time.Duration(kernel.HighDateTime+user.HighDateTime)<<32 + time.Duration(kernel.LowDateTime) + time.Duration(user.LowDateTime))
}
