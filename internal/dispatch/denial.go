package dispatch

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/accumulator"
)

// A Denial is the failure of a connection over TLS or a login. A driver reports
// it to [Dispatcher.Closed], wrapped or not. None of its text holds a secret.
type Denial struct {
	Cause  accumulator.Cause // CauseTLS or CauseAuth
	What   string            // a sentence about the broker, less its subject and full stop
	Advice string
	Err    error
}

func (d *Denial) Error() string {
	return fmt.Sprintf("the broker %s (%s). %s", d.What, strings.TrimSuffix(d.Err.Error(), "."), d.Advice)
}

func (d *Denial) Unwrap() error { return d.Err }

// DenialIn returns the Denial that err wraps, or nil.
func DenialIn(err error) *Denial {
	denial, _ := errors.AsType[*Denial](err)
	return denial
}
