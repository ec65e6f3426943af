package main

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"runtime/pprof"
)

// startProfiles starts each profile whose path is not empty. They are written by stop.
func startProfiles(cpuPath, mutexPath string) (stop func() error, err error) {
	var cpu, mutex bytes.Buffer
	if cpuPath != "" {
		err = pprof.StartCPUProfile(&cpu)
	}
	if mutexPath != "" {
		runtime.SetMutexProfileFraction(1)
	}
	return func() (err error) {
		if cpuPath != "" {
			pprof.StopCPUProfile()
			err = os.WriteFile(cpuPath, cpu.Bytes(), 0o666)
		}
		if mutexPath != "" {
			err = errors.Join(err, pprof.Lookup("mutex").WriteTo(&mutex, 0), os.WriteFile(mutexPath, mutex.Bytes(), 0o666))
		}
		return err
	}, err
}
