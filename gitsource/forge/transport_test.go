package forge

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachWayToAskForAWaitIsKeptTo(t *testing.T) {
	// The server's clock is years from the test's.
	const date, inTenMinutes = "Tue, 14 Nov 2023 22:13:20 GMT", "1700000600"
	for name, c := range map[string]struct {
		status int
		body   string
		header []string
		waits  []time.Duration
	}{
		"seconds":           {429, "", []string{"Retry-After", "90"}, []time.Duration{90 * time.Second}},
		"a date":            {503, "", []string{"Retry-After", "Tue, 14 Nov 2023 22:15:20 GMT"}, []time.Duration{2 * time.Minute}},
		"GitHub's reset":    {403, "", []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", inTenMinutes}, []time.Duration{10 * time.Minute}},
		"GitLab's reset":    {429, "", []string{"RateLimit-Remaining", "0", "RateLimit-Reset", inTenMinutes}, []time.Duration{10 * time.Minute}},
		"a secondary limit": {403, "", []string{"Retry-After", "30", "X-RateLimit-Remaining", "9", "X-RateLimit-Reset", inTenMinutes}, []time.Duration{30 * time.Second}},
		"no time":           {403, `{"message": "a secondary rate limit"}`, nil, []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute}},
		"too many comments": {422, `{"errors": [{"message": "was submitted too quickly"}]}`, nil, []time.Duration{time.Minute}},
		"an absurd time":    {429, "", []string{"Retry-After", "999999999"}, []time.Duration{longestWait}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				requests := 0
				opened := server(func(*http.Request) *http.Response {
					requests++
					return respond(c.status, c.body, append(c.header, "Date", date)...)
				}).as(t, "github")
				for i, wait := range c.waits {
					until := time.Now().Add(wait).UTC().Format(time.RFC3339)
					for _, sleep := range []time.Duration{wait - time.Second, time.Second} {
						_, err := opened.PullRequests(t.Context())
						assert.ErrorContains(t, err, "until "+until)
						assert.NotErrorIs(t, err, ErrRejected)
						assert.Equal(t, i+1, requests)
						time.Sleep(sleep)
					}
				}
			})
		})
	}
}

func TestOnlyARedirectWithinTheForgeIsFollowed(t *testing.T) {
	for _, kind := range []string{"github", "gitlab", "gitea"} {
		for location, want := range map[string]string{"/renamed": "", "https://other.example.com/": "set --forge-url", "http://git.example.com/": "set --forge-url"} {
			opened := server(func(r *http.Request) *http.Response {
				assert.Equal(t, "https://git.example.com", r.URL.Scheme+"://"+r.URL.Host)
				if r.URL.Path == "/renamed" {
					return respond(http.StatusOK, "[]")
				}
				return respond(http.StatusMovedPermanently, "", "Location", location)
			}).as(t, kind)
			if _, err := opened.PullRequests(t.Context()); want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, want)
			}
			err := opened.SetStatus(t.Context(), strings.Repeat("a", 40), Status{Name: "windvane/plan", State: Success})
			assert.ErrorContains(t, err, "redirects", "a write must not become a read")
		}
	}
}

func TestOddAnswersAreErrorsWithoutTheToken(t *testing.T) {
	for _, kind := range []string{"github", "gitlab", "gitea"} {
		_, err := server(func(*http.Request) *http.Response {
			return respond(http.StatusUnauthorized, `{"message": "no such token:\nthe-token."}`)
		}).as(t, kind).PullRequests(t.Context())
		assert.EqualError(t, err, "https://git.example.com/acme/fleet: cannot list the pull requests: the forge answered 401: no such token: ***. "+checkToken)

		_, err = server(func(*http.Request) *http.Response { return respond(http.StatusOK, "<html>Sign in</html>") }).as(t, kind).PullRequests(t.Context())
		assert.ErrorContains(t, err, "check --forge and --forge-url")

		for body, want := range map[string]string{"": "answer is empty", `{"state": "op`: "unexpected"} {
			_, err = server(func(*http.Request) *http.Response { return respond(http.StatusOK, body) }).as(t, kind).PullRequest(t.Context(), 1)
			assert.ErrorContains(t, err, want, "it must not pass for a pull request that is closed")
		}
	}
}

func TestAnswersAndListsThatNeverEndAreCutOff(t *testing.T) {
	_, err := server(func(*http.Request) *http.Response {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(rand.NewChaCha8([32]byte{}))}
	}).as(t, "github").PullRequests(t.Context())
	assert.ErrorContains(t, err, "the forge's answer has over 32 MiB")

	long := "[" + strings.Repeat(" ", 4<<20) + "]"
	for _, kind := range []string{"github", "gitlab", "gitea"} {
		pages := 0
		_, err := server(func(*http.Request) *http.Response {
			pages++
			return respond(http.StatusOK, long, "Link", `<https://git.example.com/?page=2>; rel="next"`)
		}).as(t, kind).PullRequests(t.Context())
		assert.ErrorContains(t, err, "or over 64 MiB")
		assert.Equal(t, 16, pages)
	}
}

// pagesOf serves pull requests a hundred at a time, with no links and an ETag that
// tells how many a page has.
func pagesOf(total *int) server {
	return func(r *http.Request) *http.Response {
		var page int
		_, _ = fmt.Sscan(r.URL.Query().Get("page"), &page)
		var items []string
		for n := (page-1)*pageSize + 1; n <= min(page*pageSize, *total); n++ {
			items = append(items, fmt.Sprintf(`{"number": %d, "head": {"sha": "a"}}`, n))
		}
		tag := fmt.Sprintf(`"%d"`, len(items))
		if r.Header.Get("If-None-Match") == tag {
			return respond(http.StatusNotModified, "")
		}
		return respond(http.StatusOK, "["+strings.Join(items, ",")+"]", "ETag", tag)
	}
}

func TestACachedFullPageDoesNotHideTheNext(t *testing.T) {
	var total int
	opened := pagesOf(&total).as(t, "github")
	for _, total = range []int{100, 100, 101, 101} {
		pulls, err := opened.PullRequests(t.Context())
		require.NoError(t, err)
		assert.Len(t, pulls, total)
	}
}

func TestTheCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	var cache etagCache
	for i := range cachedAnswers + 1 {
		cache.keep(cachedAnswer{url: fmt.Sprint(i)})
		cache.keep(cachedAnswer{url: "0"})
	}
	assert.Len(t, cache.answers, cachedAnswers)
	_, known := cache.find("1")
	assert.False(t, known)

	half := make([]byte, cachedBytes/2+1)
	cache.keep(cachedAnswer{url: "first", body: half})
	cache.keep(cachedAnswer{url: "second", body: half})
	cache.keep(cachedAnswer{url: "too long", body: make([]byte, cachedBytes+1)})
	require.Len(t, cache.answers, 1)
	assert.Equal(t, "second", cache.answers[0].url)
}
