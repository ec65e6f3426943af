//go:build unix

package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

func report(out io.Writer, lasted time.Duration, brokers *saboteur, wires *network, loads []*load) error {
	broken := map[string]int{}
	for fault := cut; fault < linkFaults; fault++ {
		broken[linkFaultNames[fault]] = wires.counts[fault]
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "\n%d records were acknowledged in %v of faults.\nBrokers: %s.\nConnections: %s.\n\n",
		acknowledged(loads), lasted.Round(time.Second), listed(brokers.counts), listed(broken))

	fmt.Fprintln(table, "producer\tacknowledged\tnot written\tmaybe written\tstored\texpired once sent\tretries\tepochs\tlatest result\t")
	for _, l := range loads {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t+%v\t\n", l.name, l.acknowledged, l.notWritten, l.maybeWritten,
			l.stored, l.expiredSent, l.producer.Stats().Retries, l.epochs, l.latest.Round(time.Millisecond))
	}
	fmt.Fprintln(table)
	for _, l := range loads {
		causes := map[string]int{}
		for cause, n := range l.causes {
			causes[cause.String()] = n
		}
		if len(causes) > 0 {
			fmt.Fprintf(table, "Causes for %s: %s.\n", l.name, listed(causes))
		}
	}
	return table.Flush()
}

func listed(counts map[string]int) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		items = append(items, fmt.Sprint(name, " ", counts[name]))
	}
	return strings.Join(items, ", ")
}
