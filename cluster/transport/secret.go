package transport

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
)

// MinSecretLength is the length of the shortest cluster secret.
const MinSecretLength = 32

// ErrWrongSecret means that a peer does not have this cluster's secret.
var ErrWrongSecret = errors.New("it has another PLAIT_CLUSTER_SECRET")

// Keys are derived from a cluster's secret.
type Keys struct {
	Gossip []byte
	// TLS serves both ends. Every node derives the same key pair, so proving
	// possession of it proves the secret, and no name or validity period is checked.
	TLS *tls.Config
}

// DeriveKeys returns the same keys for the same secret.
func DeriveKeys(secret string) (Keys, error) {
	if len(secret) < MinSecretLength {
		return Keys{}, fmt.Errorf("PLAIT_CLUSTER_SECRET has %d characters, and needs %d or more: make one with \"openssl rand -hex 32\"", len(secret), MinSecretLength)
	}
	derived, err := hkdf.Key(sha256.New, []byte(secret), nil, "plait cluster keys 1", 32+ed25519.SeedSize)
	if err != nil {
		return Keys{}, err
	}
	private := ed25519.NewKeyFromSeed(derived[32:])
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return Keys{Gossip: derived[:32], TLS: &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		VerifyConnection: func(c tls.ConnectionState) error {
			if len(c.PeerCertificates) == 0 || !public.Equal(c.PeerCertificates[0].PublicKey) {
				return ErrWrongSecret
			}
			return nil
		},
	}}, err
}
