package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/fault"
	"github.com/weir/weir/internal/sim/faultrule"
)

const maxBody = 64 << 10

// IsLoopback reports whether a host can only be this machine.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// serveControl returns the address that it listens on.
func (b *Broker) serveControl(address string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return "", fmt.Errorf("the control port: %w; choose another with --control", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /inject", func(w http.ResponseWriter, r *http.Request) { b.injectBody(w, r, "") })
	routes.HandleFunc("POST /heal", func(w http.ResponseWriter, r *http.Request) { b.injectBody(w, r, string(fault.KindHeal)+" ") })
	routes.HandleFunc("GET /clients", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(b.watcher.summary()) // the caller has gone
	})
	b.control = &http.Server{Handler: notFromPages(routes), ReadTimeout: 10 * time.Second}
	b.routines.Go(func() { _ = b.control.Serve(listener) }) // until it is closed
	return listener.Addr().String(), nil
}

// notFromPages keeps out the pages in a browser on this machine, also one whose name resolves to loopback.
func notFromPages(next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "address this server as localhost or 127.0.0.1", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	}))
}

// injectBody starts the fault on each line of the body, after the prefix. They are in effect when it answers.
func (b *Broker) injectBody(w http.ResponseWriter, r *http.Request, prefix string) {
	body, err := io.ReadAll(transform.NewReader(http.MaxBytesReader(w, r.Body, maxBody), unicode.BOMOverride(transform.Nop)))
	var faults []fault.Fault
	switch {
	case err != nil:
	case r.URL.RawQuery != "":
		err = errors.New("put the fault in the body, and not in the URL")
	default:
		faults, err = parseLines(prefix + string(body))
	}
	if err == nil {
		err = b.inject(faults...)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func parseLines(text string) (faults []fault.Fault, err error) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "\n")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			f, err := faultrule.Parse(line)
			if err != nil {
				return nil, err
			}
			faults = append(faults, f)
		}
	}
	if len(faults) == 0 {
		return nil, errors.New(`the body is empty: name a fault, such as "store-silently"`)
	}
	return faults, nil
}
