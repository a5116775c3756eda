// Package web is the daemon's page. The server renders all of it, and one script
// keeps it current by asking for the same page again. Nothing is kept between
// requests, so any replica can answer any of them.
package web

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/windvane-dev/windvane/reconcile"
)

// Options configure the page.
type Options struct {
	// With no Token nobody signs in and nothing can be approved. It is then for the
	// caller to keep strangers out.
	Token string
	// ApproveBy lists the ways of --approve-by that the daemon can use.
	ApproveBy []string
	Log       *slog.Logger
}

type site struct {
	Options
	reconciler *reconcile.Reconciler
	sessions   sessions
}

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	formLimit = 16 << 10
)

// New returns the page's routes.
func New(reconciler *reconcile.Reconciler, options Options) http.Handler {
	s := &site{options, reconciler, newSessions(options.Token)}
	routes := http.NewServeMux()
	routes.Handle("GET /{$}", s.private(s.fleet))
	routes.Handle("GET /clusters/{cluster}", s.private(s.cluster))
	routes.Handle("GET /clusters/{cluster}/units/{unit...}", s.private(s.unit))
	routes.Handle("GET /clusters/{cluster}/history", s.private(s.history))
	routes.Handle("GET /clusters/{cluster}/history/{id}", s.private(s.historyEntry))
	routes.Handle("GET /clusters/{cluster}/logs", s.private(s.logs))
	routes.Handle("GET /clusters/{cluster}/held/{id}", s.private(s.hold))
	routes.Handle("POST /clusters/{cluster}/held/{id}", s.private(s.approve))
	routes.Handle("POST /sign-out", s.private(s.signOut))
	routes.Handle("GET /sign-in", s.public(s.signInForm))
	routes.Handle("POST /sign-in", s.public(s.signIn))
	routes.HandleFunc("GET /static/{file}", serveStatic)
	routes.Handle("/", s.public(func(*visit) error { return refusal{http.StatusNotFound, "There is no such page."} }))

	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(s.public(func(*visit) error {
		return refusal{http.StatusForbidden, "The form was sent from another site, so nothing was done. A proxy in front of Windvane must pass on the Host header."}
	}))
	return harden(sameOrigin.Handler(routes))
}

func harden(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		// Under no-referrer, a browser would hide the Origin of our own forms.
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// visit is one request, and who makes it.
type visit struct {
	*http.Request
	out http.ResponseWriter
	// session is zero unless someone is signed in.
	session session
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.out, v.Request, to, http.StatusSeeOther)
	return nil
}

func (s *site) public(handle func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, out: w, session: s.sessions.read(r)}
		r.Body = http.MaxBytesReader(w, r.Body, formLimit)
		if errors.As(r.ParseForm(), new(*http.MaxBytesError)) {
			s.fail(v, refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("The form is over %d KiB, so nothing was done.", formLimit>>10)})
		} else if err := handle(v); err != nil {
			s.fail(v, err)
		}
	})
}

// private lets in those who are signed in, and takes only the forms that were
// made for them. With no token, it lets everyone read.
func (s *site) private(handle func(*visit) error) http.Handler {
	return s.public(func(v *visit) error {
		writes := v.Method == http.MethodPost
		switch {
		case s.Token == "" && writes:
			return refusal{http.StatusForbidden, "The daemon has no API token, so this page is read-only."}
		case s.Token != "" && v.session == session{}:
			return v.redirect(signInPath(v.URL.RequestURI()))
		case writes && !SameSecret(v.PostFormValue("csrf"), v.session.CSRF):
			return refusal{http.StatusForbidden, "The form is not from this session, so nothing was done. Load its page again."}
		}
		return handle(v)
	})
}

// refusal is an error with its own status code, in words for the visitor.
type refusal struct {
	code    int
	message string
}

func (r refusal) Error() string { return r.message }

func notFound(format, name string) error {
	return refusal{http.StatusNotFound, fmt.Sprintf(format, name)}
}

func (s *site) fail(v *visit, err error) {
	code := http.StatusInternalServerError
	switch refused, isRefusal := errors.AsType[refusal](err); {
	case isRefusal:
		code = refused.code
	case errors.Is(err, reconcile.ErrNotFound):
		code = http.StatusNotFound
	case errors.Is(err, reconcile.ErrNotAllowed):
		code = http.StatusForbidden
	case errors.Is(err, reconcile.ErrInvalid):
		code = http.StatusConflict
	}
	if err := render(v, code, "error", frame{Title: http.StatusText(code)}, err.Error()); err != nil {
		http.Error(v.out, err.Error(), http.StatusInternalServerError)
	}
}
