package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/archive"
	"github.com/windvane-dev/windvane/reconcile"
	"github.com/windvane-dev/windvane/reconcile/api"
)

const (
	stateLimit = 64 << 20
	// uploadRoom takes the largest archive or state, and ordinary ones beside it.
	uploadRoom = 96 << 20
)

// apiRoutes are by pattern. Whatever gives out secrets is a POST, which a daemon with
// no token refuses.
func (s server) apiRoutes() map[string]http.HandlerFunc {
	routes := map[string]http.HandlerFunc{
		"GET /api/v1/status":                                   s.status,
		"POST /api/v1/sync":                                    s.sync,
		"GET /api/v1/revisions/{hash}":                         s.revision,
		"POST /api/v1/plan":                                    s.plan,
		"POST /api/v1/backup":                                  s.backup,
		"POST /api/v1/clusters/{cluster}/approvals":            s.approve,
		"GET /api/v1/clusters/{cluster}/history":               s.history,
		"GET /api/v1/clusters/{cluster}/logs":                  s.logs,
		"POST /api/v1/clusters/{cluster}/stacks/{stack}/state": s.state,
		"POST /api/v1/clusters/{cluster}/kubeconfig":           s.kubeconfig,
	}
	for _, action := range []api.Action{api.ActionPause, api.ActionResume, api.ActionRollback, api.ActionRestart} {
		routes["POST /api/v1/clusters/{cluster}/"+string(action)] = s.act(action)
	}
	return routes
}

// api serves those who have been let in, and gives them time: a plan can take minutes.
func (s server) api() http.Handler {
	mux := newMux(s.apiRoutes())
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, http.StatusNotFound, fmt.Sprintf("this daemon has no route %s %s. Check the method, and the daemon's version", r.Method, r.URL.EscapedPath()))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		spare(r)
		allowBody(w, r, uploadTimeout)
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // Go's own server supports it
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// readJSON refuses the request, with the shape that it should have had, unless it is
// ok. It is strict, so that a misspelt "app" or "cluster" does not reach all of them.
func readJSON[Body any](s server, w http.ResponseWriter, r *http.Request, limit int64, shape string) (body Body, ok bool) {
	text, err := s.uploads.read(r, limit)
	if err != nil {
		refuseBody(w, err, "It must be like "+shape)
		return body, false
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&body) != nil || decoder.More() {
		refuse(w, http.StatusBadRequest, "the body must be like "+shape)
		return body, false
	}
	return body, true
}

func (s server) status(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusOK, s.reconciler.Status())
}

func (s server) revision(w http.ResponseWriter, r *http.Request) {
	rollout, err := s.reconciler.Rollout(r.PathValue("hash"))
	respond(w, rollout, err)
}

func (s server) logs(w http.ResponseWriter, r *http.Request) {
	entries, err := s.reconciler.Logs(r.PathValue("cluster"), r.URL.Query().Get("unit"))
	respond(w, entries, err)
}

func (s server) history(w http.ResponseWriter, r *http.Request) {
	values := r.URL.Query()
	before, beforeErr := strconv.ParseUint(cmp.Or(values.Get("before"), "0"), 10, 31)
	limit, limitErr := strconv.ParseUint(cmp.Or(values.Get("limit"), "0"), 10, 31)
	if beforeErr != nil || limitErr != nil {
		refuse(w, http.StatusBadRequest, "before and limit must be whole numbers, and not negative")
		return
	}
	entries, err := s.reconciler.History(r.PathValue("cluster"), api.HistoryQuery{Unit: values.Get("unit"), Before: int(before), Limit: int(limit)})
	respond(w, entries, err)
}

func (s server) approve(w http.ResponseWriter, r *http.Request) {
	if approval, ok := readJSON[api.Approval](s, w, r, smallBody, `{"id": "..."}`); ok {
		hold, err := s.reconciler.Approve(r.Context(), r.PathValue("cluster"), approval)
		respond(w, hold, err)
	}
}

func (s server) sync(w http.ResponseWriter, r *http.Request) {
	if request, ok := readJSON[api.Sync](s, w, r, smallBody, `{"cluster": "...", "now": false}, or {} for every cluster`); ok {
		status, err := s.reconciler.Sync(r.Context(), request)
		respond(w, status, err)
	}
}

func (s server) act(action api.Action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if command, ok := readJSON[api.Command](s, w, r, smallBody, `{"app": "..."}, or {} for the whole cluster`); ok {
			receipt, err := s.reconciler.Do(r.Context(), action, r.PathValue("cluster"), command)
			respond(w, receipt, err)
		}
	}
}

func (s server) plan(w http.ResponseWriter, r *http.Request) {
	packed, err := s.uploads.read(r, archive.PackedLimit)
	if err != nil {
		refuseBody(w, err, "Leave out what the clusters do not need")
		return
	}
	switch tree, err := archive.Open(packed); {
	case errors.Is(err, archive.ErrTooLarge):
		refuse(w, http.StatusRequestEntityTooLarge, err.Error())
	case err != nil:
		refuse(w, http.StatusBadRequest, "the body must be a zip of a cluster repo: "+err.Error())
	default:
		plan, err := s.reconciler.Preview(r.Context(), tree, r.URL.Query().Get("cluster"))
		respond(w, plan, err)
	}
}

func (s server) state(w http.ResponseWriter, r *http.Request) {
	if request, ok := readJSON[api.StateRequest](s, w, r, stateLimit, `{"operation": "rm", "addresses": ["..."]}`); ok {
		result, err := s.reconciler.State(r.Context(), r.PathValue("cluster"), r.PathValue("stack"), request)
		respond(w, result, err)
	}
}

func (s server) kubeconfig(w http.ResponseWriter, r *http.Request) {
	if request, ok := readJSON[api.KubeconfigRequest](s, w, r, smallBody, `{"ttl": "30m", "by": "..."}, or {} for an hour`); ok {
		kubeconfig, err := s.reconciler.Kubeconfig(r.Context(), r.PathValue("cluster"), request)
		respond(w, kubeconfig, err)
	}
}

func (s server) backup(w http.ResponseWriter, r *http.Request) {
	file, err := s.reconciler.Backup(r.Context())
	if err != nil {
		refuse(w, http.StatusInternalServerError, err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(file)))
	_, _ = w.Write(file) // it fails only if the client has gone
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
