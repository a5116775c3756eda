//go:build linux

package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
)

// Request is something that a server of the lab was asked for.
type Request struct {
	From string // the client's IP address
	Path string // the lab's own start with /apt/, /release/ or /v2/
}

// Requests lists what its servers were asked, oldest first.
func (l *Lab) Requests() []Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.requests)
}

func (l *Lab) serve() {
	files := func(name string) http.Handler {
		return http.StripPrefix("/"+name, http.FileServer(http.Dir(piece(name))))
	}
	l.secure = &tls.Config{Certificates: []tls.Certificate{l.certify()}}
	l.aptURL = "http://" + l.listen(files("apt"), nil) + "/apt"
	l.BinariesURL = l.Serve(files("release")) + "/release"
	address := l.listen(registry(), l.secure)
	l.RegistryURL, l.Images = "https://"+address, address+"/k8s"
}

// Serve returns the https URL at which the hosts reach a handler. [Lab.CA] vouches for it.
func (l *Lab) Serve(handler http.Handler) string { return "https://" + l.listen(handler, l.secure) }

func (l *Lab) listen(handler http.Handler, secure *tls.Config) string {
	listener, err := net.Listen("tcp", net.JoinHostPort(l.Gateway, "0"))
	require.NoError(l.t, err)
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	server := &http.Server{
		// A client that does not trust the CA reports that itself.
		ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			from, _, _ := net.SplitHostPort(r.RemoteAddr)
			l.mu.Lock()
			l.requests = append(l.requests, Request{From: from, Path: r.URL.Path})
			l.mu.Unlock()
			handler.ServeHTTP(w, r)
		}),
	}
	go func() { _ = server.Serve(listener) }()
	l.t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

// certify makes the lab's CA, and returns a certificate from it for the gateway.
func (l *Lab) certify() tls.Certificate {
	issue := func(template, parent *x509.Certificate, signer *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(l.t, err)
		if parent == nil {
			parent, signer = template, key
		}
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 7)
		der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
		require.NoError(l.t, err)
		certificate, err := x509.ParseCertificate(der)
		require.NoError(l.t, err)
		return certificate, key
	}
	ca, caKey := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: l.lan.bridge + " CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, nil)
	leaf, key := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: l.Gateway}, IPAddresses: []net.IP{net.ParseIP(l.Gateway)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca, caKey)
	l.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw}))
	return tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key}
}
