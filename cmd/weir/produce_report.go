package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/amount"
	"github.com/weir/weir/internal/send"
)

// progressLine puts what matters most first, as a narrow terminal cuts the end.
func progressLine(p send.Progress) string {
	line := amount.Comma(p.Delivered) + " delivered"
	if p.Failed > 0 {
		line += ", " + amount.Comma(p.Failed) + " failed"
	}
	line += ", " + amount.Comma(p.Waiting) + " waiting | " + amount.Size(p.BytesRead) + " read"
	if p.BytesTotal > 0 {
		line += fmt.Sprintf(" (%d%%)", min(100, 100*p.BytesRead/p.BytesTotal))
	}
	return fmt.Sprintf("%s | %s/s | %v", line, amount.Size(perSecond(p.BytesRead, p.Elapsed.Seconds())), p.Elapsed.Truncate(time.Second))
}

func writeJSON(out io.Writer, s send.Summary) error {
	return json.NewEncoder(out).Encode(s)
}

func writeSummary(out io.Writer, s send.Summary) error {
	var text strings.Builder
	row := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "%-10s %s\n", label, printable(fmt.Sprintf(format, args...)))
	}

	row("delivered", "%s, %s, to %s in %s", amount.Count(s.Delivered, "record"), amount.Size(s.DeliveredBytes), s.Topic, millis(s.DurationMillis))
	if s.Transaction != "" {
		row("outcome", "transaction %s", s.Transaction)
	}
	if s.Delivered > 0 {
		seconds := s.DurationMillis / 1000
		row("rate", "%s records/s, %s/s", amount.Comma(perSecond(s.Delivered, seconds)), amount.Size(perSecond(s.DeliveredBytes, seconds)))
		row("latency", "p50 %s, p99 %s, max %s", millis(s.Latency.P50), millis(s.Latency.P99), millis(s.Latency.Max))
	}
	if s.Batches > 0 {
		row("batches", "%s in %s, %s; %s, %s on the wire", amount.Comma(s.Batches), amount.Count(s.Requests, "request"),
			amount.Count(s.Retries, "retry"), amount.Size(s.BatchBytes), amount.Size(s.WireBytes))
		row("left for", "%s", reasons(s.Reasons))
	}
	if s.SkippedEmpty > 0 {
		row("skipped", "%s (--keep-empty sends them)", amount.Count(s.SkippedEmpty, "empty line"))
	}
	if s.Verified != nil {
		row("verified", "%s read back intact from the embedded broker", amount.Count(*s.Verified, "record"))
	}

	kept := ""
	if s.Failed > 0 && s.FailedFile != "" {
		kept = ", kept in " + s.FailedFile
	}
	row("failed", "%s%s", amount.Count(s.Failed, "record"), kept)
	for _, f := range s.Causes {
		fate := "not written"
		if s.Transaction != "" {
			fate = "not committed"
		}
		if f.MaybeWritten > 0 {
			fate = amount.Comma(f.MaybeWritten) + " may have been written"
		}
		if f.Records > 1 {
			fate += "; the first" // whose fate need not be that of the others
		}
		row("", "%s %s, %s: %s", amount.Comma(f.Records), f.Cause, fate, f.Message)
	}
	for _, u := range s.Unread {
		row("not read", "%s from line %d: %s", u.Input, u.FromLine, u.Message)
	}
	for _, message := range s.Errors {
		row("error", "%s", message)
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// reasons lists why batches left, the most common first.
func reasons(counts map[string]int64) string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	for i, name := range names {
		names[i] = name + " " + amount.Comma(counts[name])
	}
	return strings.Join(names, ", ")
}

// shortfall is nil if the job was done in full. It is short, as the summary has
// the details, but it is all that a user sees who has redirected the summary.
func shortfall(s send.Summary) error {
	var parts []string
	switch s.Transaction {
	case send.Aborted:
		parts = append(parts, "the transaction was aborted")
	case send.OutcomeUnknown:
		parts = append(parts, "whether the transaction committed is unknown")
	}
	if s.Failed > 0 {
		var causes []string
		for _, f := range s.Causes {
			causes = append(causes, f.Cause)
		}
		parts = append(parts, fmt.Sprintf("%s of %s not delivered (%s)",
			amount.Comma(s.Failed), amount.Count(s.Delivered+s.Failed, "record"), strings.Join(causes, ", ")))
	}
	if len(s.Unread) > 0 {
		parts = append(parts, fmt.Sprintf("%s not read to its end (%s)", printable(s.Unread[0].Input), s.Unread[0].Message))
	}
	if parts = append(parts, s.Errors...); len(parts) == 0 {
		return nil
	}
	return errors.New(strings.Join(parts, "; "))
}
