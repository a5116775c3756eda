package test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// apiProxy stands between Windvane and the real API server.
type apiProxy struct {
	server   *httptest.Server
	mu       sync.Mutex
	requests []string
	refuse   func(*http.Request) bool
	choose   func(*http.Request) apiFault
	// watches has what ends each one that was opened, by its path.
	watches map[string][]context.CancelFunc
	// mute leaves new watches unanswered.
	mute atomic.Bool
	// open counts the requests that have no answer yet, but for watches, and mostOpen is its peak.
	open, mostOpen int
	// throttle is how many writes are yet to be turned away, as by priority and fairness.
	throttle atomic.Int32
}

func (p *apiProxy) countOpen(change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open += change
	p.mostOpen = max(p.mostOpen, p.open)
}

func (p *apiProxy) takeMostOpen() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	most := p.mostOpen
	p.mostOpen = 0
	return most
}

// proxyAPI points the scenario's daemon at a proxy.
func (s *scenario) proxyAPI() *apiProxy {
	target, err := url.Parse(plane.Config.Host)
	require.NoError(s, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	transport, err := rest.TransportFor(plane.Config)
	require.NoError(s, err)
	forward.ErrorLog = log.New(io.Discard, "", 0)
	p := &apiProxy{watches: map[string][]context.CancelFunc{}}
	forward.Transport = promhttp.RoundTripperFunc(func(r *http.Request) (*http.Response, error) {
		if !r.URL.Query().Has("watch") {
			p.countOpen(1)
			defer p.countOpen(-1)
		}
		return transport.RoundTrip(r)
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, r.Method+" "+r.URL.RequestURI())
		refused := p.refuse != nil && p.refuse(r)
		if r.URL.Query().Has("watch") {
			ctx, end := context.WithCancel(r.Context())
			r, p.watches[r.URL.Path] = r.WithContext(ctx), append(p.watches[r.URL.Path], end)
		}
		var fault apiFault
		if p.choose != nil {
			fault = p.choose(r)
		}
		p.mu.Unlock()
		if refused {
			http.Error(w, "the proxy is down", http.StatusBadGateway)
		} else if fault != nil {
			fault(w, r, forward)
		} else if r.Method == http.MethodPatch && p.throttle.Add(-1) >= 0 {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "too many requests", http.StatusTooManyRequests)
		} else if p.mute.Load() && r.URL.Query().Has("watch") {
			<-r.Context().Done()
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	p.server = server
	s.Cleanup(func() {
		// A daemon that still runs would open its watches again.
		p.refuseWhen(func(*http.Request) bool { return true })
		server.CloseClientConnections()
		server.Close()
	})
	file := filepath.Join(s.dir, "kubeconfig")
	require.NoError(s, os.WriteFile(file, fmt.Appendf(nil,
		"{kind: Config, apiVersion: v1, clusters: [{name: proxy, cluster: {server: %q}}], contexts: [{name: envtest, context: {cluster: proxy}}]}", server.URL), 0o600))
	s.setenv("KUBECONFIG", file)
	return p
}

// take returns the requests since the last call.
func (p *apiProxy) take() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := p.requests
	p.requests = nil
	return requests
}

func (p *apiProxy) refuseWhen(refuse func(*http.Request) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refuse = refuse
}

// endWatches breaks those of one kind.
func (p *apiProxy) endWatches(path string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, end := range p.watches[path] {
		end()
	}
}

// apiFault answers a request in place of the API server, to which it may pass it on.
type apiFault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// meddle has choose asked about each request, one at a time. With no fault, the request goes through.
func (p *apiProxy) meddle(choose func(*http.Request) apiFault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.choose = choose
}

// meddleOnce is for the next request, other than a dry run, whose path ends so. The result tells if it has come.
func (p *apiProxy) meddleOnce(method, pathEnd string, fault apiFault) func() bool {
	var met atomic.Bool
	p.meddle(func(r *http.Request) apiFault {
		if r.Method != method || !strings.HasSuffix(r.URL.Path, pathEnd) || r.URL.Query().Has("dryRun") || met.Swap(true) {
			return nil
		}
		return fault
	})
	return met.Load
}

// serveUntilKilledAfter runs a daemon until the API server has carried out a request, and kills it before it hears of that.
func (s *scenario) serveUntilKilledAfter(proxy *apiProxy, method, pathEnd string) {
	s.Helper()
	var done atomic.Bool
	proxy.meddleOnce(method, s.expand(pathEnd), func(_ http.ResponseWriter, r *http.Request, server http.Handler) {
		apiAnswerTo(r, server)
		done.Store(true)
		<-r.Context().Done()
	})
	s.serve()
	s.eventually(method+" "+pathEnd, done.Load)
	s.stop(syscall.SIGKILL)
}

// apiAnswerTo has a request carried out. Of a watch, it returns the first moment.
func apiAnswerTo(r *http.Request, server http.Handler) *httptest.ResponseRecorder {
	limit := patience
	if r.URL.Query().Has("watch") {
		limit = 100 * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	r = r.Clone(ctx)
	r.Header.Del("Accept-Encoding")
	answer := httptest.NewRecorder()
	server.ServeHTTP(answer, r)
	return answer
}

// apiRefusal is in the API server's own form. With a Retry-After, a client sends the request again.
func apiRefusal(code int, retryAfter string) apiFault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(code)
		fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": "a fault of the test's", "code": %d}`, code)
	}
}

func apiHangsUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func apiHangs(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body) // until it is read, the server does not notice that the client has left
	<-r.Context().Done()
}

// apiBalancerIsLost is a load balancer that has lost its route to the API server.
func apiBalancerIsLost(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) }

func apiIsSlow(w http.ResponseWriter, r *http.Request, server http.Handler) {
	time.Sleep(300 * time.Millisecond)
	server.ServeHTTP(w, r)
}

// apiDoesItAnd has the request carried out, and loses its answer.
func apiDoesItAnd(then apiFault) apiFault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		apiAnswerTo(r, server)
		then(w, r, server)
	}
}

func apiAnswersHalfAnd(then apiFault) apiFault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		answer := apiAnswerTo(r, server)
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Next(answer.Body.Len() / 2))
		_ = http.NewResponseController(w).Flush()
		then(w, r, server)
	}
}
