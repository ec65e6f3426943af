package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// floorConn speaks Produce v7, for one topic, to one broker.
type floorConn struct {
	net.Conn
	trial    *trial
	reader   *bufio.Reader
	header   []byte      // of every request; the size and the count of batches are filled in
	parts    net.Buffers // the next request: header, then batches
	unsent   net.Buffers // the copy of parts that writing uses up
	records  int         // in parts
	inFlight []int       // records in each request not yet answered
	response []byte
}

// connect opens a connection to the leader of each partition.
func (f *floor) connect() error {
	client, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...))
	if err != nil {
		return err
	}
	defer client.Close()
	topic := f.Topics[0]
	meta, err := kadm.NewClient(client).Metadata(context.Background(), topic)
	if err != nil {
		return err
	}
	header := []byte{0, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0, 0} // size, key, version, correlation ID
	header = kbin.AppendNullableString(kbin.AppendString(header, "floor"), nil)
	header = kbin.AppendInt32(kbin.AppendInt16(header, -1), 30_000) // acks, timeout
	header = kbin.AppendArrayLen(kbin.AppendString(kbin.AppendArrayLen(header, 1), topic), 0)

	byNode := map[int32]*floorConn{}
	for _, b := range meta.Brokers {
		nc, err := new(net.Dialer).DialContext(context.Background(), "tcp", net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
		if err != nil {
			return err
		}
		c := &floorConn{Conn: nc, trial: f.trial, reader: bufio.NewReader(nc), header: header, parts: net.Buffers{header}}
		f.conns, byNode[b.NodeID] = append(f.conns, c), c
	}
	for _, p := range meta.Topics[topic].Partitions.Sorted() {
		f.leaders = append(f.leaders, byNode[p.Leader])
	}
	if len(f.leaders) != len(f.batches) || slices.Contains(f.leaders, nil) {
		return errors.New("a partition has no leader")
	}
	return nil
}

func (c *floorConn) add(b *floorBatch) {
	c.parts = append(c.parts, b.data)
	c.records += b.records
}

func (c *floorConn) write() error {
	if c.records == 0 {
		return nil
	}
	// Five requests in flight, unless their responses could fill the socket
	// and leave both ends waiting to write.
	for len(c.inFlight) > 0 && (len(c.inFlight) == 5 || len(c.inFlight)*len(c.parts) > 2000) {
		if err := c.read(); err != nil {
			return err
		}
	}
	size := 0
	for _, part := range c.parts {
		size += len(part)
	}
	binary.BigEndian.PutUint32(c.header, uint32(size-4))
	binary.BigEndian.PutUint32(c.header[len(c.header)-4:], uint32(len(c.parts)-1))
	c.unsent = c.parts
	_, err := c.unsent.WriteTo(c.Conn)
	c.inFlight = append(c.inFlight, c.records)
	c.parts, c.records = append(c.parts[:0], c.header), 0
	return err
}

func (c *floorConn) readAll() error {
	for len(c.inFlight) > 0 {
		if err := c.read(); err != nil {
			return err
		}
	}
	return nil
}

func (c *floorConn) read() error {
	prefix, err := c.reader.Peek(4)
	if err != nil {
		return err
	}
	size := 4 + int(binary.BigEndian.Uint32(prefix))
	c.response = slices.Grow(c.response[:0], size)[:size]
	if _, err := io.ReadFull(c.reader, c.response); err != nil {
		return err
	}
	r := kbin.Reader{Src: c.response}
	r.Span(12) // size, correlation ID, one topic
	r.UnsafeString()
	for range r.ArrayLen() {
		r.Int32()
		if err := kerr.ErrorForCode(r.Int16()); err != nil {
			return err
		}
		r.Span(24) // offsets and time
	}
	if c.trial.Workload.Mode == flatOut { // in the other modes each record is timed, and counted then
		c.trial.tally.doneMany(c.inFlight[0], nil)
	}
	c.inFlight = slices.Delete(c.inFlight, 0, 1)
	return r.Complete()
}
