package secure

import (
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// source returns the one of these settings that is set, if any.
func (s Settings) source(names ...string) (string, error) {
	set := slices.DeleteFunc(names, func(name string) bool { return s.get(name) == "" })
	if len(set) > 1 {
		return "", fmt.Errorf("%s and %s are both set: keep one, and give the other no value", set[0], set[1])
	}
	return cmp.Or(set...), nil
}

// content returns the text of an inline property, or the file that another names.
func (s Settings) content(name string) ([]byte, error) {
	if name == caPEM || name == chainPEM || name == keyPEM {
		return []byte(s.get(name)), nil
	}
	return readFile(name, s.get(name))
}

// authorities returns nil for those of the system.
func (s Settings) authorities() (*x509.CertPool, error) {
	name, err := s.source(caLocation, caPEM, trustStore)
	switch {
	case err != nil || name == "":
		return nil, err
	case name == caLocation:
		return authoritiesAt(name, s.get(name))
	}
	data, err := s.content(name)
	if err != nil {
		return nil, err
	}
	var certificates []*x509.Certificate
	if name == trustStore && !isPEM(data) {
		certificates, err = Loader.TrustStore(data, s.get(trustStorePassword))
	} else {
		certificates, err = certificatesIn(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return poolOf(certificates), nil
}

// authoritiesAt reads a PEM file, or a directory of them. librdkafka's "probe" stands for the system's.
func authoritiesAt(name, path string) (*x509.CertPool, error) {
	if path == "probe" {
		return nil, nil
	}
	var data []byte
	entries, err := os.ReadDir(path)
	if err != nil {
		if data, err = readFile(name, path); err != nil {
			return nil, err
		}
	}
	for _, entry := range entries {
		// What cannot be read, such as a directory within, only leaves less trusted.
		file, _ := readFile(name, filepath.Join(path, entry.Name()))
		data = append(data, file...)
	}
	certificates, err := certificatesIn(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return poolOf(certificates), nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// identity returns the client's certificate and key, or nil if it has none.
func (s Settings) identity() (*tls.Certificate, error) {
	keyName, err := s.source(keyStore, keyLocation, keyPEM)
	if err != nil {
		return nil, err
	}
	chainName, err := s.source(keyStore, chainLocation, chainPEM)
	if err != nil || keyName+chainName == "" {
		return nil, err
	}
	// One PEM file may hold both.
	keyName, chainName = cmp.Or(keyName, chainName), cmp.Or(chainName, keyName)
	data, err := s.content(keyName)
	if err != nil {
		return nil, err
	}
	var identity tls.Certificate
	if keyName == keyStore && !isPEM(data) {
		identity.PrivateKey, identity.Certificate, err = Loader.KeyStore(data, s.get(keyStorePassword), s.get(keyPassword))
	} else if identity.PrivateKey, err = keyIn(data, s.get(keyPassword)); err == nil {
		if identity.Certificate, err = s.chain(chainName); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", keyName, err)
	}
	if err := leadWithLeaf(&identity); err != nil {
		return nil, fmt.Errorf("%s: %w in %s", keyName, err, chainName)
	}
	return &identity, nil
}

func (s Settings) chain(name string) (chain [][]byte, err error) {
	data, err := s.content(name)
	if err != nil {
		return nil, err
	}
	certificates, err := certificatesIn(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; a key needs %s or %s beside it", name, err, chainLocation, chainPEM)
	}
	for _, certificate := range certificates {
		chain = append(chain, certificate.Raw)
	}
	return chain, nil
}

// leadWithLeaf moves the key's own certificate to the front, where TLS wants it.
func leadWithLeaf(identity *tls.Certificate) error {
	key, ok := identity.PrivateKey.(crypto.Signer)
	for i, der := range identity.Certificate {
		certificate, err := x509.ParseCertificate(der)
		if !ok || err != nil {
			continue
		}
		if public, ok := certificate.PublicKey.(interface{ Equal(crypto.PublicKey) bool }); ok && public.Equal(key.Public()) {
			identity.Certificate, identity.Leaf = slices.Insert(slices.Delete(identity.Certificate, i, i+1), 0, der), certificate
			return nil
		}
	}
	return errors.New("the key belongs to no certificate")
}
