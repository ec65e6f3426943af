package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
)

type configFlags struct {
	brokers  []string
	settings settingsFlags
	json     bool
}

func newConfigCommand() *cobra.Command {
	var flags configFlags
	cmd := &cobra.Command{
		Use:   "config [-F FILE] [flags]",
		Short: "Check settings, and print those in effect",
		Long: `Print the settings in effect as NAME=VALUE lines, under their Java names and with
secrets hidden, and list the keys that were ignored. Risky combinations are warned
of on standard error. Key stores and certificates are read; no broker is contacted.

The exit status is 0 if a producer would take the settings, even with warnings, and
2 if it would not.`,
		Example: `  weir config
  weir config -F client.properties -X linger.ms=50`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usagef("give a file with -F, and a setting with -X")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return showConfig(cmd, &flags) },
	}
	set := cmd.Flags()
	set.SortFlags = false
	flags.settings.register(set)
	set.StringSliceVarP(&flags.brokers, "brokers", "b", nil, "bootstrap brokers, as `HOST:PORT`[,...]")
	set.BoolVar(&flags.json, "json", false, "print JSON instead of text")
	return cmd
}

// A configReport is what the command prints. Its lists are never null.
type configReport struct {
	Settings map[string]string `json:"settings"`
	Ignored  []string          `json:"ignored"`
	Warnings []string          `json:"warnings"`
}

func showConfig(cmd *cobra.Command, flags *configFlags) error {
	report, err := flags.report()
	if err != nil {
		return usageError{err}
	}
	if flags.json {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(report)
	}
	err = report.writeText(cmd.OutOrStdout())
	console := newConsole(cmd.ErrOrStderr())
	for _, warning := range report.Warnings {
		console.notify("warning: " + warning)
	}
	return err
}

func (f *configFlags) report() (configReport, error) {
	cfg := weir.DefaultConfig(f.brokers...)
	if err := f.settings.apply(&cfg); err != nil {
		return configReport{}, err
	}
	report := configReport{
		Settings: cfg.Settings(),
		Ignored:  append([]string{}, slices.Concat(f.settings.read.Ignored, cfg.Ignored())...),
		Warnings: append([]string{}, slices.Concat(f.settings.fileWarnings(&cfg), cfg.Warnings())...),
	}
	// Many a file leaves the brokers to the command line.
	if len(cfg.Brokers) == 0 {
		cfg.Brokers = []string{"any.invalid"}
	}
	_, _, err := cfg.Parts()
	return report, err
}

func (r configReport) writeText(out io.Writer) error {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.Settings)) {
		fmt.Fprintf(&text, "%s=%s\n", name, printable(r.Settings[name]))
	}
	for _, name := range r.Ignored {
		fmt.Fprintf(&text, "# ignored: %s\n", printable(name))
	}
	_, err := io.WriteString(out, text.String())
	return err
}
