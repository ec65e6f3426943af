package bench

import (
	"cmp"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/weir/weir"
)

// A meter takes the figures of one run, in virtual or in real time. All its times
// count from the start of the run. A record's Tag is the time at which it was due.
type meter struct {
	start weir.Stats // what the producer had done before the run

	mu        sync.Mutex // guards the rest
	figures   Measurement
	latencies latencies
	offered   int64
	step      time.Duration
	totals    []Sample // at the end of each step, counting from the start
}

const maxSamples = 200

func newMeter(w *Workload, start weir.Stats) *meter {
	return &meter{start: start, figures: Measurement{Duration: w.Duration}, latencies: newLatencies(), step: w.Duration / (maxSamples / 2)}
}

func payload(r *weir.Record) int64 { return int64(len(r.Key) + len(r.Value)) }

// produced notes that the call for a record has returned.
func (m *meter) produced(r *weir.Record, refusal error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.offered++
	if refusal != nil {
		m.lose(&m.figures.Refused, refusal)
	} else {
		m.figures.DeliveredBytes += payload(r)
	}
}

func (m *meter) settled(now time.Duration, result weir.Result) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.figures.Duration = max(m.figures.Duration, now)
	if result.Err == nil {
		m.figures.Delivered++
		m.latencies.add(now - time.Duration(result.Tag))
		return
	}
	record, _ := result.Record()
	m.figures.DeliveredBytes -= payload(&record)
	m.lose(&m.figures.Failed, result.Err)
	if errors.Is(result.Err, weir.ErrExpired) {
		m.figures.Expired++
	}
}

func (m *meter) lose(count *int64, err error) {
	if *count++; m.figures.FirstError == "" {
		m.figures.FirstError = err.Error()
	}
}

// backlog returns the number of accepted records without a result.
func (m *meter) backlog() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.backlogLocked()
}

// A record's result may come before its call has returned.
func (m *meter) backlogLocked() int64 {
	return max(m.offered-m.figures.Delivered-m.figures.Undelivered(), 0)
}

// sample ends a step, and returns when the next one does. If the run goes on for
// long after its workload, the steps double.
func (m *meter) sample(stats weir.Stats) (next time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.totals) == maxSamples {
		for i := range maxSamples / 2 {
			m.totals[i] = m.totals[2*i+1]
		}
		m.totals, m.step = m.totals[:maxSamples/2], 2*m.step
	}
	m.totals = append(m.totals, Sample{
		Offered: m.offered, Requests: stats.Requests - m.start.Requests,
		Batches: stats.Batches - m.start.Batches, BatchBytes: stats.BatchBytes - m.start.BatchBytes,
		Backlog: m.backlogLocked(), BufferedBytes: stats.BufferedBytes,
	})
	if len(m.totals) == maxSamples {
		return (maxSamples + 2) * m.step
	}
	return time.Duration(len(m.totals)+1) * m.step
}

// An outcome is what one run gave.
type outcome struct {
	Measurement
	latencies latencies
	timeline  []Sample
}

// finish takes the producer's counts, once every record has its result.
func (m *meter) finish(stats weir.Stats) *outcome {
	m.sample(stats)
	o := &outcome{Measurement: m.figures, latencies: m.latencies}
	o.Latency, o.WireBytes, o.Reasons = m.latencies.summary(), stats.WireBytes-m.start.WireBytes, maps.Clone(stats.Reasons)
	for reason, n := range m.start.Reasons {
		if o.Reasons[reason] -= n; o.Reasons[reason] == 0 {
			delete(o.Reasons, reason)
		}
	}
	for i, s := range m.totals {
		var before Sample
		if i > 0 {
			before = m.totals[i-1]
		}
		o.Requests, o.Batches, o.BatchBytes = s.Requests, s.Batches, s.BatchBytes
		o.timeline = append(o.timeline, Sample{
			Time: time.Duration(i+1) * m.step, Offered: s.Offered - before.Offered, Requests: s.Requests - before.Requests,
			Batches: s.Batches - before.Batches, BatchBytes: s.BatchBytes - before.BatchBytes, Backlog: s.Backlog, BufferedBytes: s.BufferedBytes,
		})
	}
	return o
}

// add takes another repeat into the result.
func (r *Result) add(m Measurement) {
	r.Repeats = append(r.Repeats, m)
	r.Duration, r.BlockedTime, r.CPU = r.Duration+m.Duration, r.BlockedTime+m.BlockedTime, r.CPU+m.CPU
	r.Delivered, r.Expired, r.Failed, r.Refused = r.Delivered+m.Delivered, r.Expired+m.Expired, r.Failed+m.Failed, r.Refused+m.Refused
	r.Requests, r.Batches = r.Requests+m.Requests, r.Batches+m.Batches
	r.DeliveredBytes, r.WireBytes, r.BatchBytes = r.DeliveredBytes+m.DeliveredBytes, r.WireBytes+m.WireBytes, r.BatchBytes+m.BatchBytes
	r.FirstError, r.PeakBytes = cmp.Or(r.FirstError, m.FirstError), max(r.PeakBytes, m.PeakBytes)
	if r.Reasons == nil {
		r.Reasons = make(map[weir.Reason]int64)
	}
	for reason, n := range m.Reasons {
		r.Reasons[reason] += n
	}
}
