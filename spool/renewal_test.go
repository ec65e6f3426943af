package spool_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/settings/secure"
	"github.com/weir/weir/spool"
)

// A renewer counts the calls of KeepRenewed that have not returned.
type renewer struct {
	sasl.Mechanism
	running atomic.Int32
}

func (r *renewer) KeepRenewed(ctx context.Context, _ secure.Warn) {
	r.running.Add(1)
	defer r.running.Add(-1)
	<-ctx.Done()
}

// From settings, a spool makes one mechanism for its producer and another for its own requests.
func TestCredentialsAreRenewedForBothClientsUntilClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mechanism := &renewer{Mechanism: plain.Auth{User: "orders", Pass: "secret"}.AsMechanism()}
		cfg := weir.DefaultConfig("127.0.0.1:9092")
		cfg.SASL = mechanism
		s, err := spool.Open(t.TempDir(), cfg, spool.Options{})
		if err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		whileOpen := mechanism.running.Load()
		if err := s.Close(t.Context()); err != nil || whileOpen != 2 || mechanism.running.Load() != 0 {
			t.Errorf("%d renewals ran, and %d after Close gave %v", whileOpen, mechanism.running.Load(), err)
		}
	})
}
