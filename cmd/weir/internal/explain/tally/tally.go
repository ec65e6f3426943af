// Package tally sums a log's failures by partition, and says how its expiries are spread.
package tally

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/cmd/weir/internal/explain/scan"
)

// A Partition sums the failures in one, or with -1 in a topic whose messages name none.
type Partition struct {
	Topic     string     `json:"topic"`
	Partition int32      `json:"partition"`
	Mentions  int64      `json:"mentions"`
	Records   int64      `json:"records"`
	First     scan.Place `json:"first"`
	Last      scan.Place `json:"last"`
}

// A Pattern is how expiries spread over the partitions.
type Pattern struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// The names of the patterns.
const (
	OnePartition   = "one-partition"
	OneBroker      = "one-broker"
	SomePartitions = "some-partitions"
	AllPartitions  = "all-partitions"
)

// A Mention is one failure as the log gives it.
type Mention struct {
	Topic           string
	Partition       int32 // or -1
	Records, Number int64 // 0 if the message does not say
	Place           scan.Place
	Expiry          bool
	// WholeBatch says that it is logged once for its batch, not once for each record.
	WholeBatch bool
}

// maxPartitions bounds a tally. Failures in further partitions are only counted.
const maxPartitions = 10_000

type partitionID struct {
	topic     string
	partition int32
}

// A Tally sums failures by partition. The zero value is ready to use.
type Tally struct {
	counts   map[partitionID]*partitionCount
	Unlisted int64 // the mentions beyond maxPartitions
}

type partitionCount struct {
	Partition
	expiries, expired int64 // batches and records

	// A program logs a failed batch once for each of its records, if at all.
	latest   [2]int64 // its count and its number
	expected int64    // further mentions of that batch
}

// Add counts a mention.
func (t *Tally) Add(m Mention) {
	id := partitionID{m.Topic, m.Partition}
	c := t.counts[id]
	if c == nil {
		if len(t.counts) == maxPartitions {
			t.Unlisted++
			return
		}
		if t.counts == nil {
			t.counts = map[partitionID]*partitionCount{}
		}
		c = &partitionCount{Partition: Partition{Topic: m.Topic, Partition: m.Partition, First: m.Place}}
		t.counts[id] = c
	}
	c.Mentions++
	c.Last = m.Place
	brief := [2]int64{m.Records, m.Number}
	if brief == c.latest && c.expected > 0 && !m.WholeBatch {
		c.expected--
		return
	}
	records := max(m.Records, 1)
	c.latest, c.expected = brief, records
	if !m.WholeBatch {
		c.expected--
	}
	c.Records += records
	if m.Expiry {
		c.expiries++
		c.expired += records
	}
}

// Partitions has those with the most records first.
func (t *Tally) Partitions() []Partition {
	all := []Partition{}
	for _, c := range t.sorted() {
		all = append(all, c.Partition)
	}
	return all
}

func (t *Tally) sorted() []*partitionCount {
	return slices.SortedFunc(maps.Values(t.counts), func(a, b *partitionCount) int {
		return cmp.Or(cmp.Compare(b.Records, a.Records), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition.Partition, b.Partition.Partition))
	})
}

// Pattern says where batches expired. It returns nil if too few did to tell.
func (t *Tally) Pattern() *Pattern {
	var expiries, expired int64
	var worst *partitionCount
	topics := map[string][]int32{}
	for _, c := range t.sorted() {
		if c.expiries == 0 || c.Partition.Partition < 0 {
			continue
		}
		expiries, expired = expiries+c.expiries, expired+c.expired
		topics[c.Topic] = append(topics[c.Topic], c.Partition.Partition)
		if worst == nil || c.expired > worst.expired {
			worst = c
		}
	}
	const fewest, mostPercent = 3, 80
	if expiries < fewest {
		return nil
	}
	if percent := 100 * worst.expired / expired; percent >= mostPercent && worst.expiries >= fewest {
		return onePartition(worst, percent)
	}
	var hit, known int64
	spaced := true
	for _, partitions := range topics {
		slices.Sort(partitions)
		hit, known = hit+int64(len(partitions)), known+int64(partitions[len(partitions)-1])+1
		spaced = spaced && evenlySpaced(partitions)
	}
	switch {
	case spaced:
		return &Pattern{OneBroker, "Batches expired in evenly spaced partitions, which is how Kafka deals them out to one broker. Check whether they have the same leader."}
	case 100*hit >= mostPercent*known:
		return &Pattern{AllPartitions, "Batches expired in all or nearly all partitions, as far as the log shows how many there are. Look at what they share: the client, its network or the whole cluster, not one leader or key."}
	}
	return &Pattern{SomePartitions, fmt.Sprintf("Batches expired in %d of at least %d partitions. Check whether those have the same leader. If so, the trouble is that broker, or the way to it.", hit, known)}
}

func onePartition(c *partitionCount, percent int64) *Pattern {
	share := "All"
	if percent < 100 {
		share = fmt.Sprintf("%d%% of the", percent)
	}
	text := fmt.Sprintf("%s expired records belong to one partition, %s-%d. Look at its leader and its keys, not at the client or the whole cluster.", share, c.Topic, c.Partition.Partition)
	if c.Partition.Partition == 0 && percent == 100 {
		text += " But if the topic has no other partition, this says nothing."
	}
	return &Pattern{OnePartition, text}
}

// evenlySpaced reports whether sorted partitions go like 1, 4, 7.
func evenlySpaced(partitions []int32) bool {
	if len(partitions) < 3 {
		return false
	}
	step := partitions[1] - partitions[0]
	for i := range partitions[1:] {
		if partitions[i+1]-partitions[i] != step {
			return false
		}
	}
	return step > 1
}
