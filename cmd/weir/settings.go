package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/weir/weir"
)

// settingsFlags are the flags with which every command takes producer settings.
type settingsFlags struct {
	overrides []string
}

func (f *settingsFlags) register(set *pflag.FlagSet) {
	set.StringArrayVarP(&f.overrides, "set", "X", nil, "a producer setting as `NAME=VALUE`, such as linger.ms=50; repeatable")
}

// given reports whether the command line has any setting.
func (f *settingsFlags) given() bool { return len(f.overrides) > 0 }

// apply changes cfg by the settings of the command line.
func (f *settingsFlags) apply(cfg *weir.Config) error { return applySettings(cfg, f.overrides) }

// applySettings applies the values of -X in order.
func applySettings(cfg *weir.Config, settings []string) error {
	for _, setting := range settings {
		name, value, found := strings.Cut(setting, "=")
		// What follows a mistaken separator may be a password.
		name = strings.TrimSpace(name)
		if i := strings.IndexAny(name, ": \t"); i >= 0 {
			name, found = name[:i], false
		}
		if !found {
			return fmt.Errorf("-X %s: want NAME=VALUE, such as linger.ms=50", name)
		}
		if err := cfg.Set(name, value); err != nil {
			return flagError("-X", err)
		}
	}
	return nil
}

// flagError puts the flag in place of the library's prefix, which the console
// would otherwise print twice.
func flagError(flag string, err error) error {
	return fmt.Errorf("%s: %s", flag, strings.TrimPrefix(err.Error(), "weir: "))
}
