package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/embedded"
	"github.com/weir/weir/internal/send"
)

func newProduceCommand() *cobra.Command {
	var flags produceFlags
	cmd := &cobra.Command{
		Use:   "produce (-b HOST:PORT | -F FILE | --embedded) -t TOPIC [flags] [FILE...]",
		Short: "Send the lines of files or of standard input",
		Long: `Send each line of the files as one record. With no FILE, or for -, read standard input.

Ctrl-C stops reading, delivers what was read and reports; a second one gives up on
the broker and reports. The exit status is 0 if everything was delivered, 1 if
something was not, and 2 for wrong usage.

With -X transactional.id=ID, the input is one transaction: all of it is delivered, or none.`,
		Example: `  weir produce --embedded -t demo README.md
  weir produce -b localhost:9092 -t orders -K '\t' -z zstd --failed again.tsv orders.tsv
  weir produce -F client.properties -t orders orders.txt
  tail -F app.log | weir produce -b localhost:9092 -t logs -H host=web1 -X linger.ms=100`,
		RunE: func(cmd *cobra.Command, paths []string) error { return produce(cmd, &flags, paths) },
	}
	flags.register(cmd.Flags())
	return cmd
}

func produce(cmd *cobra.Command, flags *produceFlags, paths []string) error {
	job, err := flags.job()
	if err != nil {
		return usageError{err}
	}
	if job.Inputs, err = send.Inputs(paths, cmd.InOrStdin()); err != nil {
		return usageError{err}
	}
	notices := flags.notices(&job.Config)
	if flags.embedded {
		if job.Embedded, err = embedded.Start(flags.topic, max(embedded.DefaultPartitions, flags.partition+1)); err != nil {
			return err
		}
		defer job.Embedded.Close()
		job.Embedded.Connect(&job.Config)
	}
	if err := job.Validate(); err != nil {
		return usageError{err}
	}
	// This is the first step to change anything, so it follows every check.
	if flags.failed != "" {
		if err := job.KeepFailedIn(flags.failed); err != nil {
			return usagef("--failed: %w", err)
		}
	}

	console := newConsole(cmd.ErrOrStderr())
	job.Notify = console.notify
	for _, notice := range notices {
		console.notify(notice)
	}
	if _, typed := terminal(cmd.InOrStdin()); typed && (len(paths) == 0 || slices.Contains(paths, "-")) {
		console.notify("sending the lines you type; end with Ctrl-D") // a status line would overwrite them
	} else {
		job.Progress = func(p send.Progress) { console.status(progressLine(p)) }
	}

	summary, err := runInterruptibly(cmd.Context(), job, console)
	if err != nil {
		return err
	}
	write := writeSummary
	if flags.json {
		write = writeJSON
	}
	if err := write(cmd.OutOrStdout(), summary); err != nil {
		return errors.Join(shortfall(summary), fmt.Errorf("cannot write the summary: %w", err))
	}
	return shortfall(summary)
}

func runInterruptibly(ctx context.Context, job send.Job, console *console) (send.Summary, error) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	defer console.status("")
	stop := make(chan struct{})
	release := interrupts(func() {
		close(stop)
		if job.Config.TransactionalID != "" {
			console.notify("interrupted: aborting the transaction, unless it is being committed; interrupt again to give up")
			return
		}
		console.notify("interrupted: delivering what was read; interrupt again to give up")
	}, giveUp)
	defer release()
	return job.Run(ctx, stop)
}
