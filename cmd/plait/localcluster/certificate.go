package localcluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// Certificate is a self-signed certificate for loopback and its key, in PEM.
type Certificate struct{ Cert, Key []byte }

// NewCertificate generates a certificate with a new key.
func NewCertificate(expires time.Time) (Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Certificate{}, err
	}
	template := &x509.Certificate{NotAfter: expires, IPAddresses: []net.IP{{127, 0, 0, 1}}}
	cert, errCert := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	der, errKey := x509.MarshalPKCS8PrivateKey(key)
	return Certificate{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}),
	}, errors.Join(errCert, errKey)
}

// Save writes cert.pem and key.pem into dir, and returns the flags that name them.
func (c Certificate) Save(dir string) (flags []string, err error) {
	cert, key := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	return []string{"--tls-cert", cert, "--tls-key", key}, errors.Join(os.WriteFile(cert, c.Cert, 0o600), os.WriteFile(key, c.Key, 0o600))
}

// Roots returns a pool with only this certificate.
func (c Certificate) Roots() *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.Cert)
	return roots
}

// Client returns a new client that trusts Roots.
func (c Certificate) Client(http2 bool) *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: c.Roots()}, ForceAttemptHTTP2: http2}}
}
