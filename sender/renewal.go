package sender

import (
	"context"

	"github.com/weir/weir/internal/core/diagnose"
	"github.com/weir/weir/internal/settings/secure"
	"github.com/weir/weir/internal/usercode"
	"github.com/weir/weir/internal/usercode/isolate"
)

// keepRenewed lets a SASL mechanism renew its credentials between logins, until the sender stops.
// The mechanism is isolated here as it is in a login, so a file that hangs cannot hold up Close.
func (s *Sender) keepRenewed(renewer secure.Renewer) {
	ctx, cancel := context.WithCancel(context.Background())
	s.running.Go(func() {
		<-s.quit
		cancel()
	})
	warn := func(what string, err error) {
		if s.cfg.Logger != nil {
			s.log.addTrouble(&diagnose.Trouble{What: what, Err: err})
		}
	}
	s.running.Go(func() {
		code := usercode.Code{Name: "the SASL mechanism's renewal", HasSecrets: true}
		_, _ = isolate.DoAlways(ctx, &s.isolated, code, func() (struct{}, error) { // the group reports a misbehaviour
			renewer.KeepRenewed(ctx, warn)
			return struct{}{}, nil
		})
	})
}
