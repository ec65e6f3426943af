package benchreport

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/bench"
	"github.com/weir/weir/cmd/weir/internal/format"
)

// A column is one of the table that the text and the page share.
type column struct {
	Title, Unit string
	Words       bool // so it is aligned left
	cell        func(row) string
}

// columns leaves out those that would say the same in every row.
func (v *View) columns() (shown []column) {
	add := func(wanted bool, c column) {
		if wanted {
			shown = append(shown, c)
		}
	}
	number := func(wanted bool, title, unit string, of func(bench.Measurement) float64) {
		add(wanted, column{Title: title, Unit: unit, cell: func(r row) string { return figure(of(r.Measurement)) }})
	}
	latency := func(title string, of func(bench.Latency) float64) {
		add(true, column{Title: title, Unit: "ms", cell: func(r row) string { return ifDelivered(r, figure(of(r.Latency))) }})
	}
	spread := func(title string, of func(bench.Measurement) float64) {
		add(v.report.Repeats > 1, column{Title: title, Unit: "range", cell: func(r row) string {
			lowest, highest := spreadOf(r.Result, of)
			return ifDelivered(r, figure(lowest)+"-"+figure(highest))
		}})
	}
	tally := func(title string, of func(row) int64) {
		add(v.anyRow(func(r row) bool { return of(r) > 0 }), column{Title: title, cell: func(r row) string { return format.Comma(of(r)) }})
	}

	saving := func(title string, of func(bench.Saving) float64) {
		add(v.report.Baseline != nil, column{Title: title, Unit: "saved", cell: func(r row) string {
			switch s, known := v.report.Saving(r.Result); {
			case r.baseline:
				return "base"
			case known:
				return percent(of(s))
			}
			return "-"
		}})
	}

	add(true, column{Title: "strategy", Words: true, cell: func(r row) string { return plain(r.Settings.Strategy) }})
	add(v.anyRow(func(r row) bool { return r.Settings.Strategy == fixed }), column{Title: "linger", Unit: "ms", cell: linger})
	add(v.sizesVary, column{Title: "batch", Unit: "size", cell: batchSize})
	add(v.codecsVary, column{Title: "codec", Words: true, cell: func(r row) string { return r.Settings.Compression.String() }})
	latency("p50", func(l bench.Latency) float64 { return inMillis(l.P50) })
	latency("p99", func(l bench.Latency) float64 { return inMillis(l.P99) })
	spread("p99", p99)
	latency("p99.9", func(l bench.Latency) float64 { return inMillis(l.P999) })
	number(true, "records", "/s", bench.Measurement.RecordsPerSecond)
	number(true, "MB", "/s", func(m bench.Measurement) float64 { return m.BytesPerSecond() / 1e6 })
	number(true, "requests", "/s", bench.Measurement.RequestsPerSecond)
	spread("requests", bench.Measurement.RequestsPerSecond)
	number(true, "records", "/batch", bench.Measurement.RecordsPerBatch)
	number(v.anyRow(func(r row) bool { return r.Settings.Compression != weir.CodecNone }), "compr.", "ratio", storedRatio)
	number(true, "wire", "kB/s", func(m bench.Measurement) float64 { return wireRate(m) / 1e3 })
	number(true, "stored", "kB/s", func(m bench.Measurement) float64 { return storedRate(m) / 1e3 })
	saving("bytes", func(s bench.Saving) float64 { return s.WireBytes })
	saving("cost", func(s bench.Saving) float64 { return s.Cost })
	add(v.report.Prices != nil, column{Title: "cost", Unit: "/month", cell: func(r row) string { return money(v.report.CostPerMonth(r.Result)) }})
	add(true, column{Title: "peak", Unit: "memory", cell: func(r row) string { return ifRun(r, format.Size(r.PeakBytes)) }})
	add(v.report.Place != bench.PlaceSimulator, column{Title: "CPU", Unit: "%", cell: func(r row) string {
		return ifRun(r, figure(100*float64(r.CPU)/float64(max(r.Duration, 1))))
	}})
	number(v.anyRow(func(r row) bool { return r.BlockedTime > 0 }), "blocked", "s", func(m bench.Measurement) float64 { return m.BlockedTime.Seconds() })
	tally("failed", func(r row) int64 { return r.Failed })
	tally("expired", func(r row) int64 { return r.Expired })
	tally("refused", func(r row) int64 { return r.Refused })
	add(true, column{Title: "batches", Unit: "left for", Words: true, cell: reasons})
	return shown
}

// storedRatio is the ratio that weir capture reports. Unlike [bench.Measurement.CompressionRatio], it leaves out the requests' framing.
func storedRatio(m bench.Measurement) float64 {
	return float64(m.BatchBytes) / float64(max(m.StoredBytes(), 1))
}

func linger(r row) string {
	if r.Settings.Strategy != fixed {
		return ""
	}
	return exact(inMillis(r.Settings.Linger))
}

func ifDelivered(r row, cell string) string {
	if r.Delivered == 0 {
		return "-"
	}
	return ifRun(r, cell)
}

func ifRun(r row, cell string) string {
	if r.Captured() {
		return "-"
	}
	return cell
}

func batchSize(r row) string { return ifRun(r, exactSize(r.Settings.BatchSize)) }

// reasons gives the two commonest, without one that rounds to nothing.
func reasons(r row) string {
	var total int64
	for _, n := range r.Reasons {
		total += n
	}
	commonest := slices.SortedFunc(maps.Keys(r.Reasons), func(a, b weir.Reason) int {
		return cmp.Or(cmp.Compare(r.Reasons[b], r.Reasons[a]), cmp.Compare(a, b))
	})
	var parts []string
	for _, reason := range commonest[:min(len(commonest), 2)] {
		if share := 100 * float64(r.Reasons[reason]) / float64(total); share > 0.5 {
			parts = append(parts, fmt.Sprintf("%v %.0f%%", reason, share))
		}
	}
	return strings.Join(parts, ", ")
}

// startsGroup reports whether a row has another batch size or codec than the one
// above it, in a table that has several rows for each, or stands below the baseline.
func (v *View) startsGroup(r row) bool {
	differ := func(i int) bool {
		a, b := v.rows[i-1].Settings, v.rows[i].Settings
		return a.BatchSize != b.BatchSize || a.Compression != b.Compression
	}
	return r.Index > 0 && differ(r.Index) && !differ(1) || r.Index == 0 && len(v.table) > len(v.rows)
}
