package weirkerberos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/settings/secure"
	"github.com/weir/weir/internal/testcluster"
	"github.com/weir/weir/weirtest"
)

const module = "com.sun.security.auth.module.Krb5LoginModule required "

// open returns a mechanism as a producer has it.
func (w *world) open(given map[string]string) *mechanism {
	w.t.Helper()
	m, err := newMechanism(given, w)
	must(w.t, err)
	go m.KeepRenewed(w.t.Context(), func(string, error) {})
	return m
}

func (w *world) withKeytab() *mechanism {
	return w.open(map[string]string{keytabName: w.path("keytab"), principalName: "orders"})
}

// visit starts a login, and checks its token as a broker would.
func (w *world) visit(m *mechanism, host string) error {
	ctx, login := secure.WithLogin(w.t.Context())
	_, token, err := m.Authenticate(ctx, host+":9092")
	if err != nil {
		return err
	}
	_, request, _ := bytes.Cut(token, []byte{0x12, 1, 2, 2, 1, 0}) // the end of the OID, and the ID of an AP-REQ
	w.change(func() { _, err = w.accept(request) })
	if err != nil {
		return errors.Join(err, login.Refused())
	}
	return nil
}

// visitFor logs in every 5 minutes.
func (w *world) visitFor(m *mechanism, d time.Duration) {
	w.t.Helper()
	for begin := time.Now(); time.Since(begin) < d; time.Sleep(5 * time.Minute) {
		if err := w.visit(m, broker); err != nil {
			w.t.Fatalf("after %v: %v", time.Since(begin), err)
		}
	}
}

func TestTicketsAreReplacedBeforeTheyEndAndPastTheirRenewableLife(t *testing.T) {
	for window, logins := range map[string]int{"0.8": 12, "0.5": 20} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			w.visitFor(w.open(map[string]string{keytabName: w.path("keytab"), principalName: "orders", renewWindow: window, renewJitter: "0"}), 2*renewableLife)
			w.wantCount("login", logins, logins)
			w.wantCount("ticket", logins, logins)
		})
	}
}

func TestLoginsShareOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		m := w.withKeytab()
		var logins sync.WaitGroup
		for range 20 {
			logins.Go(func() {
				if err := w.visit(m, "KAFKA-1.weir.test."); err != nil {
					t.Error(err)
				}
			})
		}
		logins.Wait()
		w.wantCount("login", 1, 1)
		w.wantCount("ticket", 1, 1)
	})
}

func TestAValidTicketCarriesLoginsThroughAnOutage(t *testing.T) {
	for _, state := range []string{"down", "hung", "garbled"} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			m, end := w.withKeytab(), time.Now().Add(ticketLife)
			must(t, w.visit(m, broker))
			w.setAll(state)
			for time.Sleep(ticketLife - 12*time.Minute); time.Until(end) > 10*time.Second; time.Sleep(7 * time.Second) {
				begin := time.Now()
				if err := w.visit(m, broker); err != nil || time.Since(begin) > renewalWait {
					t.Fatalf("%s: got %v after %v", state, err, time.Since(begin))
				}
			}
			w.wantCount(secondKDC, 8, 60) // about once a minute for each of the two tickets, by TCP and UDP
			time.Sleep(time.Minute)
			wantError(t, w.visit(m, broker), "no KDC of WEIR.TEST answered: 127.0.0.1:88 over tcp")
			w.setAll("")
			time.Sleep(maxBackoff)
			must(t, w.visit(m, broker))
		})
	}
}

func TestAnyWayToAKDCWillDo(t *testing.T) {
	for _, states := range []map[string]string{
		{firstKDC: "down"},
		{firstKDC: "hung"},
		{firstKDC: "garbled"},
		{firstKDC: "cut"},
		{firstKDC: "cut demand"},
		{firstKDC: "stale"},
		{"tcp/" + firstKDC: "hung", "tcp/" + secondKDC: "down"},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			w.states = states
			begin := time.Now()
			// Of the three requests, only the first waits for the silent address.
			if err := w.visit(w.withKeytab(), broker); err != nil || time.Since(begin) > kdcStagger {
				t.Errorf("%v: got %v after %v", states, err, time.Since(begin))
			}
		})
	}
}

func TestASlowKDCGetsMoreTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.setAll("slow")
		m := w.withKeytab()
		wantError(t, w.visit(m, broker), "no answer came in time")
		time.Sleep(firstBackoff)
		must(t, w.visit(m, broker))
	})
}

func TestKDCsAreFoundInDNSAndInAChangedFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		found, err := (&kdcs{network: w}).locate(t.Context(), &conf{}, home)
		if fmt.Sprint(found) != "[{tcp 127.0.0.2:88}]" {
			t.Errorf("got %v, %v", found, err)
		}
		m := w.withKeytab()
		w.write("krb5.conf", strings.Replace(testConf, "127.0.0.1", "127.0.0.9", 1))
		must(t, w.visit(m, broker))
		w.wantCount("127.0.0.9:88", 3, 3)
		w.write("krb5.conf", "") // as while it is rewritten
		w.visitFor(m, 2*ticketLife)
	})
}

func TestARefusedKeyIsTriedSeldomAndANewOneAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		m := w.withKeytab()
		w.change(func() { addKey(w.keys, "orders", home, 2) })
		for range 90 {
			wantError(t, w.visit(m, broker), "version 1 of its key")
			time.Sleep(time.Second)
		}
		w.wantCount("wrong key", 2, 2)
		w.writeKeytab(2, 1)
		time.Sleep(maxBackoff)
		must(t, w.visit(m, broker))
	})
}

func TestATicketThatIsRefusedIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		m := w.withKeytab()
		must(t, w.visit(m, broker))
		time.Sleep(time.Minute)
		w.change(func() {
			addKey(w.keys, "kafka/"+broker, home, 2)
			addKey(w.keys, "krbtgt/"+home, home, 2)
		})
		wantError(t, w.visit(m, broker), "kafka/kafka-1.weir.test@WEIR.TEST with version 1")
		wantError(t, w.visit(m, broker), "with version 1") // the KDC has refused the TGT in turn
		must(t, w.visit(m, broker))
	})
}

func TestATicketCacheIsRenewedWithoutLoginsAndReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.kinit("orders")
		m := w.open(nil)
		time.Sleep(renewableLife - time.Minute)
		must(t, w.visit(m, broker))
		w.wantCount("renewal", 4, 6)
		time.Sleep(2 * time.Minute)
		wantError(t, w.visit(m, broker), "expired at 2000-01-01T01:00:00Z: run kinit")
		w.kinit("orders")
		time.Sleep(2 * ticketLife)
		must(t, w.visit(m, broker))
	})
}

func TestAnExpiredCacheSaysWhyItWasNotRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.kinit("orders")
		w.setAll("down")
		m := w.open(nil)
		time.Sleep(2 * ticketLife)
		wantError(t, w.visit(m, broker), "its renewal had failed: no KDC of WEIR.TEST answered")
		w.setAll("")
		w.kinit("orders")
		time.Sleep(2 * renewableLife)
		if err := w.visit(m, broker); err == nil || strings.Contains(err.Error(), "renewal") {
			t.Errorf("after renewals that worked: got %v", err)
		}
	})
}

func TestAFailureNamesAKrb5ConfThatCouldNotBeReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		m := w.withKeytab()
		w.write("krb5.conf", "")
		must(t, w.visit(m, broker))
		wantError(t, w.visit(m, "unknown.weir.test"), "has no setting in a section")
		w.setAll("down")
		time.Sleep(ticketLife)
		wantError(t, w.visit(m, broker), "has no setting in a section")
	})
}

func TestHostsThatAreNoLongerDialledAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		m := w.withKeytab()
		must(t, w.visit(m, broker))
		for _, step := range []struct {
			after      time.Duration
			host, want string
		}{
			{0, "a", "[a " + broker + "]"},
			{time.Second, "b", "[a b " + broker + "]"},
			{ticketLife / 2, "c", "[c " + broker + "]"},
			{ticketLife, "d", "[d]"},
		} {
			time.Sleep(step.after)
			wantError(t, w.visit(m, step.host), "does not know this service")
			var hosts []string
			for host := range m.tickets.Range {
				hosts = append(hosts, host.(string))
			}
			if slices.Sort(hosts); fmt.Sprint(hosts) != step.want {
				t.Errorf("got %v, want %s", hosts, step.want)
			}
		}
	})
}

// idleProducer has no connection, and returns the lines of its log when it is closed.
func (w *world) idleProducer(given map[string]string) (m *mechanism, closeIt func() []string) {
	m, err := newMechanism(given, w)
	must(w.t, err)
	var log bytes.Buffer
	cfg := weir.DefaultConfig("127.0.0.1:9092")
	cfg.SASL, cfg.Logger = m, slog.New(slog.NewTextHandler(&log, nil))
	p, err := weir.New(cfg)
	must(w.t, err)
	return m, func() []string {
		must(w.t, p.Close(w.t.Context()))
		return slices.Collect(strings.Lines(log.String()))
	}
}

func TestRenewalLastsFromNewUntilClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.kinit("orders")
		_, err := newMechanism(nil, w) // as when settings are only checked
		must(t, err)
		_, closeIt := w.idleProducer(nil)
		time.Sleep(ticketLife)
		w.wantCount("renewal", 1, 1)
		if lines := closeIt(); len(lines) > 0 {
			t.Error(lines)
		}
		time.Sleep(2 * ticketLife)
		w.wantCount("renewal", 1, 1)
	})
}

func TestCloseEndsARenewalSilently(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.kinit("orders")
		w.setAll("hung")
		m, closeIt := w.idleProducer(nil)
		_, due := m.tgt.renewal()
		time.Sleep(time.Until(due) + time.Millisecond)
		begin := time.Now()
		if lines := closeIt(); len(lines) > 0 || time.Since(begin) > 0 {
			t.Errorf("%q after %v", lines, time.Since(begin))
		}
		w.wantCount(firstKDC, 1, 1)
	})
}

func TestAFailedRenewalIsLoggedWhileTheTicketLasts(t *testing.T) {
	const tgt, silence = "krbtgt/WEIR.TEST@WEIR.TEST ends at 2000-01-01T01:00:00Z", "no KDC of WEIR.TEST answered"
	for name, c := range map[string]struct {
		keytab       bool
		fault        func(*world)
		ticket, says string
	}{
		"a cache":           {false, func(w *world) { w.setAll("down") }, tgt, silence},
		"a keytab":          {true, func(w *world) { w.setAll("hung") }, tgt, silence},
		"a replaced key":    {true, func(w *world) { addKey(w.keys, "orders", home, 2) }, tgt, errWrongKey.Error()},
		"a broker's ticket": {true, func(w *world) { w.setAll("down") }, "kafka/" + broker, silence},
	} {
		synctest.Test(t, func(t *testing.T) {
			w, given := newWorld(t), map[string]string{}
			if w.kinit("orders"); c.keytab {
				given[keytabName], given[principalName] = w.path("keytab"), "orders"
			}
			m, closeIt := w.idleProducer(given)
			must(t, w.visit(m, broker))
			c.fault(w)
			time.Sleep(ticketLife - 5*time.Minute)
			must(t, w.visit(m, broker))
			lines := closeIt()
			isWanted := func(line string) bool {
				return strings.Contains(line, "level=WARN") && strings.Contains(line, c.ticket) && strings.Contains(line, c.says)
			}
			if !slices.ContainsFunc(lines, isWanted) || len(lines) > 10 || strings.Contains(fmt.Sprint(lines), "s3cr") {
				t.Errorf("%s: %q", name, lines)
			}
		})
	}
}

func TestTheCacheComesBeforeTheKeytab(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.kinit("orders")
		m := w.open(map[string]string{jaasConfig: module + fmt.Sprintf("useTicketCache=true useKeyTab=true principal=orders keyTab=%q", w.path("keytab"))})
		w.visitFor(m, 2*ticketLife)
		w.wantCount("login", 0, 0)
		must(t, os.Remove(w.path("ccache")))
		w.visitFor(m, ticketLife)
		w.wantCount("login", 1, 2)
	})
}

func TestBrokersInAnotherRealm(t *testing.T) {
	for _, mapping := range []string{"", "[domain_realm]\n.other.test = OTHER.TEST"} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			if w.write("krb5.conf", testConf+mapping); mapping == "" {
				w.referrals = map[string]string{"kafka/kafka-1.other.test": abroad}
			}
			must(t, w.visit(w.withKeytab(), "kafka-1.other.test"))
			w.wantCount("127.0.0.3:88", 1, 1)
		})
	}
}

func TestAnUnknownHostIsTriedByItsCanonicalName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.aliases = map[string]string{"bootstrap.weir.test": broker + ".", "127.0.0.7": broker + "."}
		for alias := range w.aliases {
			m := w.withKeytab()
			if err := w.visit(m, alias); !hasCode(err, errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN) {
				t.Errorf("%s, with DNS off: got %v", alias, err)
			}
			m.conf = w.path("missing") // so that the last good one stays
			delete(m.lastConf.Load().profile, relation{section: "libdefaults", name: "dns_canonicalize_hostname"})
			time.Sleep(firstBackoff)
			must(t, w.visit(m, alias))
		}
	})
}

func (w *world) producer(timeout time.Duration) *weir.Producer {
	cluster := weirtest.New(w.t, testcluster.With(func(c *testcluster.Config) { c.SASL = &testcluster.SASL{Mechanisms: []string{"GSSAPI"}} }))
	cfg := cluster.Config()
	cfg.SASL, cfg.DeliveryTimeout = w.withKeytab(), timeout
	p, err := weir.New(cfg)
	must(w.t, err)
	return p
}

func TestARecordFailsInTimeAndSaysWhy(t *testing.T) {
	const timeout = 3 * time.Second
	for says, fault := range map[string]func(*world){
		"the keytab's key is not the one that the KDC has":     func(w *world) { addKey(w.keys, "orders", home, 2) },
		"the KDC does not know this principal":                 func(w *world) { w.keys.Entries = w.keys.Entries[:3] },
		"the KDC does not know this service":                   func(*world) {},
		"clock is 10m0s behind the KDC's, and 5m0s is allowed": func(w *world) { w.skew = 10 * time.Minute },
		"127.0.0.2:88 over tcp: connection refused":            func(w *world) { w.setAll("down") },
		"127.0.0.1:88 over tcp: no answer came in time":        func(w *world) { w.setAll("hung") },
		"the answer is not one of Kerberos":                    func(w *world) { w.setAll("garbled") },
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			fault(w)
			p, begin := w.producer(timeout), time.Now()
			_, err := p.ProduceSync(t.Context(), weir.Record{Topic: "orders"})
			wantError(t, err, says)
			if failure, _ := errors.AsType[*weir.DeliveryError](err); failure == nil || failure.Cause != weir.CauseAuth || failure.MaybeWritten {
				t.Errorf("%s: got %v", says, err)
			}
			must(t, p.Close(t.Context()))
			if time.Since(begin) > timeout {
				t.Errorf("%s: the record and Close took %v", says, time.Since(begin))
			}
		})
	}
}

func TestCloseDoesNotWaitForAKDC(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		const patience = 700 * time.Millisecond
		w.setAll("hung")
		p, begin := w.producer(time.Minute), time.Now()
		must(t, p.Produce(t.Context(), weir.Record{Topic: "orders"}, nil))
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		if err := p.Close(ctx); err == nil || time.Since(begin) != patience {
			t.Errorf("got %v after %v", err, time.Since(begin))
		}
		w.wantCount(secondKDC, 1, 1)
	})
}
