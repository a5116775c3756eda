package gitsource

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
)

// downloadFactor is how many timeouts one request may take in all.
const downloadFactor = 10

// HTTPClient has the options' proxy, CA and timeout, and none of their credentials.
func (o Options) HTTPClient() (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = o.Timeout
	if o.Proxy != "" {
		proxy, err := url.Parse(o.Proxy)
		if err != nil || proxy.Host == "" {
			// The parser's error quotes the URL, which may hold a password.
			return nil, errors.New("--proxy must be a URL, such as http://proxy.example.com:3128")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	if o.CA != nil {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(o.CA) {
			return nil, errors.New("--ca-file has no certificate. It must be in PEM, which starts with -----BEGIN CERTIFICATE-----")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &http.Client{Transport: transport, Timeout: downloadFactor * o.Timeout}, nil
}
