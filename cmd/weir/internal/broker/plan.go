package broker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cmd/weir/internal/format"
	"github.com/weir/weir/internal/settings/units"
	"github.com/weir/weir/internal/sim/faultrule"
	"github.com/weir/weir/internal/testcluster"
	"github.com/weir/weir/sim"
)

// A Plan says what cluster to run, and what happens to it when.
type Plan struct {
	// Cluster and Faults are as in a scenario, but there is no default topic.
	Cluster sim.Cluster
	Faults  []sim.TimedFault
	// Notes say what a scenario has that will not be played.
	Notes []string

	Listen, Advertise testcluster.Endpoint
	Upstream          string
	Control           string // HOST:PORT
	AutoCreate        int    // the partitions of a topic that is made on first use, or 0
	Memory            int    // for the log
	// StartNow starts the schedule's clock without waiting for a client.
	StartNow bool
}

// Adopt takes a scenario's cluster and faults. Its traffic and settings are for the client to supply.
// Set Upstream first.
func (p *Plan) Adopt(s sim.Scenario) {
	p.Cluster = s.Cluster
	if len(s.Cluster.Topics) == 0 {
		for _, stream := range s.Traffic {
			if !p.HasTopic(stream.Topic) {
				p.Cluster.Topics = append(p.Cluster.Topics, sim.Topic{Name: stream.Topic})
			}
		}
	}
	for _, f := range s.Faults {
		if faultrule.SimulatorOnly(f.Fault.Kind) {
			p.notef("%q at %v is left out: only the simulator plays it", f.Fault, f.At)
		} else {
			p.Faults = append(p.Faults, f)
		}
	}
	if s.Cluster.MetadataLag != 0 {
		p.notef("metadata-lag is left out: only the simulator plays it")
	}
	if s.Cluster.TransactionVersion != 0 {
		p.notef("transaction-version is left out: only the simulator plays it")
	}
	p.noteClientsPart(s)
	if p.Upstream != "" {
		p.Cluster.Brokers, p.Cluster.Racks, p.Cluster.Topics = 0, 0, nil
		p.notef("the brokers and topics are those of %s, and not the scenario's", p.Upstream)
	}
}

// noteClientsPart says what a client must do to meet the faults as the simulator's does.
// One that sends too early or too little may meet none.
func (p *Plan) noteClientsPart(s sim.Scenario) {
	if settings := forAnyClient(s.Settings); settings != "" {
		p.notef("for your client to set: %s", settings)
	}
	const mostStreams = 8
	for _, stream := range s.Traffic[:min(len(s.Traffic), mostStreams)] {
		text := fmt.Sprintf("at %v, %s of %d bytes to %s", stream.Start, format.Count(max(stream.Count, 1), "record"), cmp.Or(stream.Size, 100), stream.Topic)
		if partition, pinned := stream.Partition.Pinned(); pinned {
			text += fmt.Sprint(" partition ", partition)
		}
		if stream.Every > 0 {
			text += fmt.Sprintf(", %d every %v", max(stream.Burst, 1), stream.Every)
		}
		p.notef("for your client to send: %s", text)
	}
	if more := len(s.Traffic) - mostStreams; more > 0 {
		p.notef("for your client to send: %s, as in the scenario", format.Count(more, "more stream"))
	}
	if settings := forAnyClient(s.Remedy.Settings); settings != "" {
		p.notef("the remedy, for a second run: %s", settings)
	}
}

func forAnyClient(all map[string]string) string {
	var settings []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		// Others may be weir's alone, or secret.
		if strings.HasSuffix(name, ".ms") || slices.Contains([]string{"acks", "retries", "batch.size", "compression.type"}, name) {
			settings = append(settings, name+"="+all[name])
		}
	}
	return strings.Join(settings, " ")
}

func (p *Plan) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// HasTopic reports whether the plan has a topic of this name at any time.
func (p *Plan) HasTopic(name string) bool {
	return slices.ContainsFunc(p.Cluster.Topics, func(t sim.Topic) bool { return t.Name == name })
}

// ParseTimed reads a fault that may end in a time, as in "refuse on broker 1 at 5s".
func ParseTimed(text string) (f sim.TimedFault, err error) {
	if i := strings.LastIndex(text, " at "); i >= 0 {
		when := strings.TrimSpace(text[i+len(" at "):])
		if f.At, err = units.ParseDuration(when); err != nil {
			return f, fmt.Errorf("at %q: %w", when, err)
		}
		if text = text[:i]; f.At < 0 {
			return f, fmt.Errorf("at %q: a time must not be negative", when)
		}
	}
	f.Fault, err = faultrule.Parse(text)
	return f, err
}

// A step is one entry of the schedule: a topic's new state, or else a fault.
type step struct {
	at    time.Duration
	topic *sim.Topic
	fault *sim.TimedFault
}

// steps orders what happens at one time as the simulator does: topics, then faults.
func (p *Plan) steps() (steps []step) {
	for i, t := range p.Cluster.Topics {
		steps = append(steps, step{at: t.At, topic: &p.Cluster.Topics[i]})
	}
	for i, f := range p.Faults {
		steps = append(steps, step{at: f.At, fault: &p.Faults[i]})
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return steps
}

// checkTarget finds a misspelt topic or partition now, and not when its fault is due.
func (p *Plan) checkTarget(f sim.TimedFault) error {
	if f.Fault.Topic == "" || p.Upstream != "" || p.AutoCreate > 0 && !p.HasTopic(f.Fault.Topic) {
		return nil
	}
	most := 0
	for _, t := range p.Cluster.Topics {
		if t.Name == f.Fault.Topic {
			most = max(most, t.Partitions, 1)
		}
	}
	if most == 0 {
		return fmt.Errorf("fault %s: there is no topic %q", f.Fault.Kind, f.Fault.Topic)
	}
	if i := slices.IndexFunc(f.Fault.Partitions, func(n int32) bool { return int(n) >= most }); i >= 0 {
		return fmt.Errorf("fault %s: topic %q has no partition %d", f.Fault.Kind, f.Fault.Topic, f.Fault.Partitions[i])
	}
	return nil
}
