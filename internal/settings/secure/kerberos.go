package secure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
)

// The module contrib/weirkerberos calls RegisterKerberos, KerberosOptions and OnRefusal, and has a Renewer.
// A program may pair its released versions with any later weir, so these four keep their signatures.

// KerberosPointer tells a user how to get Kerberos.
const KerberosPointer = `weir has no Kerberos unless a program imports _ "github.com/weir/weir/contrib/weirkerberos", which the weir command does not`

// kerberos is nil unless the module is imported.
var kerberos func(settings map[string]string) (sasl.Mechanism, error)

// HasKerberos reports whether the module is imported.
func HasKerberos() bool { return kerberos != nil }

// javaProperties are the system properties that name Java's files. The module takes them as settings.
var javaProperties = []string{"java.security.auth.login.config", "java.security.krb5.conf"}

// RegisterKerberos makes GSSAPI a mechanism, and must be called during initialisation.
// open gets those of the named settings that are set, and sasl.jaas.config. The values
// of the hidden ones, which are among names, are never shown.
func RegisterKerberos(open func(settings map[string]string) (sasl.Mechanism, error), names, hidden []string) {
	kerberos = open
	for _, name := range names {
		rules[name] = rule{}
	}
	for _, name := range hidden {
		rules[name] = rule{show: hide}
	}
}

// KerberosOptions returns the options of a JAAS entry for Krb5LoginModule. The error holds no secret.
func KerberosOptions(text string) (map[string]string, error) {
	entry, err := parseJAAS(text)
	if err == nil && !entry.isKerberos() {
		err = fmt.Errorf("the login module is for %s, not for Kerberos: give it as %s", either(entry.mechanisms()), jaasConfig)
	}
	return entry.optionsAfter(""), err
}

// OnRefusal has [Login.Refused] call refused, if ctx is that of a login.
func OnRefusal(ctx context.Context, refused func() (note error)) {
	if login, ok := ctx.Value(loginKey{}).(*Login); ok {
		login.token.Store(&token{refused: refused})
	}
}

// A Renewer is a mechanism whose credentials need care between logins.
type Renewer interface {
	// KeepRenewed is called on a goroutine of its own when a producer or a spool starts, and must return
	// when ctx ends, at Close. Until then the mechanism may call warn, from logins too.
	KeepRenewed(ctx context.Context, warn Warn)
}

// Warn logs an error that holds no secret.
type Warn func(what string, err error)

// ForKerberos reports whether a setting means nothing to any other mechanism.
func ForKerberos(name string) bool {
	return strings.HasPrefix(name, "sasl.kerberos.") || slices.Contains(javaProperties, name)
}

// knownForKerberos reports whether a name without a rule must be refused. Only without
// the module are the sasl.kerberos.* settings ignored, as many files have them for no login.
func knownForKerberos(name string) bool {
	return slices.Contains(javaProperties, name) || kerberos != nil && ForKerberos(name)
}

func refuseForKerberos() error {
	if kerberos == nil {
		return errors.New(KerberosPointer)
	}
	return errors.New("weir cannot honour this Kerberos setting, and so will not ignore it")
}

func (s Settings) kerberosNames() []string {
	return slices.DeleteFunc(s.given(""), func(name string) bool { return !ForKerberos(name) })
}

func (s Settings) kerberosMechanism() (sasl.Mechanism, error) {
	settings := map[string]string{}
	for _, name := range append(s.kerberosNames(), s.given(jaasConfig)...) {
		settings[name] = s.get(name)
	}
	return kerberos(settings)
}

var errNoKerberos = errors.New("sasl.mechanism is GSSAPI, and " + KerberosPointer + ". Otherwise use " + either(mechanisms) +
	"; to make no login, set security.protocol to PLAINTEXT or SSL")

func usableMechanisms() []string {
	if kerberos == nil {
		return mechanisms
	}
	return append(slices.Clip(mechanisms), kerberosName)
}

func errNoMechanism() error {
	text := "sasl.mechanism is not set: use " + either(usableMechanisms())
	if kerberos == nil {
		text += ". The default of Java and librdkafka is GSSAPI, and " + KerberosPointer
	}
	return errors.New(text)
}
