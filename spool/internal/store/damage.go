package store

import (
	"fmt"
	"time"

	"github.com/weir/weir/accumulator"
	"github.com/weir/weir/spool/internal/layout"
)

// Describe says what damage has cost.
func (p *Piece) Describe() string {
	switch {
	case p.End == p.First:
		return fmt.Sprintf("the file %s has no intact block", p.File)
	case p.Unreadable != nil:
		return fmt.Sprintf("up to %d records, from number %d, are in %d bytes of %s that cannot all be read: %v",
			p.End-p.First, p.First, len(p.Bytes), p.File, p.Unreadable)
	case len(p.Bytes) == 0:
		return fmt.Sprintf("%d records, from number %d, are missing from the files", p.End-p.First, p.First)
	}
	return fmt.Sprintf("%d records, from number %d, are in %d damaged bytes of %s", p.End-p.First, p.First, len(p.Bytes), p.File)
}

// SetDamageAside is [Store.SetAside] for a piece of a topic's log that is damaged.
func (s *Store) SetDamageAside(topic string, p Piece) error {
	note, now := layout.Note{Cause: layout.Damaged, Error: p.Describe(), Lost: p.End - p.First}, time.Now().UnixMilli()
	for rest, first := p.Bytes, true; first || len(rest) > 0; first, note.Lost = false, 0 {
		var block layout.Builder
		part := rest[:min(len(rest), readSize)]
		block.Begin(topic, note.Encode(), now)
		block.Add(&accumulator.Record{Value: part}, now)
		if _, err := s.SetAside(&block); err != nil {
			return err
		}
		rest = rest[len(part):]
	}
	return nil
}
