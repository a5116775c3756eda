package test

import (
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
)

// mishap is a way for a server to fail. It may call pass, which has the real server do its work.
type mishap func(w http.ResponseWriter, r *http.Request, pass func() *httptest.ResponseRecorder)

func answering(status int) mishap {
	return func(w http.ResponseWriter, _ *http.Request, _ func() *httptest.ResponseRecorder) {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(status)
	}
}

// sendParts sends the first of so many parts of an answer, with a pause before each.
func sendParts(w http.ResponseWriter, answer *httptest.ResponseRecorder, sent, parts int, pause time.Duration) {
	maps.Copy(w.Header(), answer.Header())
	w.Header().Del("Content-Length")
	w.WriteHeader(answer.Code)
	body := answer.Body.Bytes()
	for i := range sent {
		time.Sleep(pause)
		_, _ = w.Write(body[i*len(body)/parts : (i+1)*len(body)/parts]) // the client may have gone
		_ = http.NewResponseController(w).Flush()
	}
}

// halfway does the work, and sends half of the answer.
func halfway(then func(*http.Request)) mishap {
	return func(w http.ResponseWriter, r *http.Request, pass func() *httptest.ResponseRecorder) {
		sendParts(w, pass(), 1, 2, 0)
		then(r)
	}
}

func cutOff(*http.Request) { panic(http.ErrAbortHandler) }

func hang(r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice that the client has gone
	<-r.Context().Done()
}

// slow is the one mishap that fails no request.
const slow = "slow"

const endingHalfway = "ending cleanly halfway"

func losingTheAnswer(w http.ResponseWriter, _ *http.Request, pass func() *httptest.ResponseRecorder) {
	pass()
	w.WriteHeader(http.StatusGatewayTimeout)
}

var mishaps = map[string]mishap{
	"429":             answering(http.StatusTooManyRequests),
	"500":             answering(http.StatusInternalServerError),
	"an empty answer": answering(http.StatusOK),
	"a lost answer":   losingTheAnswer,
	"down":            func(_ http.ResponseWriter, r *http.Request, _ func() *httptest.ResponseRecorder) { cutOff(r) },
	"hanging":         func(_ http.ResponseWriter, r *http.Request, _ func() *httptest.ResponseRecorder) { hang(r) },
	"hanging halfway": halfway(hang),
	"cut off halfway": halfway(cutOff),
	endingHalfway:     halfway(func(*http.Request) {}),
	slow: func(w http.ResponseWriter, _ *http.Request, pass func() *httptest.ResponseRecorder) {
		sendParts(w, pass(), 8, 8, 50*time.Millisecond)
	},
}

func shuffled[T any](byName map[string]T, seed uint64) []string {
	names := slices.Sorted(maps.Keys(byName))
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names
}

// front stands before a Git server or a forge, and fails in its place.
type front struct {
	url, caFile string
	trouble     atomic.Pointer[trouble]
}

type trouble struct {
	mishap mishap
	hits   func(*http.Request) bool
	struck atomic.Int32
}

// frontOf takes any URL on a plain HTTP server, and serves all of that over TLS.
func (s *scenario) frontOf(address string) *front {
	target, err := url.Parse(address)
	require.NoError(s, err)
	f, proxy := &front{}, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
	f.url, f.caFile = s.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		now := f.trouble.Load()
		if now == nil || !now.hits(r) {
			proxy.ServeHTTP(w, r)
			return
		}
		defer now.struck.Add(1)
		now.mishap(w, r, func() *httptest.ResponseRecorder {
			answer := httptest.NewRecorder()
			proxy.ServeHTTP(answer, r)
			return answer
		})
	}))
	return f
}

func (f *front) inflict(m mishap, hits func(*http.Request) bool) *trouble {
	t := &trouble{mishap: m, hits: hits}
	f.trouble.Store(t)
	return t
}

func (f *front) mend() { f.trouble.Store(nil) }

func (s *scenario) awaitStruck(t *trouble) {
	s.Helper()
	s.eventually("a request to meet the mishap", func() bool { return t.struck.Load() > 0 })
}

func everyRequest(*http.Request) bool { return true }
