package main

import (
	"fmt"
	"time"

	"github.com/weir/weir/cmd/weir/internal/drain"
	"github.com/weir/weir/cmd/weir/internal/format"
	"github.com/weir/weir/cmd/weir/internal/produce"
)

func drainProgressLine(p produce.Progress) string {
	line := fmt.Sprintf("%s delivered, %s waiting", format.Comma(p.Delivered), format.Comma(p.Waiting))
	if total := p.Delivered + p.Waiting; total > 0 {
		line += fmt.Sprintf(" (%d%% done)", 100*p.Delivered/total)
	}
	return fmt.Sprintf("%s | %s records/s | %v", line, format.Comma(perSecond(p.Delivered, p.Elapsed.Seconds())), p.Elapsed.Truncate(time.Second))
}

func waiting(records, ageMillis int64) string {
	text := format.Count(records, "record")
	if records > 0 {
		text += fmt.Sprintf(", the oldest for %v", (time.Duration(ageMillis) * time.Millisecond).Round(time.Second))
	}
	return text
}

// These word the possible repeats. The files of a running spool read as those of a crashed one, and
// to try its lock could make another process fail to open it. So what is shown must be true of both.
const (
	repeatsOfRun      = "up to %s"
	repeatsAfterCrash = "up to %s when it is next opened; while it is in use, that is only if it crashes, and counts unsent ones"
)

func (r *rows) contents(c drain.Contents, repeats string) {
	r.add("waiting", "%s", waiting(c.Waiting, c.OldestAgeMillis))
	for _, t := range c.Topics {
		if t.Waiting > 0 {
			r.add("", "%s: %s, %s", t.Topic, waiting(t.Waiting, t.OldestAgeMillis), format.Size(t.Bytes))
		}
		if t.Waiting > 0 && t.Error != "" {
			r.add("", "%s", t.Error)
		}
	}
	if c.PossibleRepeats > 0 {
		r.add("repeats", repeats, format.Count(c.PossibleRepeats, "record"))
	}
	r.add("set aside", "%s", format.Count(c.SetAside, "entry"))
	if c.SetAside > 0 {
		r.add("", "to see them: weir spool print %s --set-aside", c.Dir)
	}
	if c.MaxBytes > 0 {
		r.add("size", "%s of %s", format.Size(c.Bytes), format.Size(c.MaxBytes))
	} else {
		r.add("size", "%s", format.Size(c.Bytes))
	}
	if c.TransactionalID != "" {
		r.add("setting", "transactional.id=%s", printable(c.TransactionalID))
	}
}

// A loss is one way in which records have left a spool undelivered.
type loss struct {
	label, fate string
	records     int64
}

func losses(report *drain.Report) []loss {
	return []loss{
		{"rejected", "set aside, as the broker will never take them", report.Rejected},
		{"expired", "set aside, as they were past their deadline", report.Expired},
		{"damaged", "lost to damage on the disk", report.Damaged},
		{"dropped", "dropped for newer ones", report.Dropped},
		{"evicted", "gone from those set aside, for lack of room", report.Evicted},
	}
}

func (r *rows) report(report drain.Report) {
	r.add("delivered", "%s", format.Count(report.Delivered, "record"))
	for _, l := range losses(&report) {
		if l.records > 0 {
			r.add(l.label, "%s %s", format.Comma(l.records), l.fate)
		}
	}
	r.contents(report.Contents, repeatsOfRun)
	if report.Error != "" {
		r.add("error", "%s", report.Error)
	}
}

// spoolShortfall lists the ways in which a spool has not delivered everything. The report may be nil.
func spoolShortfall(report *drain.Report) (parts []string) {
	if report == nil {
		return nil
	}
	if report.Waiting > 0 {
		parts = append(parts, fmt.Sprintf("%s left in the spool, for the next run or for weir spool drain", format.Count(report.Waiting, "record")))
	}
	for _, l := range losses(report) {
		if l.records > 0 {
			parts = append(parts, format.Count(l.records, "record")+" "+l.label)
		}
	}
	if report.Error != "" {
		parts = append(parts, report.Error)
	}
	return parts
}
