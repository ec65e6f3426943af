package weirkerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/kerberos"

	"github.com/weir/weir/internal/settings/secure"
)

func init() {
	secure.RegisterKerberos(
		func(given map[string]string) (sasl.Mechanism, error) {
			m, err := newMechanism(given, systemNetwork{new(net.Dialer), net.DefaultResolver})
			if err != nil {
				return nil, within("Kerberos", err)
			}
			return m, nil
		},
		[]string{serviceName, keytabName, principalName, kinitCommand, minRelogin, renewWindow, renewJitter, jaasFile, confFile},
		[]string{kinitCommand}, // it may pipe a password to kinit
	)
}

// renewalWait is how long a login that has a valid ticket waits for a newer one.
const renewalWait = 2 * time.Second

// A mechanism logs in to the brokers of one producer. Logins drive it: a connection needs a
// ticket only to log in, and a keytab gives a new one at any time. Only a ticket cache
// needs a timer.
type mechanism struct {
	settings
	kdcs     kdcs
	lastConf atomic.Pointer[conf] // the last good one
	source   *source              // used by the login that has the turn of tgt
	tgt      *slot
	tickets  sync.Map                    // a *slot for each broker's host
	warn     atomic.Pointer[secure.Warn] // nil unless a producer uses the mechanism
}

var _ secure.Renewer = (*mechanism)(nil)

// newMechanism reads the files that the settings name, and sends nothing.
func newMechanism(given map[string]string, n network) (*mechanism, error) {
	s, err := parseSettings(given)
	if err != nil {
		return nil, err
	}
	c, err := readConf(s.conf)
	if err != nil {
		return nil, err
	}
	m := &mechanism{settings: s, kdcs: kdcs{network: n}, source: &source{settings: s}, tgt: newSlot(s.schedule)}
	m.lastConf.Store(c)
	cached, err := m.source.check(c)
	if err != nil {
		return nil, err
	}
	if cached != nil && !m.useKeytab {
		_, _ = m.tgt.settle(cached, nil, false)
	}
	return m, nil
}

// KeepRenewed renews a cache's TGT on a timer, since it cannot be had back once it has
// ended, and no login may come before then.
func (m *mechanism) KeepRenewed(ctx context.Context, warn secure.Warn) {
	m.warn.Store(&warn)
	if m.useKeytab {
		return
	}
	for {
		wait := time.Minute // while there is nothing to renew, the cache is looked at for the result of a kinit
		if t, due := m.tgt.renewal(); t.valid(time.Now()) {
			wait = max(min(time.Until(due), time.Until(t.end)-leastPause), leastPause)
		}
		select {
		case <-time.After(wait):
			_, _ = m.tgt.get(ctx, m.fetchTGT) // a login that finds no ticket reports why
		case <-ctx.Done():
			return
		}
	}
}

// notRenewed logs err, if there is one and old stays in use: no login fails with it until that ends.
func (m *mechanism) notRenewed(ctx context.Context, old *ticket, err error) {
	if warn := m.warn.Load(); warn != nil && err != nil && old.valid(time.Now()) && !errors.Is(ctx.Err(), context.Canceled) {
		(*warn)("A Kerberos ticket was not renewed",
			fmt.Errorf("the ticket of %s for %s ends at %s: %w", old.client, old.server(), old.end.UTC().Format(time.RFC3339), err))
	}
}

func (*mechanism) Name() string { return "GSSAPI" }

func (m *mechanism) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = address
	}
	host = normalHost(host)
	s := m.slotFor(host)
	t, err := m.ticket(ctx, s, host)
	if err != nil {
		return nil, nil, loggable{err}
	}
	secure.OnRefusal(ctx, func() error {
		s.refused(t)
		return fmt.Errorf("the ticket was for %s with version %d of its key, which the broker's keytab must have, and that the clocks must agree",
			t.server(), t.EncPart.KVNO)
	})
	return present(ctx, t)
}

// slotFor drops abandoned slots whenever it adds one, since brokers may come and go under new names.
func (m *mechanism) slotFor(host string) *slot {
	held, known := m.tickets.LoadOrStore(host, newSlot(m.schedule))
	if !known {
		for other, s := range m.tickets.Range {
			if s.(*slot).isAbandoned() {
				m.tickets.CompareAndDelete(other, s)
			}
		}
	}
	return held.(*slot)
}

func normalHost(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

func (m *mechanism) ticket(ctx context.Context, s *slot, host string) (*ticket, error) {
	// The TGT has its own jitter, and a ticket that was made just before it fell due must not hide that.
	old, due := s.peek()
	if _, tgtDue := m.tgt.peek(); !due && !tgtDue {
		return old, nil
	}
	if old != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, renewalWait)
		defer cancel()
	}
	tgt, err := m.tgt.get(ctx, m.fetchTGT)
	if err != nil {
		if old.valid(time.Now()) {
			return old, nil
		}
		return nil, err
	}
	return s.get(ctx, func(ctx context.Context, old *ticket) (*ticket, error) {
		t, err := m.fetchTicket(ctx, tgt, host)
		m.notRenewed(ctx, old, err)
		return t, err
	})
}

// exchange reads krb5.conf again, so that KDCs can be replaced while the producer runs.
func (m *mechanism) exchange() exchange {
	c, err := readConf(m.conf)
	if err == nil {
		m.lastConf.Store(c)
	}
	return exchange{&m.kdcs, m.lastConf.Load(), err}
}

func (m *mechanism) fetchTGT(ctx context.Context, old *ticket) (*ticket, error) {
	x := m.exchange()
	t, err := m.source.tgt(ctx, x, old)
	err = x.explain(err)
	m.notRenewed(ctx, cmp.Or(t, old), err)
	if t != nil {
		return t, nil
	}
	return nil, err
}

// fetchTicket asks for the host as it was dialled, and then for its canonical name. This is
// MIT's "fallback": it serves both Java's users, who have the first, and librdkafka's.
func (m *mechanism) fetchTicket(ctx context.Context, tgt *ticket, host string) (*ticket, error) {
	x := m.exchange()
	ask := func(host string) (*ticket, error) {
		name := types.PrincipalName{NameType: nametype.KRB_NT_SRV_HST, NameString: []string{m.service, host}}
		server := principal{name, cmp.Or(x.conf.realmOf(host), tgt.client.realm)}
		t, err := x.serviceTicket(ctx, tgt, server)
		return t, within("asking for a ticket for "+server.String(), x.explain(err))
	}
	t, err := ask(host)
	if hasCode(err, errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN) {
		if canonical := m.canonicalName(ctx, x.conf, host); canonical != host {
			return ask(canonical)
		}
	} else if _, refused := codeOf(err); refused {
		m.tgt.refused(tgt)
	}
	return t, err
}

// canonicalName returns host itself if DNS has no other name, or must not be asked.
func (m *mechanism) canonicalName(ctx context.Context, c *conf, host string) string {
	var name string
	switch _, notIP := netip.ParseAddr(host); {
	case !c.allows("dns_canonicalize_hostname"):
	case notIP != nil:
		name, _ = m.kdcs.LookupCNAME(ctx, host)
	case c.allows("rdns"):
		if names, _ := m.kdcs.LookupAddr(ctx, host); len(names) > 0 {
			name = names[0]
		}
	}
	return cmp.Or(normalHost(name), host)
}

// present starts franz-go's login with a service ticket. That takes a gokrb5 client, which
// is given this ticket alone, as valid for ever, and no KDC: so it starts no goroutine and
// does no I/O. The ticket also stands in for the TGT, which the client demands and never uses.
func present(ctx context.Context, t *ticket) (sasl.Session, []byte, error) {
	encoded, err := t.Marshal()
	if err != nil {
		return nil, nil, err
	}
	entry := &credentials.Credential{Ticket: encoded, Key: t.key, AuthTime: time.Unix(1, 0), EndTime: time.Unix(1<<40, 0)}
	entry.Server.PrincipalName = grantingService(t.client.realm)
	cache := &credentials.CCache{Credentials: []*credentials.Credential{entry}}
	cache.DefaultPrincipal.PrincipalName, cache.DefaultPrincipal.Realm = t.client.name, t.client.realm
	holder, err := client.NewFromCCache(cache, new(config.Config))
	if err != nil {
		return nil, nil, err
	}
	service, host := t.SName.NameString[0], t.SName.NameString[1]
	return kerberos.Auth{Client: holder, Service: service}.AsMechanism().Authenticate(ctx, host)
}
