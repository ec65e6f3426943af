package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// version is set by a release build, with -ldflags "-X main.version=v1.2.3".
// Without that, the version is the one that the go command recorded.
var version string

func describeBuild() string {
	var recorded string
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", cmp.Or(version, recorded, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
