package contract

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// through opens the repository with a function in place of the network.
func (s *story) through(send roundTripper) forge.Forge {
	return s.reopen(func(options *forge.Options) { options.HTTP = &http.Client{Transport: send} })
}

// tryAll calls each method that sends a request, and returns their errors.
func (s *story) tryAll(ctx context.Context, f forge.Forge) []error {
	errs := make([]error, 7)
	_, errs[0] = f.PullRequests(ctx)
	_, errs[1] = f.PullRequest(ctx, 1)
	_, errs[2] = f.Approvals(ctx, 1)
	_, errs[3] = f.Comments(ctx, 1)
	_, errs[4] = f.Comment(ctx, 1, 0, "A plan.")
	_, errs[5] = f.CanWrite(ctx, forge.User{ID: 102, Name: "author"})
	errs[6] = f.SetStatus(ctx, s.first, forge.Status{Name: "windvane/plan", State: forge.Success})
	return errs
}

// allFail expects errors that match a pattern, and that the caller would try again.
func (s *story) allFail(f forge.Forge, pattern string) {
	s.Helper()
	for _, err := range s.tryAll(s.Context(), f) {
		require.Error(s, err)
		assert.Regexp(s, pattern, err.Error())
		assert.NotRegexp(s, `the-token|ghs_|wrong-token|eyJ`, err.Error())
		assert.NotErrorIs(s, err, forge.ErrNotFound)
		assert.NotErrorIs(s, err, forge.ErrRejected)
	}
}

func TestWrongOptionsSayWhatToCheck(t *testing.T) {
	on(t, everyForge, func(s *story) {
		credentials, repo := "401.*WINDVANE_FORGE_TOKEN", "404.*--forge-repo"
		if s.site.Options().AppID != 0 {
			credentials, repo = "401.*WINDVANE_GITHUB_APP_KEY.*--github-app-id", "not installed.*--forge-repo"
		}
		s.allFail(s.reopen(func(options *forge.Options) {
			options.Token = "wrong-token"
			options.AppID *= 2
		}), credentials)
		s.allFail(s.reopen(func(options *forge.Options) { options.Repo = "acme/other" }), repo)
	})
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	on(t, standIns, func(s *story) {
		s.propose(forges.Author, "change")
		s.comments(1)
		s.standIn().Fail(forges.NoPermission)
		s.allFail(s.forge, `403.*(permission "(Pull requests|Metadata|Commit statuses)|scope api)`)
	})
}

func TestAnOutageFailsEachCallOnceAndLeavesNoTrace(t *testing.T) {
	on(t, standIns, func(s *story) {
		s.propose(forges.Author, "change")
		s.standIn().Fail(forges.Outage)
		s.allFail(s.forge, "502: Bad Gateway$")
		requests, _ := s.standIn().Requests()
		assert.Equal(s, 7, requests)
		s.standIn().Fail(forges.NoFault)
		assert.NoError(s, errors.Join(s.tryAll(s.Context(), s.forge)...))
	})
}

func TestOpenSendsNothingAndCallsEndWithTheClientsTimeout(t *testing.T) {
	on(t, everyForge, func(s *story) {
		var requests atomic.Int64
		silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			requests.Add(1)
			<-s.Context().Done()
		}))
		s.Cleanup(silent.Close)
		opened := s.reopen(func(options *forge.Options) {
			options.URL, options.HTTP = silent.URL, &http.Client{Timeout: 50 * time.Millisecond}
		})
		assert.Zero(s, requests.Load())
		s.allFail(opened, "Timeout|deadline")
	})
}

func TestALostAnswerDoesNotDoubleACommentAndEachCallHasItsOwnContext(t *testing.T) {
	on(t, everyForge, func(s *story) {
		number, _ := s.propose(forges.Author, "change")
		lossy := s.through(func(r *http.Request) (*http.Response, error) {
			response, err := http.DefaultTransport.RoundTrip(r)
			if err == nil && r.Method != http.MethodGet && regexp.MustCompile(`/(comments|notes)`).MatchString(r.URL.Path) {
				response.StatusCode = http.StatusBadGateway
			}
			return response, err
		})
		_, err := lossy.Comment(s.Context(), number, 0, "A plan.")
		assert.ErrorContains(s, err, "502")
		require.Len(s, s.site.Notes(number), 1)
		_, err = lossy.Comment(s.Context(), number, s.site.Notes(number)[0].ID, "Another plan.")
		assert.ErrorContains(s, err, "502")
		assert.Len(s, s.site.Notes(number), 1)

		ended, cancel := context.WithCancel(s.Context())
		cancel()
		var calls sync.WaitGroup
		for range 4 {
			calls.Go(func() { assert.NoError(s, errors.Join(s.tryAll(s.Context(), s.forge)...)) })
			calls.Go(func() {
				for _, err := range s.tryAll(ended, s.forge) {
					assert.ErrorIs(s, err, context.Canceled)
				}
			})
		}
		calls.Wait()
	})
}

var waitsUntil = regexp.MustCompile(`rate limit holds until (\S+Z)`)

// awaitsLimit expects that calls fail and send nothing, and returns until when.
func (s *story) awaitsLimit(err error) time.Time {
	s.Helper()
	require.Error(s, err)
	require.Regexp(s, waitsUntil, err.Error())
	before, _ := s.standIn().Requests()
	s.allFail(s.forge, waitsUntil.String())
	after, _ := s.standIn().Requests()
	assert.Equal(s, before, after)
	until, err := time.Parse(time.RFC3339, waitsUntil.FindStringSubmatch(err.Error())[1])
	require.NoError(s, err)
	return until
}

func TestNothingIsSentUntilARateLimitEnds(t *testing.T) {
	on(t, standIns, func(s *story) {
		s.standIn().Allow(0, 5*time.Second)
		_, err := s.forge.PullRequests(s.Context())
		assert.WithinDuration(s, time.Now().Add(4*time.Second), s.awaitsLimit(err), 4*time.Second)
		before, _ := s.standIn().Requests()
		s.eventually("the limit to end", func() bool {
			_, err := s.forge.PullRequests(s.Context())
			return err == nil
		})
		after, _ := s.standIn().Requests()
		assert.Equal(s, before+1, after)
	})
}

func TestTheLastRequestOfAnAllowanceStartsTheWait(t *testing.T) {
	on(t, standIns, func(s *story) {
		s.standIn().Allow(1, time.Hour)
		s.pulls()
		before, _ := s.standIn().Requests()
		_, err := s.forge.PullRequests(s.Context())
		assert.WithinDuration(s, time.Now().Add(time.Hour), s.awaitsLimit(err), 10*time.Second)
		after, _ := s.standIn().Requests()
		assert.Equal(s, before, after)
	})
}

func TestALimitThatNamesNoTimeIsGivenAMinute(t *testing.T) {
	on(t, standIns, func(s *story) {
		s.standIn().Fail(forges.Throttled)
		_, err := s.forge.PullRequests(s.Context())
		assert.WithinDuration(s, time.Now().Add(time.Minute), s.awaitsLimit(err), 10*time.Second)
	})
}
