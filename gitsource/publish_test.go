package gitsource_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPushThatAnotherOvertakesIsMadeAgainOnTop(t *testing.T) {
	origin := newRepo(t).served()
	origin.commit("Root")
	backend, err := url.Parse(strings.TrimSuffix(origin.url, "/.git"))
	require.NoError(t, err)
	// A push first asks where the branch is, and then sends.
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		for _, earlier := range [][]string{nil, {"first"}} {
			branch := fmt.Sprint(method, len(earlier))
			t.Run(branch, func(t *testing.T) {
				r := origin
				r.T, r.cache = t, t.TempDir()
				rival := r.mirrorOf(branch)
				for _, status := range earlier {
					require.NoError(t, r.publish(rival, status))
				}
				overtake := sync.OnceFunc(func() { assert.NoError(t, r.publish(rival, "late")) })
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
					if request.Method == method && strings.HasSuffix(request.URL.String(), "git-receive-pack") {
						overtake()
					}
					httputil.NewSingleHostReverseProxy(backend).ServeHTTP(w, request)
				}))
				defer server.Close()
				r.url = server.URL + "/.git"

				require.NoError(t, r.publish(r.mirrorOf(branch), "last"))

				assert.Equal(t, "last", r.git("show", branch+":status/a"))
				assert.Equal(t, "late", r.git("show", branch+"~:status/a"))
				assert.Equal(t, fmt.Sprint(len(earlier)+2), r.git("rev-list", "--count", branch))
			})
		}
	}
}
