package server

import (
	"crypto/tls"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// certificateLife is how long a certificate is served before its files are read again.
const certificateLife = time.Second

// TLSConfig serves the certificate in a pair of files, and follows them as they are renewed.
func TLSConfig(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	first, err := loadPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	c := &certificate{certFile: certFile, keyFile: keyFile, log: log, current: &first, read: time.Now()}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.get}, nil
}

// loadPair decodes each file by its byte order mark, behind which the first certificate would be passed over.
func loadPair(certFile, keyFile string) (tls.Certificate, error) {
	var texts [2][]byte
	for i, file := range []string{certFile, keyFile} {
		content, err := os.ReadFile(file)
		if err != nil {
			return tls.Certificate{}, err
		}
		texts[i], _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	return tls.X509KeyPair(texts[0], texts[1])
}

// certificate reads its files at a handshake. Unlike a watch, that works however they
// are replaced: Kubernetes swaps a link to their folder.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	read    time.Time
	failing bool
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) >= certificateLife {
		c.reload()
	}
	return c.current, nil
}

// reload keeps the last good pair: halfway through a renewal, the files do not match.
func (c *certificate) reload() {
	next, err := loadPair(c.certFile, c.keyFile)
	if err == nil {
		if !next.Leaf.Equal(c.current.Leaf) {
			c.log.Info("the TLS certificate is renewed", "expires", next.Leaf.NotAfter)
		}
		c.current = &next
	} else if !c.failing {
		c.log.Warn("the TLS files cannot be used, so the last certificate stays", "error", err)
	}
	c.read, c.failing = time.Now(), err != nil
}
