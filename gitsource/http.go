package gitsource

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"
)

// downloadFactor is how many timeouts one request may take in all.
const downloadFactor = 10

// HTTPClient has the options' proxy, CA and timeout, and none of their credentials.
func (o Options) HTTPClient() (*http.Client, error) {
	transport, err := o.httpTransport()
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: transport, Timeout: downloadFactor * o.Timeout}, nil
}

func (o Options) httpTransport() (watchedTransport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = o.Timeout
	// HTTP/2 would else go on using a connection that has died without a word.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: o.Timeout}
	if o.Proxy != "" {
		proxy, err := url.Parse(o.Proxy)
		if err != nil || proxy.Host == "" {
			// The parser's error quotes the URL, which may hold a password.
			return watchedTransport{}, errors.New("--proxy must be a URL, such as http://proxy.example.com:3128")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	if o.CA != nil {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return watchedTransport{}, err
		}
		if !roots.AppendCertsFromPEM(o.CA) {
			return watchedTransport{}, errors.New("--ca-file has no certificate. It must be in PEM, which starts with -----BEGIN CERTIFICATE-----")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return watchedTransport{transport}, nil
}

// watchedTransport gives a server as long between two parts of a body as for its header.
type watchedTransport struct{ *http.Transport }

func (t watchedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.ResponseHeaderTimeout <= 0 {
		return t.Transport.RoundTrip(request)
	}
	ctx, cancel := context.WithCancel(request.Context())
	response, err := t.Transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = watchedBody{response.Body, t.ResponseHeaderTimeout, cancel}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	silence time.Duration
	cancel  context.CancelFunc
}

func (b watchedBody) Read(buffer []byte) (int, error) {
	alarm := time.AfterFunc(b.silence, b.cancel)
	n, err := b.ReadCloser.Read(buffer)
	if !alarm.Stop() {
		err = errSilent
	}
	return n, err
}

func (b watchedBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
