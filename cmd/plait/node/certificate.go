package node

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// reloadInterval is the minimum time between reads of the certificate's files.
const reloadInterval = 500 * time.Millisecond

// certificateLoader serves the newest pair of files that loads. A renewal writes them one at a time, so a mismatch is not fatal.
type certificateLoader struct {
	certFile, keyFile string

	mu           sync.Mutex
	current      *tls.Certificate
	checkedAt    time.Time
	lastContents []byte
}

func (c *serveCommand) buildTLSConfig() (*tls.Config, error) {
	if c.TLSCert == "" {
		return nil, nil
	}
	loader := &certificateLoader{certFile: c.TLSCert, keyFile: c.TLSKey}
	if _, err := loader.load(); err != nil {
		return nil, err
	}
	promauto.NewGaugeFunc(prometheus.GaugeOpts{Name: "plait_tls_certificate_expiry_timestamp_seconds", Help: "When the certificate in use expires."}, func() float64 {
		// A scraper keeps its connection, so there may have been no handshake to trigger a reload.
		current, _ := loader.getCertificate(nil)
		return float64(current.Leaf.NotAfter.Unix())
	})
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: loader.getCertificate}, nil
}

func (c *certificateLoader) load() (changed bool, err error) {
	chain, errChain := readTextFile(c.certFile)
	key, errKey := readTextFile(c.keyFile)
	contents := append(bytes.Clone(chain), key...)
	if c.checkedAt = time.Now(); c.current != nil && bytes.Equal(contents, c.lastContents) {
		return false, nil
	}
	c.lastContents = contents
	pair, err := tls.X509KeyPair(normalizeLineEndings(chain), normalizeLineEndings(key))
	if err != nil && bytes.Contains(key, []byte("ENCRYPTED")) {
		err = errors.New("the key has a passphrase: remove it with \"openssl pkey -in KEY -out NEW\"")
	}
	if err = cmp.Or(errChain, errKey, err); err != nil {
		return false, fmt.Errorf("cannot load the certificate from %s and %s: %w", c.certFile, c.keyFile, err)
	}
	c.current = &pair
	if time.Now().After(pair.Leaf.NotAfter) {
		slog.Warn("the certificate has expired", "file", c.certFile, "at", pair.Leaf.NotAfter)
	}
	return true, nil
}

func (c *certificateLoader) getCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.checkedAt) >= reloadInterval {
		if changed, err := c.load(); err != nil {
			slog.Warn("the old certificate stays in use", "error", err)
		} else if changed {
			slog.Info("loaded a new certificate")
		}
	}
	return c.current, nil
}

// normalizeLineEndings prepares text for encoding/pem, which accepts blank lines but not lines that end in a bare CR.
func normalizeLineEndings(text []byte) []byte {
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
}
