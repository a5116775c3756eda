// Package server is the daemon's HTTP side: health, metrics, webhooks, the API and the web page.
package server

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/web"
	"github.com/windvane-dev/windvane/metrics"
	"github.com/windvane-dev/windvane/reconcile"
)

// Options configure the routes.
type Options struct {
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// ApproveBy lists the ways of --approve-by that the daemon can use.
	ApproveBy []string
	// With no Token the API and the page are read-only, and for this machine alone.
	Token string
	// With no WebhookSecret every webhook is refused.
	WebhookSecret string
}

type server struct {
	Options
	reconciler        *reconcile.Reconciler
	webhooks, uploads room
}

// New returns the routes.
func New(reconciler *reconcile.Reconciler, options Options) http.Handler {
	s := server{options, reconciler, newRoom(webhookRoom), newRoom(uploadRoom)}
	mux := newMux(s.openRoutes())
	mux.Handle("/api/v1/", s.guard(s.api()))
	mux.Handle("/", s.guardPage(web.New(reconciler, web.Options{Token: s.Token, ApproveBy: s.ApproveBy, Log: s.Log})))
	return withDeadlines(mux)
}

func newMux(routes map[string]http.HandlerFunc) *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, handler := range routes {
		mux.Handle(pattern, handler)
	}
	return mux
}

// openRoutes need no API token.
func (s server) openRoutes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /healthz":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") },
		"GET /readyz":   s.ready,
		"GET /metrics":  s.Metrics.Handler().ServeHTTP,
		"POST /webhook": s.webhook,
	}
}

func (s server) ready(w http.ResponseWriter, _ *http.Request) {
	if s.reconciler.Status().Revision == "" {
		http.Error(w, "no commit has been read yet", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

const loopbackAlone = "the daemon has no API token, so it answers on loopback alone. Start it with WINDVANE_API_TOKEN"

func (s server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case s.Token != "" && !web.SameSecret(r.Header.Get("Authorization"), "Bearer "+s.Token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "the API token is missing or wrong. Set WINDVANE_API_TOKEN to the daemon's")
		case s.Token == "" && !isLocal(r):
			refuse(w, http.StatusForbidden, loopbackAlone)
		case s.Token == "" && r.Method != http.MethodGet:
			refuse(w, http.StatusForbidden, "the daemon has no API token, so its API is read-only. Start it with WINDVANE_API_TOKEN, and set the same here")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// guardPage leaves it to the page to sign people in, if there is a token.
func (s server) guardPage(page http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.Token == "" && !isLocal(r) {
			http.Error(w, loopbackAlone, http.StatusForbidden)
			return
		}
		page.ServeHTTP(w, r)
	})
}

// isLocal checks the Host too: a web page can point its own name at loopback. Nor is
// a request local that a proxy on this machine has passed on.
func isLocal(r *http.Request) bool {
	return isLoopback(r.RemoteAddr) && isLoopback(r.Host) && r.Header.Get("Forwarded")+r.Header.Get("X-Forwarded-For") == ""
}

func isLoopback(address string) bool {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return address == "localhost" || net.ParseIP(strings.Trim(address, "[]")).IsLoopback()
}
