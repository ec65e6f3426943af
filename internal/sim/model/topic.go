package model

import (
	"encoding/binary"
	"time"
)

// Topic is the state that a topic should have. sim.Topic documents the fields.
type Topic struct {
	Name          string
	Partitions    int
	MaxBatchBytes int
	Compacted     bool
	Deleted       bool
}

type topic struct {
	Topic
	id         [16]byte
	partitions []*partition
}

type partition struct {
	leader      int32
	leaderless  bool // until a heal gives it back to leader
	leaderEpoch int32
	log
}

const noLeader = -1

func (p *partition) currentLeader() int32 {
	if p.leaderless {
		return noLeader
	}
	return p.leader
}

// SetTopic creates, changes or deletes a topic. Partition n starts on broker n,
// counting round the brokers.
func (c *Cluster) SetTopic(spec Topic) {
	defer c.coordinator.resume() // a deleted partition needs no marker
	t := c.topics[spec.Name]
	switch {
	case spec.Deleted && t == nil:
		return
	case spec.Deleted:
		delete(c.topics, t.Name)
		delete(c.byID, t.id)
	case t == nil:
		t = new(topic)
		c.history = append(c.history, t)
		binary.BigEndian.PutUint64(t.id[:], uint64(len(c.history)))
		c.topics[spec.Name], c.byID[t.id] = t, t
	}
	t.Topic = spec
	for n := len(t.partitions); n < spec.Partitions; n++ {
		t.partitions = append(t.partitions, &partition{leader: int32(n % len(c.brokers))})
	}
	c.publish(t)
}

// A topicView is what one broker believes of a topic. It never changes.
type topicView struct {
	id              [16]byte
	leaders, epochs []int32
}

// publish sends a topic's state to the brokers. The last has it after the whole lag.
func (c *Cluster) publish(t *topic) {
	var view *topicView
	if !t.Deleted {
		view = &topicView{id: t.id}
		for _, p := range t.partitions {
			view.leaders, view.epochs = append(view.leaders, p.currentLeader()), append(view.epochs, p.leaderEpoch)
		}
	}
	c.work += len(t.partitions) + len(c.brokers)
	now := c.clock.Now()
	for _, b := range c.brokers {
		if c.cfg.MetadataLag == 0 || now == 0 {
			b.view[t.Name] = view
			continue
		}
		lag := c.cfg.MetadataLag * time.Duration(b.id+1) / time.Duration(len(c.brokers))
		c.clock.At(now+lag, func() { b.view[t.Name] = view })
	}
}

// A Log is what one partition has stored.
type Log struct {
	Topic     string
	Partition int32
	Records   []uint64 // by offset, with each [Marker]
	// Committed and Open list the records of transactions that committed, and that never ended.
	Committed, Open []uint64
	// Unprotected lists the records that the cluster itself may have lost or let
	// be doubled: the topic was deleted, or their sequences were forgotten.
	Unprotected []uint64
}

// Logs returns every partition's log, those of deleted topics included.
func (c *Cluster) Logs() []Log {
	var logs []Log
	for _, t := range c.history {
		for index, p := range t.partitions {
			l := Log{Topic: t.Name, Partition: int32(index), Records: p.records, Committed: p.committed, Open: p.open, Unprotected: p.unprotected}
			if t.Deleted {
				l.Unprotected = p.records
			}
			logs = append(logs, l)
		}
	}
	return logs
}
