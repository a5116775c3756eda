// Package server is the daemon's HTTP side: health, metrics, webhooks and the API.
package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/archive"
	"github.com/windvane-dev/windvane/metrics"
	"github.com/windvane-dev/windvane/reconcile"
	"github.com/windvane-dev/windvane/reconcile/api"
)

// Options configure the routes.
type Options struct {
	Metrics *metrics.Metrics
	// With no Token the API is read-only, and for this machine alone.
	Token string
	// With no WebhookSecret every webhook is refused.
	WebhookSecret string
}

type server struct {
	Options
	reconciler    *reconcile.Reconciler
	largeWebhooks chan struct{}
}

// New returns the routes.
func New(reconciler *reconcile.Reconciler, options Options) http.Handler {
	s := server{options, reconciler, make(chan struct{}, largeWebhooks)}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/v1/status", func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, reconciler.Status()) })
	routes.HandleFunc("POST /api/v1/clusters/{cluster}/approvals", s.approve)
	routes.HandleFunc("POST /api/v1/clusters/{cluster}/{action}", s.act)
	routes.HandleFunc("GET /api/v1/clusters/{cluster}/logs", func(w http.ResponseWriter, r *http.Request) {
		entries, err := reconciler.Logs(r.PathValue("cluster"), r.URL.Query().Get("app"))
		respond(w, entries, err)
	})
	routes.HandleFunc("POST /api/v1/plan", s.plan)
	routes.HandleFunc("POST /api/v1/sync", s.sync)

	mux := http.NewServeMux()
	mux.Handle("/api/v1/", s.guard(routes))
	mux.Handle("GET /metrics", s.Metrics.Handler())
	mux.HandleFunc("POST /webhook", s.webhook)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reconciler.Status().Revision == "" {
			http.Error(w, "no commit has been read yet", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

func (s server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given, want := sha256.Sum256([]byte(r.Header.Get("Authorization"))), sha256.Sum256([]byte("Bearer "+s.Token))
		switch {
		case s.Token != "" && subtle.ConstantTimeCompare(given[:], want[:]) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "the API token is missing or wrong. Set WINDVANE_API_TOKEN to the daemon's")
		// The Host is checked too: a web page can point its own name at loopback.
		case s.Token == "" && (!isLoopback(r.RemoteAddr) || !isLoopback(r.Host)):
			refuse(w, http.StatusForbidden, "the daemon has no API token, so it answers on loopback alone. Start it with WINDVANE_API_TOKEN")
		case s.Token == "" && r.Method != http.MethodGet:
			refuse(w, http.StatusForbidden, "the daemon has no API token, so its API is read-only. Start it with WINDVANE_API_TOKEN, and set the same here")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLoopback(address string) bool {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return address == "localhost" || net.ParseIP(strings.Trim(address, "[]")).IsLoopback()
}

func (s server) approve(w http.ResponseWriter, r *http.Request) {
	var approval api.Approval
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&approval); err != nil {
		refuse(w, http.StatusBadRequest, `the body must be {"id": "..."}`)
		return
	}
	hold, err := s.reconciler.Approve(r.PathValue("cluster"), approval.ID)
	respond(w, hold, err)
}

// readStrictly keeps a misspelt "app" or "cluster" from reaching all of them.
func readStrictly[Body any](w http.ResponseWriter, r *http.Request) (body Body, err error) {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&body)
	return body, err
}

func (s server) sync(w http.ResponseWriter, r *http.Request) {
	request, err := readStrictly[api.Sync](w, r)
	if err != nil {
		refuse(w, http.StatusBadRequest, `the body must be {"cluster": "...", "now": false}, or {} for every cluster`)
		return
	}
	status, err := s.reconciler.Sync(r.Context(), request)
	respond(w, status, err)
}

func (s server) act(w http.ResponseWriter, r *http.Request) {
	command, err := readStrictly[api.Command](w, r)
	if err != nil {
		refuse(w, http.StatusBadRequest, `the body must be {"app": "..."}, or {} for the whole cluster`)
		return
	}
	receipt, err := s.reconciler.Do(r.Context(), api.Action(r.PathValue("action")), r.PathValue("cluster"), command)
	respond(w, receipt, err)
}

func (s server) plan(w http.ResponseWriter, r *http.Request) {
	packed, err := io.ReadAll(http.MaxBytesReader(w, r.Body, archive.Limit))
	if err != nil {
		refuse(w, http.StatusBadRequest, "read the archive: "+err.Error())
		return
	}
	tree, err := archive.Open(packed)
	if err != nil {
		refuse(w, http.StatusBadRequest, "the body must be a zip of a cluster repo: "+err.Error())
		return
	}
	plan, err := s.reconciler.Preview(r.Context(), tree, r.URL.Query().Get("cluster"))
	respond(w, plan, err)
}

func respond[Body any](w http.ResponseWriter, body Body, err error) {
	switch {
	case err == nil:
		answer(w, http.StatusOK, body)
	case errors.Is(err, reconcile.ErrNotFound):
		refuse(w, http.StatusNotFound, err.Error())
	case errors.Is(err, reconcile.ErrNotAllowed):
		refuse(w, http.StatusForbidden, err.Error())
	case errors.Is(err, reconcile.ErrInvalid):
		refuse(w, http.StatusConflict, err.Error())
	default:
		refuse(w, http.StatusInternalServerError, err.Error())
	}
}

func refuse(w http.ResponseWriter, code int, message string) {
	answer(w, code, api.Error{Message: message})
}

func answer[Body any](w http.ResponseWriter, code int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}
