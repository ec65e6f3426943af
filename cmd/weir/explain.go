package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/weir/internal/explain"
	"github.com/weir/weir/cmd/weir/internal/explain/clients"
	"github.com/weir/weir/cmd/weir/internal/format"
)

type explainFlags struct {
	settings        settingsFlags
	json            bool
	scenario, cause string
	readFor         time.Duration
}

func newExplainCommand() *cobra.Command {
	var flags explainFlags
	cmd := &cobra.Command{
		Use:   "explain [flags] [TEXT | FILE...]",
		Short: "Say what a producer's error means, and what likely caused it",
		Long: `Explain a producer's expiry, timeout or refusal. It knows the Java client with Spring,
Connect, Streams and Flink; librdkafka and its bindings; kafka-python, aiokafka, KafkaJS,
franz-go, sarama, kafka-go and weir. Give the error as text, or a log in files or on
standard input. Stack traces, JSON and wrapped lines can stay as they are.

An input is read to its end. For one that has none, Ctrl-C, SIGTERM or the end of --for
stops the reading, and what has been read is explained.

With -F or -X, the error is held against the settings of the producer that gave it.
What they leave out is taken to be that client's default, not weir's.

With --scenario, an expiry is also written as a file that weir sim plays to the same
message, under its likeliest cause or that of --cause.

The exit status is 0 if anything was explained; 1 if nothing was recognised, the input
could not be read or the scenario could not be made; and 2 for wrong usage.`,
		Example: `  weir explain 'Expiring 1 record(s) for orders-0:120000 ms has passed since batch creation'
  weir explain -F producer.properties app.log
  kubectl logs -f my-pod | weir explain --for 1m --json
  weir explain app.log --scenario incident.yaml --cause backlog && weir sim incident.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error { return runExplain(cmd, &flags, args) },
	}
	flags.settings.register(cmd.Flags())
	cmd.Flags().BoolVar(&flags.json, "json", false, "print the explanation as one line of JSON")
	cmd.Flags().StringVar(&flags.scenario, "scenario", "", "write the incident as a scenario to `FILE`; - prints only the scenario")
	cmd.Flags().StringVar(&flags.cause, "cause", "", "the scenario's cause, by its `NAME` or its number in the list")
	cmd.Flags().DurationVar(&flags.readFor, "for", 0, "stop reading after this `DURATION`, and explain what has come")
	return cmd
}

func runExplain(cmd *cobra.Command, flags *explainFlags, args []string) error {
	if err := flags.check(); err != nil {
		return usageError{err}
	}
	var given explain.Settings
	if flags.settings.given() {
		var err error
		if given, err = clients.Given(flags.settings.apply); err != nil {
			return usagef("%w\nOnly timeouts, linger.ms and the retry settings bear on an explanation; -X can give those alone.", err)
		}
	}
	var log explain.Log
	if isPaste(args) {
		_ = log.Read("", strings.NewReader(strings.Join(args, " "))) // a string cannot fail
	} else if err := readLogs(cmd, &log, args, flags.readFor); err != nil {
		return err
	}
	report := log.Report(given)
	if log.Binary() && len(report.Findings) > 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "weir: an input has NUL bytes, so evidence may have been missed; "+
			"if it is compressed, or UTF-16 without a byte order mark, convert it first")
	}

	var err error
	switch {
	case flags.scenario == "-":
	case flags.json:
		err = json.NewEncoder(cmd.OutOrStdout()).Encode(report)
	default:
		err = writeExplanation(cmd.OutOrStdout(), report, flags.scenario == "")
	}
	switch {
	case len(report.Findings) == 0:
		return unrecognised(args, report.Lines, log.Binary())
	case err != nil || flags.scenario == "":
		return err
	}
	return writeIncident(cmd, flags, &report)
}

// check also takes the Python clients' names for the settings, which have underscores.
func (f *explainFlags) check() error {
	for i, setting := range f.settings.overrides {
		if name, value, ok := strings.Cut(setting, "="); ok && !strings.ContainsAny(name, ".[") {
			f.settings.overrides[i] = strings.ReplaceAll(name, "_", ".") + "=" + value
		}
	}
	switch {
	case f.readFor < 0:
		return errors.New("--for must not be negative")
	case f.cause != "" && f.scenario == "":
		return errors.New("--cause is that of a scenario: give --scenario FILE too")
	case f.scenario == "-" && f.json:
		return errors.New("--scenario - and --json both print: give the scenario a file")
	}
	return checkScenarioFile(f.scenario)
}

func unrecognised(args []string, lines int64, binary bool) error {
	const known = "no error of a Kafka producer that weir knows"
	switch pasted := isPaste(args); {
	case pasted && !strings.ContainsAny(strings.Join(args, ""), " \n"):
		return usagef("%s: no such file, and %s", args[0], known)
	case lines == 0:
		return errors.New("the input is empty")
	case pasted:
		return errors.New("the text names no file, and has " + known)
	case binary:
		return fmt.Errorf("found %s; the input is not text, so unpack it if it is compressed", known)
	}
	return fmt.Errorf("found %s in %s", known, format.Count(lines, "line"))
}
