package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/core/planted"
	"github.com/weir/weir/spool/internal/disk"
)

// A round is one sync of all that was appended before it began. Callers share it.
type round struct {
	done chan struct{}
	err  error // is set before done is closed
}

// Sync returns nil once all that was appended before the call is on disk.
func (s *Store) Sync(ctx context.Context) error {
	s.mu.Lock()
	r, err := s.running, s.broken
	switch {
	case s.stopping:
		r, err = nil, s.cfg.Closed
	case len(s.dirty) > 0 && err == nil:
		r = s.nextRound()
	}
	s.mu.Unlock()
	if r == nil || err != nil {
		return err
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return fmt.Errorf("the disk has not finished syncing: %w", ctx.Err())
	}
}

func (s *Store) nextRound() *round {
	if s.next == nil {
		s.next = &round{done: make(chan struct{})}
		s.requestSync()
	}
	return s.next
}

func (s *Store) requestSync() {
	select {
	case s.syncNow <- struct{}{}:
	default:
	}
}

// Stop refuses further appends, and syncs the earlier ones. Reading, saving and trimming go on working.
func (s *Store) Stop() error {
	s.mu.Lock()
	s.stopping = true
	s.wakeWaiters()
	last := s.nextRound()
	s.mu.Unlock()
	<-s.stopped
	return last.err
}

// keepSyncing runs one round after another. Callers that come during a round share
// the next, as in a group commit.
func (s *Store) keepSyncing() {
	defer close(s.stopped)
	defer s.syncSoon.Stop()
	for last := false; !last; {
		select {
		case <-s.syncNow:
		case <-s.syncSoon.C:
		}
		last = s.syncRound()
	}
}

// A syncTarget is how far one log and its segments will have been synced if the round succeeds.
type syncTarget struct {
	log      *Log
	written  int64
	segments []*segment
	sizes    []int64
}

func (s *Store) syncRound() (last bool) {
	s.mu.Lock()
	r := cmp.Or(s.next, &round{done: make(chan struct{})})
	s.running, s.next, last = r, nil, s.stopping
	targets, files, writeErr := s.beginRound()
	newFiles := s.newFiles
	s.newFiles = false
	s.mu.Unlock()

	err := syncAndClose(files)
	if err == nil && newFiles && !planted.Is(planted.DirectoryNotSynced) {
		err = s.dir.Sync()
	}

	s.mu.Lock()
	if err != nil && s.broken == nil {
		// The system may have dropped the pages that it could not write, and a second sync would then succeed.
		s.broken = fmt.Errorf("a sync has failed, so the spool takes no more until it is opened again: %w", err)
	}
	if s.broken == nil {
		for _, target := range targets {
			target.log.synced = target.written
			for i, seg := range target.segments {
				seg.synced = target.sizes[i]
			}
		}
	}
	s.running, r.err = nil, cmp.Or(s.broken, writeErr)
	if planted.Is(planted.FailedSyncForgotten) {
		s.broken = nil
	}
	if len(files) > 0 && (writeErr == nil || len(targets) > 0) {
		s.wakeWaiters() // they may now drop a segment, or must hear of the failure
	}
	s.mu.Unlock()
	s.cfg.Changed(r.err != nil)
	close(r.done)
	return last
}

// beginRound writes the open blocks, and takes the written files from their
// segments, for the round to sync and close. A log whose block cannot be written
// stays dirty, so the next round tries again. The caller holds mu.
func (s *Store) beginRound() (targets []syncTarget, files []disk.File, err error) {
	dirty := s.dirty
	s.dirty, s.unsynced = nil, 0
	s.syncSoon.Stop()
	if s.broken != nil {
		return nil, nil, nil
	}
	for _, l := range dirty {
		l.dirty = false
		if writeErr := s.writeOpen(l); writeErr != nil {
			err = writeErr
			s.markDirty(l)
		}
		target := syncTarget{log: l, written: l.written}
		for _, seg := range slices.Backward(l.segments) {
			if seg.file == nil {
				break
			}
			target.segments, target.sizes = append(target.segments, seg), append(target.sizes, seg.size)
			if len(target.segments) == 1 || !planted.Is(planted.SegmentNotSynced) {
				files = append(files, seg.file)
			}
			seg.file = nil
		}
		if l.written > l.synced {
			targets = append(targets, target)
		}
	}
	s.writeErr = err
	return targets, files, err
}

// syncAndClose syncs the files concurrently, as a file system can then commit its
// journal once for several.
func syncAndClose(files []disk.File) error {
	finish := func(f disk.File) error { return errors.Join(f.Sync(), f.Close()) }
	if len(files) == 1 {
		return finish(files[0])
	}
	var group errgroup.Group
	group.SetLimit(16)
	for _, f := range files {
		group.Go(func() error { return finish(f) })
	}
	return group.Wait()
}
