package weirkerberos

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
)

// A source gets TGTs from a ticket cache or with a keytab. With both it prefers the cache, as
// Java does. It reads the files each time, so they may be replaced. One call runs at a time.
type source struct {
	settings

	// A key that the KDC has refused is not tried again for a while, as each try counts towards locking the account.
	refusedKeys  [sha256.Size]byte
	refusedUntil time.Time
	refusal      error

	notRenewed error // why the cache's TGT was not renewed, for the error once it has ended
}

// check reports what is wrong with the files, without asking a KDC. It returns the cache's TGT, if that will be used.
func (s *source) check(c *conf) (cached *ticket, err error) {
	var client principal
	if s.useCache {
		if cached, err = s.cachedTGT(c, nil); err == nil {
			client = cached.client
		}
	}
	if cached == nil && s.useKeytab {
		var keytabErr error
		if client, _, keytabErr = s.keys(c); keytabErr != nil {
			return nil, both(err, keytabErr)
		}
	} else if err != nil {
		return nil, err
	}
	_, err = listedEndpoints(c, client.realm)
	return cached, err
}

func both(cacheErr, keytabErr error) error {
	if cacheErr == nil {
		return keytabErr
	}
	return fmt.Errorf("%w; and %w", cacheErr, keytabErr)
}

// tgt returns a TGT to replace old, which may be nil. If the cache's is due but
// still the best, it returns that together with the reason why there is no newer one.
func (s *source) tgt(ctx context.Context, x exchange, old *ticket) (*ticket, error) {
	if !s.useCache {
		return s.logIn(ctx, x)
	}
	cached, err := s.cachedTGT(x.conf, old)
	if err != nil && s.notRenewed != nil {
		err = fmt.Errorf("%w; its renewal had failed: %w", err, s.notRenewed)
	} else if err == nil {
		s.notRenewed = nil
		// Without jitter, since the slot has added it, and a second draw could undo the first.
		if now := time.Now(); now.Before((schedule{window: s.window}).due(cached)) {
			return cached, nil
		} else if cached.renewable(now) {
			var renewed *ticket
			if renewed, s.notRenewed = x.renew(ctx, cached); s.notRenewed == nil {
				return renewed, nil
			}
			err = s.notRenewed
		}
	}
	if s.useKeytab {
		t, keytabErr := s.logIn(ctx, x)
		if keytabErr == nil {
			return t, nil
		}
		err = both(err, keytabErr)
	}
	return cached, err
}

// cachedTGT returns a valid TGT: the cache's, or old if that is a renewal of it.
func (s *source) cachedTGT(c *conf, old *ticket) (*ticket, error) {
	name := cmp.Or(s.cache, os.Getenv("KRB5CCNAME"), c.storeName("default_ccache_name", "/tmp/krb5cc_%{uid}"))
	t, err := readCache(name)
	if err != nil {
		return nil, err
	}
	if s.principal != "" {
		if client, err := parsePrincipal(s.principal, c); err != nil {
			return nil, err
		} else if !client.is(t.client) {
			return nil, fmt.Errorf("ticket cache: %q is for %s, not for %s", name, t.client, client)
		}
	}
	if old != nil && old.client.is(t.client) && old.authTime.Equal(t.authTime) && old.end.After(t.end) {
		t = old
	}
	if !t.valid(time.Now()) {
		return nil, fmt.Errorf("ticket cache: the ticket of %s in %q expired at %s: run kinit, or use a keytab", t.client, name, t.end.UTC().Format(time.RFC3339))
	}
	return t, nil
}

// keytabName has Java's default.
func (s *source) keytabName(c *conf) string {
	home, _ := os.UserHomeDir() // without one, Java too looks in the working directory
	return cmp.Or(s.keytab, c.storeName("default_keytab_name", filepath.Join(home, "krb5.keytab")))
}

func (s *source) keys(c *conf) (client principal, keys []key, err error) {
	if client, err = parsePrincipal(s.principal, c); err == nil {
		keys, err = readKeytab(s.keytabName(c), client, c.requests.LibDefaults.DefaultTktEnctypeIDs)
	}
	return client, keys, err
}

func (s *source) logIn(ctx context.Context, x exchange) (*ticket, error) {
	client, keys, err := s.keys(x.conf)
	if err != nil {
		return nil, err
	}
	if time.Now().Before(s.refusedUntil) && fingerprint(keys) == s.refusedKeys {
		return nil, s.refusal
	}
	t, err := x.logIn(ctx, client, keys)
	if err == nil {
		return t, nil
	}
	err = fmt.Errorf("logging in as %s with version %d of its key in %q: %w", client, keys[0].version, s.keytabName(x.conf), err)
	if errors.Is(err, errWrongKey) || hasCode(err, errorcode.KDC_ERR_PREAUTH_FAILED) {
		s.refusedKeys, s.refusedUntil, s.refusal = fingerprint(keys), time.Now().Add(s.minPause), err
	}
	return nil, err
}
