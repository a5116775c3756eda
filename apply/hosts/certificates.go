package hosts

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"time"
)

// RenewCertificates gives a control plane new ones, and restarts what reads them only once.
func (h *Host) RenewCertificates(ctx context.Context, owner Owner) error {
	return h.change(ctx, owner, script{frame: frameChange, name: "renew", uses: []string{"parts/control-plane"}})
}

// Certificates are the times of a control plane's first to expire. They are zero on any other host.
type Certificates struct{ Expire, Renew time.Time }

const longestMargin = 120 * 24 * time.Hour

// take passes over a file that cannot be read, which the program that needs it reports.
func (c *Certificates) take(encoded string) {
	text, _ := base64.StdEncoding.DecodeString(encoded)
	block, _ := pem.Decode(text)
	if block == nil {
		return
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return
	}
	end := certificate.NotAfter
	if c.Expire.IsZero() || end.Before(c.Expire) {
		c.Expire = end
	}
	if renew := end.Add(-min(end.Sub(certificate.NotBefore)/3, longestMargin)); !certificate.IsCA && (c.Renew.IsZero() || renew.Before(c.Renew)) {
		c.Renew = renew
	}
}
