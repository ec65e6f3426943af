package sender

import (
	"testing"
	"testing/synctest"
	"time"
)

// The bound is on what the reading says, not on how long anything takes: a
// reading is compared with a true one taken before it.
func TestRecentReadingIsWithinTwoMillisecondsOfTheTruth(t *testing.T) {
	var c clock
	c.init(time.Now())
	var last time.Duration
	for c.now() < 20*time.Millisecond {
		before := time.Now()
		elapsed, unixMilli := c.recent()
		after := c.now()
		if behind := before.Sub(c.start) - elapsed; behind > time.Millisecond || elapsed > after || elapsed < last {
			t.Fatalf("the reading is %v, after one of %v, between true ones of %v and %v", elapsed, last, before.Sub(c.start), after)
		}
		if behind := before.UnixMilli() - unixMilli; behind > 2 {
			t.Fatalf("the timestamp is %d ms behind", behind)
		}
		last = elapsed
	}
}

func TestRecentReadingFollowsVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clock
		c.init(time.Now())
		time.Sleep(time.Hour)
		if elapsed, unixMilli := c.recent(); elapsed != time.Hour || unixMilli != time.Now().UnixMilli() {
			t.Errorf("after an hour the reading is %v, and the timestamp %v", elapsed, time.UnixMilli(unixMilli))
		}
	})
}
