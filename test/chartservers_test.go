package test

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/registry"
)

const chartPassword = "the-chart-password"

// chartServer is behind TLS with a CA of its own, and a password. The real helm
// publishes to it.
type chartServer struct {
	url, caFile string
	publish     func(version string)
	down        atomic.Bool
	requests    atomic.Int32
	// pushed is the digest of what a registry was last given: a chart's manifest.
	pushed atomic.Pointer[string]
}

func (s *scenario) serveTLS(handler http.Handler) (url, caFile string) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	s.Cleanup(server.Close)
	return server.URL, s.saveFile("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

// packageChart returns the archive of the shop's chart, in the scratch folder.
func (s *scenario) packageChart(version string) string {
	s.write(shopChart(version))
	s.tool("helm", "package", "charts/shop", "--destination", s.scratch)
	s.remove("charts/shop")
	return filepath.Join(s.scratch, "shop-"+version+".tgz")
}

func (s *scenario) serveChartRepository() *chartServer {
	c, folder := &chartServer{}, http.StripPrefix("/charts", http.FileServer(http.Dir(s.scratch)))
	c.url, c.caFile = s.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.requests.Add(1)
		if _, password, _ := r.BasicAuth(); c.down.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
		} else if password != chartPassword {
			http.Error(w, "who are you?", http.StatusUnauthorized)
		} else {
			folder.ServeHTTP(w, r)
		}
	}))
	c.url += "/charts"
	c.publish = func(version string) {
		s.packageChart(version)
		s.tool("helm", "repo", "index", s.scratch)
	}
	return c
}

// serveRegistry hands out tokens, as the public registries do.
func (s *scenario) serveRegistry() *chartServer {
	c, images := &chartServer{}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	address, caFile := s.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.requests.Add(1)
		switch _, password, _ := r.BasicAuth(); {
		case c.down.Load():
			http.Error(w, "down", http.StatusServiceUnavailable)
		case r.URL.Path == "/token" && password == chartPassword:
			fmt.Fprint(w, `{"token": "granted"}`)
		case r.Header.Get("Authorization") != "Bearer granted":
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/token",service="registry"`)
			http.Error(w, "who are you?", http.StatusUnauthorized)
		default:
			if r.Method == http.MethodPut {
				body, _ := io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(body))
				c.pushed.Store(new(fmt.Sprintf("sha256:%x", sha256.Sum256(body))))
			}
			images.ServeHTTP(w, r)
		}
	}))
	c.url, c.caFile = strings.Replace(address, "https", "oci", 1)+"/charts", caFile
	c.publish = func(version string) {
		s.tool("helm", "push", s.packageChart(version), c.url, "--ca-file", caFile, "--username", "writer", "--password", chartPassword)
	}
	return c
}
