//go:build unix

package cputime

import (
	"syscall"
	"time"
)

// Used returns the user and system time of this process, on all threads.
func Used() time.Duration {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // fails only on a bad argument
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}
