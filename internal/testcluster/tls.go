package testcluster

import (
	"crypto/tls"
	"io"
	"net"
)

// decrypt puts TLS between the client and the inbox. A second inbox stands before
// it, or in memory both sides could be writing, and neither reading.
func (s *session) decrypt(cfg *tls.Config) io.Reader {
	s.encrypted = newInbox()
	s.cluster.routines.Go(func() { s.encrypted.fill(s.client) })
	conn := tls.Server(buffered{s.client, s.encrypted}, cfg)
	s.out = conn
	return conn
}

type buffered struct {
	net.Conn
	in *inbox
}

func (b buffered) Read(p []byte) (int, error) { return b.in.Read(p) }
