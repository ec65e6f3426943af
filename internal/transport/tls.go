package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/weir/weir/internal/core/protocol"
	"github.com/weir/weir/internal/settings/secure"
)

func (l *Link) encrypt(ctx context.Context) error {
	l.certificate.Renewal = secure.Renew(l.route.TLS)
	cfg := l.certificate.Config.Clone()
	if cfg.ServerName == "" {
		cfg.ServerName = serverName(l.route.Address)
	}
	cfg.GetClientCertificate = l.certificate.answer
	encrypted := tls.Client(l.Socket, cfg)
	l.Socket = encrypted
	return closedEarly(encrypted.HandshakeContext(ctx))
}

// serverName returns what a certificate must be for. An IPv6 zone names an
// interface of this machine, and is no part of that.
func serverName(address string) string {
	host, _, _ := net.SplitHostPort(address) // it has been dialled
	if ip, err := netip.ParseAddr(host); err == nil && ip.Zone() != "" {
		return ip.WithZone("").String()
	}
	return host
}

// A certificateRequest is the broker's TLS CertificateRequest, and the answer to it. It is
// kept because many different faults end in the same TLS alert.
type certificateRequest struct {
	secure.Renewal // the settings that it is answered from

	made  bool
	given *x509.Certificate // or nil
}

// answer chooses the client certificate as package tls would.
func (r *certificateRequest) answer(request *tls.CertificateRequestInfo) (chain *tls.Certificate, err error) {
	cfg := r.Config
	r.made, chain = true, new(tls.Certificate)
	if cfg.GetClientCertificate != nil {
		chain, err = cfg.GetClientCertificate(request)
	} else {
		for i := range cfg.Certificates {
			if request.SupportsCertificate(&cfg.Certificates[i]) == nil {
				chain = &cfg.Certificates[i]
				break
			}
		}
	}
	if err != nil {
		return nil, tlsError(withhold(err), "asks for a client certificate, and GetClientCertificate failed", "Check that function.")
	}
	if chain != nil && len(chain.Certificate) > 0 {
		r.given, _ = x509.ParseCertificate(chain.Certificate[0]) // a broken one is as good as none
	}
	return chain, nil
}

func (r *certificateRequest) howToRenew() string {
	switch {
	case r.IdentityInFile:
		return "Renew it in its file, which each new connection reads; or check the clocks."
	case r.Config.GetClientCertificate != nil:
		return "Renew it, or check the clocks."
	default:
		return "Renew it and start a new producer, or check the clocks. One from a file or from GetClientCertificate can be renewed while a producer runs."
	}
}

// ClientCertificate returns the certificate that the broker was given, or nil.
func (l *Link) ClientCertificate() *x509.Certificate { return l.certificate.given }

// blameTLS turns an error from before the broker's first answer into a HandshakeError,
// unless it says nothing about TLS.
func (l *Link) blameTLS(ctx context.Context, err error) error {
	if ctx.Err() != nil || protocol.HandshakeErrorIn(err) != nil {
		return err
	}
	err = l.classifyTLS(err)
	notTaken := l.certificate.NotTaken
	if protocol.HandshakeErrorIn(err) == nil && notTaken != nil && l.certificate.made {
		return fmt.Errorf("%w; %w", err, notTaken) // a broker may refuse a certificate by hanging up
	}
	return withNote(err, notTaken)
}

// withNote adds to a HandshakeError why the credentials were not the newest. note may be nil.
func withNote(err, note error) error {
	if handshakeErr := protocol.HandshakeErrorIn(err); handshakeErr != nil && note != nil {
		handshakeErr.Advice += fmt.Sprintf(" Note that %s.", strings.TrimSuffix(note.Error(), "."))
	}
	return err
}

func (l *Link) classifyTLS(err error) error {
	alerted := isAlert(err)
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return blameServerCertificate(unverified)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok && l.Stage == Encrypting {
		return speaksNoTLS(err)
	}
	if l.certificate.made && (alerted || HungUp(err)) {
		return l.blameClientCertificate(err, alerted)
	}
	if !alerted && (l.Stage != Encrypting || interrupted(err)) {
		return err
	}
	return tlsError(err, "did not agree on TLS",
		"Compare the TLS versions, cipher suites and server name on both sides; the broker's log may say more.")
}

// interrupted reports whether err comes from the connection itself, not from what was said on it.
func interrupted(err error) bool {
	op, onNetwork := errors.AsType[*net.OpError](err)
	return onNetwork && op.Op != "local error" || HungUp(err) || errors.Is(err, io.ErrUnexpectedEOF)
}

func (l *Link) blameClientCertificate(err error, alerted bool) error {
	given, now := l.certificate.given, time.Now()
	switch {
	case given == nil && len(l.route.TLS.Certificates) > 0:
		return tlsError(err, "asks for a client certificate of another authority or key type than this client's",
			"Use a certificate that its truststore accepts, with any intermediates; or add this client's authority to that store.")
	case given == nil:
		return tlsError(err, "asks for a client certificate, and this client has none",
			"Give one with ssl.keystore.location, or in Config.TLS.Certificates.")
	case now.After(given.NotAfter):
		return tlsError(err, "refused this client's certificate, which expired on "+date(given.NotAfter), l.certificate.howToRenew())
	case now.Before(given.NotBefore):
		return tlsError(err, "refused this client's certificate, which is not valid before "+date(given.NotBefore), "Check the clocks.")
	case alerted:
		return tlsError(err, fmt.Sprintf("refused this client's certificate, from %.200q", given.Issuer),
			"Add that authority to the broker's truststore, and check that the certificate allows client authentication.")
	default:
		return err // a proxy with nothing behind it does the same
	}
}

func blameServerCertificate(err *tls.CertificateVerificationError) error {
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		return wrongName(err, wrong)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return tlsError(err, fmt.Sprintf("has a certificate that is valid only from %s to %s", date(invalid.Cert.NotBefore), date(invalid.Cert.NotAfter)),
			"Renew it, or check this machine's clock.")
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return tlsError(err, fmt.Sprintf("has a certificate from %.200q, an authority that this client does not trust", err.UnverifiedCertificates[0].Issuer),
			"Give that authority's certificate with ssl.truststore.location, or in Config.TLS.RootCAs.")
	}
	return tlsError(err, "has a certificate that this client cannot verify", "Check the broker's chain of certificates, and this client's ssl.truststore.location.")
}

func wrongName(err error, wrong x509.HostnameError) error {
	c, entry := wrong.Certificate, "DNS:"+strings.TrimSuffix(wrong.Host, ".")
	if net.ParseIP(wrong.Host) != nil {
		entry = "IP:" + wrong.Host
	}
	name := c.Subject.CommonName
	if name != "" && len(c.DNSNames)+len(c.IPAddresses) == 0 || strings.EqualFold(name, strings.TrimSuffix(wrong.Host, ".")) {
		return tlsError(err, fmt.Sprintf("has a certificate with the name %.200q only as the common name", name),
			fmt.Sprintf("Go needs a subject alternative name: issue the certificate again, with %s as one.", entry))
	}
	return tlsError(err, fmt.Sprintf("has a certificate that is not for %q", wrong.Host),
		"Reach it by a name that the certificate has, also in its advertised.listeners; or add this one to the certificate's subject alternative names.")
}

func expectsTLS(err error) *protocol.HandshakeError {
	return tlsError(err, "expects TLS on this port, and this client has it off",
		"Set security.protocol to SSL or SASL_SSL (Config.TLS), or use a port without TLS.")
}

func speaksNoTLS(err error) *protocol.HandshakeError {
	return tlsError(err, "has no TLS on this port, and this client has it on",
		"Use its port for TLS, or set security.protocol to PLAINTEXT or SASL_PLAINTEXT (no Config.TLS).")
}

func tlsError(err error, what, advice string) *protocol.HandshakeError {
	return &protocol.HandshakeError{TLS: true, What: what, Advice: advice, Err: err}
}

func date(t time.Time) string { return t.UTC().Format(time.RFC3339) }
