package main

import (
	"os"
	"os/signal"
	"syscall"
)

// interrupts calls one step for each Ctrl-C or SIGTERM, until release is called.
// After the last step, a signal ends the process as usual.
func interrupts(steps ...func()) (release func()) {
	signals := make(chan os.Signal, len(steps))
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	released, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		defer signal.Stop(signals)
		for _, step := range steps {
			select {
			case <-signals:
				step()
			case <-released:
				return
			}
		}
	}()
	return func() {
		close(released)
		<-done
	}
}
