package weirkgo

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
)

type hooks struct {
	buffered   []kgo.HookProduceRecordBuffered
	unbuffered []kgo.HookProduceRecordUnbuffered
}

func (h *hooks) init(all []kgo.Hook) error {
	for _, hook := range all {
		before, isBefore := hook.(kgo.HookProduceRecordBuffered)
		if isBefore {
			h.buffered = append(h.buffered, before)
		}
		if after, isAfter := hook.(kgo.HookProduceRecordUnbuffered); isAfter {
			h.unbuffered = append(h.unbuffered, after)
		} else if !isBefore {
			return fmt.Errorf("weirkgo: the hook %T would never be called: it has neither OnProduceRecordBuffered nor OnProduceRecordUnbuffered", hook)
		}
	}
	return nil
}

// convert fills in what franz-go does before it buffers a record, and copies all but its headers to record.
func (c *Client) convert(ctx context.Context, r *kgo.Record, record *weir.Record) contexts {
	if r.Context == nil {
		r.Context = ctx
	}
	if r.Topic == "" {
		r.Topic = c.options.DefaultTopic
	}
	// weir reads the time more cheaply, so a record gets it with its result unless a hook may look.
	if !r.Timestamp.IsZero() || len(c.hooks.buffered) > 0 {
		stamp(r)
	}
	for _, hook := range c.hooks.buffered {
		hook.OnProduceRecordBuffered(r)
	}
	record.Topic, record.Key, record.Value, record.Timestamp = r.Topic, r.Key, r.Value, r.Timestamp
	if c.options.ManualPartitions {
		record.Partition = weir.To(r.Partition)
	}
	ending := contextsOf(ctx, r.Context)
	if ending.call != nil {
		record.Deadline, _ = ctx.Deadline()
		if own, ok := r.Context.Deadline(); ok && (record.Deadline.IsZero() || own.Before(record.Deadline)) {
			record.Deadline = own
		}
	}
	return ending
}

func appendHeaders(headers []weir.Header, r *kgo.Record) []weir.Header {
	for _, h := range r.Headers {
		headers = append(headers, weir.Header(h))
	}
	return headers
}

// stamp gives r the present time if it has none, and cuts its time to the millisecond that is stored.
func stamp(r *kgo.Record) {
	if r.Timestamp.IsZero() {
		r.Timestamp = time.Now()
	}
	r.Timestamp = r.Timestamp.Truncate(time.Millisecond)
}

// fillIn sets the fields that franz-go does before a promise.
func (c *Client) fillIn(r *kgo.Record, o *outcome) {
	r.Offset, r.LeaderEpoch, r.ProducerID, r.ProducerEpoch = -1, -1, -1, -1
	if o.partition >= 0 {
		r.Partition = o.partition
	}
	if o.err != nil {
		stamp(r)
		return
	}
	r.Offset, r.Attrs = o.offset, c.attrsOf(r.Topic)
	if r.Timestamp.IsZero() {
		r.Timestamp = time.UnixMilli(o.timestamp)
	}
}

func (c *Client) attrsOf(topic string) kgo.RecordAttrs {
	if len(c.cfg.Topics) == 0 {
		return c.commonAttrs
	}
	attrs, ok := c.attrs.Load(topic)
	if !ok {
		attrs = attrsFor(c.cfg.ForTopic(topic).Compression)
		c.attrs.Store(topic, attrs)
	}
	return attrs.(kgo.RecordAttrs)
}

func attrsFor(codec weir.Codec) kgo.RecordAttrs {
	return kgo.NewRecordAttrs(kgo.RecordAttrsOpts{Codec: kgo.CompressionCodecType(codec)}) // both use the protocol's numbers
}
