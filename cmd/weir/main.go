// Weir sends lines to Kafka. Run "weir help" for its commands.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

func subcommands() []*cobra.Command {
	return []*cobra.Command{
		newProduceCommand(),
		newBenchCommand(),
		newSimCommand(),
		newExplainCommand(),
		newDoctorCommand(),
		newConfigCommand(),
	}
}

const (
	exitOK     = 0
	exitFailed = 1 // a subcommand's RunE returned an error
	exitUsage  = 2 // cobra refused the arguments, or RunE returned a usageError
)

// A usageError says that the command line is at fault, and nothing was done.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func main() {
	os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "weir",
		Short:         "A Kafka producer that accounts for every record",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetArgs(append([]string{}, args...)) // given nil, cobra would read os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.AddCommand(subcommands()...)
	started := false
	beforeEachRun(root, func() { started = true })

	cmd, err := root.ExecuteC()
	if err == nil {
		return exitOK
	}
	newConsole(stderr).notify(err.Error())
	if _, misused := errors.AsType[usageError](err); started && !misused {
		return exitFailed
	}
	cmd.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

// beforeEachRun lets run tell cobra's errors, which have no type, from those of
// a subcommand. Cobra's own hooks run before it has checked all flags.
func beforeEachRun(cmd *cobra.Command, hook func()) {
	if runE := cmd.RunE; runE != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			hook()
			return runE(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		beforeEachRun(sub, hook)
	}
}
