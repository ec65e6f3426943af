package weir

import "time"

// WallTime returns the moment that a time in one of this producer's events stands for, such
// as the At or Created of what Hooks.Batch and Result.Batch give. It counts back from the
// present, so it agrees with [time.Now] also after the wall clock has been set.
func (p *Producer) WallTime(at time.Duration) time.Time {
	now := time.Now()
	return now.Add(at - now.Sub(p.acc.Start()))
}
