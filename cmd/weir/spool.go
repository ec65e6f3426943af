package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/cmd/weir/internal/drain"
	"github.com/weir/weir/cmd/weir/internal/format"
	"github.com/weir/weir/cmd/weir/internal/produce"
	"github.com/weir/weir/spool"
)

// leastSpoolBytes is the least MaxBytes that spool.Open takes, so that a smaller one can be a usage error.
const leastSpoolBytes = 16 << 10

func newSpoolCommand() *cobra.Command {
	cmd := newSpoolShowCommand()
	cmd.Use, cmd.Short = "spool DIR", "Show, print or drain a spool's records"
	cmd.Long = `Show what the spool in DIR holds: the records that wait, the age of the oldest, and what was set aside.

A spool is a directory of records on their way to Kafka, which "weir produce --spool"
or a program has filled. Showing and printing change nothing, and work while it is in use.`
	cmd.Example = `  weir spool orders.spool
  weir spool print orders.spool --set-aside --json
  weir spool drain orders.spool -b localhost:9092`
	cmd.AddCommand(newSpoolShowCommand(), newSpoolPrintCommand(), newSpoolDrainCommand(), newSpoolDiscardCommand())
	return cmd
}

func oneDir(_ *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return errors.New("give the spool's directory, and nothing else")
	}
	return nil
}

func newSpoolShowCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "show DIR", Short: "Show what a spool holds", Args: oneDir,
		RunE: func(cmd *cobra.Command, args []string) error {
			stats, err := spool.Inspect(args[0])
			if err != nil {
				return err
			}
			contents := drain.ContentsOf(args[0], stats)
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(contents)
			}
			var table rows
			table.contents(contents, repeatsAfterCrash)
			return table.write(cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print it as JSON")
	return cmd
}

func newSpoolDiscardCommand() *cobra.Command {
	var topic string
	cmd := &cobra.Command{
		Use: "discard DIR", Short: "Delete what was set aside, or waits for a topic, in a spool that is not in use", Args: oneDir,
		RunE: func(cmd *cobra.Command, args []string) error {
			before, err := spool.Inspect(args[0])
			if err != nil {
				return err
			}
			count, unit := before.SetAside, "entry"
			if cmd.Flags().Changed("waiting-for") {
				unit = "record"
				count, err = spool.DiscardWaiting(args[0], topic)
			} else {
				err = spool.DiscardSetAside(args[0], math.MaxInt64)
			}
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "discarded %s\n", format.Count(count, unit))
			return err
		},
	}
	cmd.Flags().StringVar(&topic, "waiting-for", "", "delete the undelivered records of this `TOPIC`, and not what was set aside")
	return cmd
}

type drainFlags struct {
	brokers  []string
	settings settingsFlags
	options  spool.Options
	json     bool
}

func newSpoolDrainCommand() *cobra.Command {
	var flags drainFlags
	cmd := &cobra.Command{
		Use: "drain DIR (-b HOST:PORT | -F FILE) [flags]", Short: "Deliver what a spool holds", Args: oneDir,
		Long: `Deliver what the spool in DIR holds. Give it the settings of the program that filled it, above
all its transactional.id and partitioner.

It ends when the spool is empty, at Ctrl-C, or when nothing has been delivered for delivery.timeout.ms.
The rest stays. The exit status is 0 if everything was delivered, 1 if not, and 2 for wrong usage.`,
		RunE: func(cmd *cobra.Command, args []string) error { return runDrain(cmd, &flags, args[0]) },
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.StringSliceVarP(&flags.brokers, "brokers", "b", nil, "bootstrap brokers, as `HOST:PORT`[,...]")
	flags.settings.register(set)
	registerResend(set, &flags.options)
	set.BoolVar(&flags.json, "json", false, "print the summary as JSON")
	return cmd
}

func registerResend(set *pflag.FlagSet, options *spool.Options) {
	set.BoolVar(&options.ResendInDoubt, "resend-in-doubt", false, "if the cluster cannot say whether a transaction committed, send its records again")
}

func runDrain(cmd *cobra.Command, flags *drainFlags, dir string) error {
	job := produce.Job{Config: produce.DefaultConfig(), SpoolDir: dir, SpoolOptions: flags.options}
	job.Config.Brokers = flags.brokers
	if err := flags.settings.apply(&job.Config); err != nil {
		return usageError{err}
	}
	if len(job.Config.Brokers) == 0 {
		return usagef("nowhere to send to: give -b HOST:PORT, or a file with bootstrap.servers")
	}
	if _, _, err := job.Config.Parts(); err != nil {
		return usageError{err}
	}
	if _, err := spool.Inspect(dir); err != nil { // or a mistyped name would become a new spool
		return err
	}

	console := newConsole(cmd.ErrOrStderr())
	for _, notice := range flags.settings.notices(&job.Config) {
		console.notify(notice)
	}
	job.Notify, job.Progress = console.notify, func(p produce.Progress) { console.status(drainProgressLine(p)) }
	signals := catchInterrupts()
	defer signals.release()
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	go func() {
		select {
		case <-signals.stop:
			stop()
		case <-ctx.Done():
		}
	}()

	report, err := job.DrainSpool(ctx)
	console.status("")
	switch {
	case err != nil:
		return err
	case flags.json:
		err = json.NewEncoder(cmd.OutOrStdout()).Encode(report)
	default:
		var table rows
		table.report(report)
		err = table.write(cmd.OutOrStdout())
	}
	return errors.Join(joinShortfall(spoolShortfall(&report)), err)
}
