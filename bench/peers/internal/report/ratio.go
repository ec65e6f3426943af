package report

import "slices"

// Summarize finds the best peers, and each client's ratios to them.
func (w *Workload) Summarize() {
	cost := func(t Trial) float64 { return 1 / t.PerSecond }
	if w.Latency {
		cost = func(t Trial) float64 { return t.MedianNanos }
	}
	cpu := func(t Trial) float64 { return t.CPUNanos }
	fastest, leanest := w.cheapestPeer(cost), w.cheapestPeer(cpu)
	if fastest == nil {
		return
	}
	w.BestPeer, w.BestCPUPeer = fastest.Name, leanest.Name
	for i := range w.Clients {
		if c := &w.Clients[i]; c.measured() {
			c.Ratio, c.CPURatio = c.against(fastest, cost), c.against(leanest, cpu)
		}
	}
}

func (w *Workload) cheapestPeer(cost func(Trial) float64) (best *Client) {
	for i := range w.Clients {
		c := &w.Clients[i]
		if c.Name != Weir && c.Name != Floor && c.measured() && (best == nil || c.median(cost) < best.median(cost)) {
			best = c
		}
	}
	return best
}

func (c *Client) measured() bool { return c.Error == "" && len(c.Trials) > 0 }

// against compares round by round, which cancels a drift in the machine's speed.
func (c *Client) against(peer *Client, cost func(Trial) float64) *Ratio {
	ratios := make([]float64, min(len(c.Trials), len(peer.Trials)))
	for round := range ratios {
		ratios[round] = cost(peer.Trials[round]) / cost(c.Trials[round])
	}
	return &Ratio{Median: median(ratios), Min: slices.Min(ratios), Max: slices.Max(ratios)}
}

func (c *Client) median(figure func(Trial) float64) float64 {
	figures := make([]float64, len(c.Trials))
	for i, t := range c.Trials {
		figures[i] = figure(t)
	}
	return median(figures)
}

func median(figures []float64) float64 {
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}
