// Command chart draws the ratios in a report of the comparison as SVG.
//
//	chart [-cpu] results.json > ratios.svg
package main

import (
	"errors"
	"flag"
	"fmt"
	"image/color"
	"io"
	"os"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/weir/weir/bench/peers/internal/report"
)

func main() {
	cpu := flag.Bool("cpu", false, "draw the ratios of CPU per record, not of speed")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: chart [-cpu] results.json > ratios.svg")
		os.Exit(2)
	}
	r, err := report.ReadFile(flag.Arg(0))
	if err == nil {
		err = draw(os.Stdout, r, *cpu)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chart:", err)
		os.Exit(1)
	}
}

// A bar is weir's ratio at one workload.
type bar struct {
	report.Ratio
	workload, peer string
}

// bars go from the bottom up, and give the plotters their data.
type bars []bar

func (b bars) Len() int                { return len(b) }
func (b bars) Value(i int) float64     { return b[i].Median }
func (b bars) XY(i int) (x, y float64) { return b[i].Median, float64(i) }
func (b bars) XError(i int) (low, high float64) {
	return b[i].Median - b[i].Min, b[i].Max - b[i].Median
}

func barsOf(r *report.Report, cpu bool) (all bars) {
	for _, w := range slices.Backward(r.Workloads) {
		switch weir := w.Client(report.Weir); {
		case weir == nil:
		case cpu && weir.CPURatio != nil:
			all = append(all, bar{*weir.CPURatio, w.Name, w.BestCPUPeer})
		case !cpu && weir.Ratio != nil:
			all = append(all, bar{*weir.Ratio, w.Name, w.BestPeer})
		}
	}
	return all
}

func draw(out io.Writer, r *report.Report, cpu bool) error {
	all := barsOf(r, cpu)
	if len(all) == 0 {
		return errors.New("the report has no workload with results for both weir and a peer")
	}
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	plotter.DefaultFont = plot.DefaultFont
	p := plot.New()
	p.Title.Text = "Speed: weir against the fastest other producer"
	if cpu {
		p.Title.Text = "CPU per record: weir against the leanest other producer"
	}
	p.Title.Padding = 8
	p.X.Label.Text = fmt.Sprintf("times better (median and range of %d rounds)", r.Rounds)

	var names []string
	var notes plotter.XYLabels
	widest := 1.0
	for i, b := range all {
		names, widest = append(names, b.workload), max(widest, b.Max)
		notes.XYs = append(notes.XYs, plotter.XY{X: max(b.Max, 1), Y: float64(i)})
		notes.Labels = append(notes.Labels, fmt.Sprintf("%.2f× %s", b.Median, b.peer))
	}
	chart, err1 := plotter.NewBarChart(all, 14)
	ranges, err2 := plotter.NewXErrorBars(all)
	labels, err3 := plotter.NewLabels(notes)
	parity, err4 := plotter.NewLine(plotter.XYs{{X: 1, Y: -0.5}, {X: 1, Y: float64(len(all)) - 0.5}})
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	chart.Horizontal, chart.Color, chart.LineStyle.Width = true, color.RGBA{R: 0x6b, G: 0xae, B: 0xd6, A: 0xff}, 0
	parity.Dashes = []vg.Length{3, 3}
	labels.Offset.X = 6
	for i := range labels.TextStyle {
		labels.TextStyle[i].YAlign = text.YCenter
	}
	p.Add(chart, parity, ranges, labels)
	p.NominalY(names...)
	p.X.Min, p.X.Max = 0, widest*1.25

	svg, err := p.WriterTo(540, vg.Length(80+22*len(all)), "svg")
	if err != nil {
		return err
	}
	_, err = svg.WriteTo(out)
	return err
}
