//go:build interop

package interop

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
)

const (
	deliveryTimeout = 2 * time.Second
	// lateness allows for a busy machine. Tests in virtual time pin the exact moment.
	lateness = time.Second
)

// newHastyStream is newStream with a delivery timeout that a test can wait out.
func newHastyStream(t *testing.T, k *kafka, topic string, settings ...string) *stream {
	t.Helper()
	return newStream(t, k, topic, append(settings, "delivery.timeout.ms", strconv.FormatInt(deliveryTimeout.Milliseconds(), 10))...)
}

// undisturbed provokes an expiry again if the machine stalled this process
// meanwhile: weir is then late, and right to name that as the cause.
func undisturbed(t *testing.T, provoke func() outcome) (o outcome) {
	t.Helper()
	for range 4 {
		o = provoke()
		failure, ok := errors.AsType[*weir.DeliveryError](o.Err)
		if !ok || failure.Cause != weir.CausePaused && o.took <= deliveryTimeout+lateness {
			break
		}
		t.Logf("disturbed, after %v: %v", o.took, failure)
	}
	return o
}

func (s *stream) sendOneUndisturbed() outcome {
	return undisturbed(s.t, func() outcome { return s.sendOne(10) })
}

// wantExpiry checks that a record expired on time, in Java's words, for the
// given cause, and that the message holds the evidence.
func (s *stream) wantExpiry(o outcome, cause weir.Cause, maybeWritten bool, evidence ...string) {
	t := s.t
	t.Helper()
	failure := s.failure(o)
	t.Log(failure)
	if !errors.Is(failure, weir.ErrExpired) || failure.Cause != cause || failure.MaybeWritten != maybeWritten {
		t.Errorf("got the cause %v and MaybeWritten %t, want an expiry with %v and %t",
			failure.Cause, failure.MaybeWritten, cause, maybeWritten)
	}
	// A record may join a batch that is up to a 32nd of the timeout old.
	if o.took < deliveryTimeout*31/32 || o.took > deliveryTimeout+lateness {
		t.Errorf("it failed after %v, with a timeout of %v", o.took, deliveryTimeout)
	}
	javas := regexp.MustCompile(`^Expiring \d+ record\(s\) for ` + s.topic + `\S*:\d+ ms has passed since batch creation`)
	if !javas.MatchString(failure.Error()) {
		t.Error("the message does not start as Java's does")
	}
	for _, text := range append(evidence, cause.String()) {
		if !strings.Contains(failure.Error(), text) {
			t.Errorf("the message lacks %q", text)
		}
	}
}
