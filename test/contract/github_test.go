package contract

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

func TestPollingAQuietGitHubCostsNothing(t *testing.T) {
	on(t, gitHubs, func(s *story) {
		number, _ := s.propose(forges.Author, "change")
		for range 4 {
			s.site.Say(forges.Author, number, "A comment.")
		}
		pulls, comments := s.pulls(), s.comments(number)
		_, before := s.standIn().Requests()
		assert.Equal(s, pulls, s.pulls())
		assert.Equal(s, comments, s.comments(number))
		_, after := s.standIn().Requests()
		assert.Equal(s, before, after)
	})
}

func TestGitHubRejectsAStatusAfterAThousand(t *testing.T) {
	on(t, []string{"github"}, func(s *story) {
		s.push(forges.Author)
		status := forge.Status{Name: "windvane/apply/prod", State: forge.Success}
		for range 1000 {
			require.NoError(s, s.forge.SetStatus(s.Context(), s.first, status))
		}
		err := s.forge.SetStatus(s.Context(), s.first, status)
		assert.ErrorIs(s, err, forge.ErrRejected)
		assert.ErrorContains(s, err, "maximum number of statuses")
	})
}

type gitTokens interface {
	GitToken(ctx context.Context) (string, error)
}

func (s *story) gitToken() string {
	s.Helper()
	token, err := s.forge.(gitTokens).GitToken(s.Context())
	require.NoError(s, err)
	return token
}

func TestOnlyAnAppHasATokenForGit(t *testing.T) {
	on(t, everyForge, func(s *story) {
		options := s.site.Options()
		_, has := s.forge.(gitTokens)
		require.Equal(s, options.AppID != 0, has)
		if has {
			options.Token = s.gitToken()
		}
		s.git("push", "--quiet", strings.Replace(options.CloneURL, "://", "://x-access-token:"+options.Token+"@", 1), "main:refs/heads/windvane/status")
		assert.Equal(s, s.first, s.fetch("windvane/status"))
	})
}

func TestAnAppKeepsItsTokenFresh(t *testing.T) {
	on(t, []string{"github-app"}, func(s *story) {
		first := s.gitToken()
		s.pulls()
		assert.Equal(s, first, s.gitToken())

		s.standIn().RevokeTokens(10 * time.Minute)
		_, err := s.forge.PullRequests(s.Context())
		assert.ErrorContains(s, err, "401")
		s.pulls()
		second := s.gitToken()
		assert.NotEqual(s, first, second, "a revoked token is dropped")
		third := s.gitToken()
		assert.NotEqual(s, second, third, "one that ends soon is replaced")

		s.standIn().Fail(forges.Outage)
		assert.Equal(s, third, s.gitToken(), "but it serves while the API is down")
		s.standIn().Fail(forges.NoFault)

		s.standIn().Allow(0, time.Hour)
		_, err = s.forge.PullRequests(s.Context())
		assert.ErrorContains(s, err, "rate limit")
		assert.NotEqual(s, s.gitToken(), s.gitToken(), "a rate limit does not keep Git from new tokens")
	})
}
