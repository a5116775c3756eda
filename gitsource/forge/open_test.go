package forge

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// server answers in place of the network.
type server func(*http.Request) *http.Response

func (s server) RoundTrip(r *http.Request) (*http.Response, error) {
	response := s(r)
	response.Request = r
	return response, nil
}

func respond(status int, body string, header ...string) *http.Response {
	return &http.Response{StatusCode: status, Header: headers(header...), Body: io.NopCloser(strings.NewReader(body))}
}

func (s server) open(t *testing.T, options Options) Forge {
	options.Token, options.HTTP = "the-token", &http.Client{Transport: s}
	opened, err := Open(options)
	require.NoError(t, err)
	return opened
}

func (s server) as(t *testing.T, kind string) Forge {
	return s.open(t, Options{Kind: kind, CloneURL: "https://git.example.com/acme/fleet.git"})
}

func TestTheAPIIsToldFromTheCloneURL(t *testing.T) {
	for _, c := range []struct{ kind, clone, url, repo, want string }{
		{"github", "https://github.com/acme/fleet.git", "", "", "https://api.github.com/repos/acme/fleet"},
		{"github", "https://me@GitHub.com:443/acme/fleet/", "", "", "https://api.github.com/repos/acme/fleet"},
		{"github", "git@github.com:acme/fleet.git", "", "", "https://api.github.com/repos/acme/fleet"},
		{"github", "ssh://git@ssh.github.com:443/acme/.fleet.git", "", "", "https://api.github.com/repos/acme/.fleet"},
		{"github", "git@work-alias:acme/fleet", "https://api.github.com/", "", "https://api.github.com/repos/acme/fleet"},
		{"github", "acme@acme.ghe.com:acme/fleet.git", "", "", "https://api.acme.ghe.com/repos/acme/fleet"},
		{"github", "https://git.example.com/acme/fleet", "", "", "https://git.example.com/api/v3/repos/acme/fleet"},
		{"github", "/srv/fleet", "https://git.example.com/api/v3/", "acme/fleet", "https://git.example.com/api/v3/repos/acme/fleet"},
		{"gitlab", "https://gitlab.com/acme/platform/fleet.git", "", "", "https://gitlab.com/api/v4/projects/acme%2Fplatform%2Ffleet"},
		{"gitlab", "ssh://git@altssh.gitlab.com:443/acme/fleet.git", "", "", "https://gitlab.com/api/v4/projects/acme%2Ffleet"},
		{"gitlab", "https://example.com/lab/acme/fleet.git", "https://example.com/lab/", "", "https://example.com/lab/api/v4/projects/acme%2Ffleet"},
		{"gitlab", "https://example.com/lab/acme/fleet.git", "", "acme/fleet", "https://example.com/lab/api/v4/projects/acme%2Ffleet"},
		{"gitlab", "git@example.com:lab/fleet.git", "https://example.com/lab", "", "https://example.com/lab/api/v4/projects/lab%2Ffleet"},
		{"gitea", "http://example.com:3000/acme/fleet.git", "", "", "http://example.com:3000/api/v1/repos/acme/fleet"},
		{"gitea", "https://example.com/git/acme/fleet.git", "", "", "https://example.com/git/api/v1/repos/acme/fleet"},
		{"gitea", "https://example.com/git/acme/fleet.git", "", "acme/other", "https://example.com/git/api/v1/repos/acme/other"},
		{"forgejo", "ssh://git@[2001:db8::1]:2222/acme/fleet.git", "", "", "https://[2001:db8::1]/api/v1/repos/acme/fleet"},
	} {
		var asked string
		_, err := server(func(r *http.Request) *http.Response {
			asked = r.URL.String()
			assert.Equal(t, "Bearer the-token", r.Header.Get("Authorization"))
			return respond(http.StatusOK, "[]")
		}).open(t, Options{Kind: c.kind, CloneURL: c.clone, URL: c.url, Repo: c.repo}).PullRequests(t.Context())
		require.NoError(t, err, c.clone)
		assert.Equal(t, c.want, asked[:strings.LastIndex(asked, "/")], c.clone)
	}
}

func TestBadOptionsNameWhatToSet(t *testing.T) {
	const clone = "https://example.com/acme/fleet.git"
	for want, options := range map[string]Options{
		"Set --forge to":                     {Kind: "bitbucket", CloneURL: clone},
		"Set --forge-url and --forge-repo":   {Kind: "gitea", CloneURL: "./a:b"},
		"Set --forge-repo":                   {Kind: "gitea", CloneURL: "https://me:hunter2@example.com/fleet.git"},
		"--forge-repo is not a":              {Kind: "github", CloneURL: clone, Repo: "acme/platform/fleet"},
		"as OWNER/NAME":                      {Kind: "gitlab", CloneURL: clone, Repo: "acme/../fleet"},
		"--forge-url is not a web address":   {Kind: "gitea", CloneURL: clone, URL: "example.com"},
		"--forge-url holds credentials":      {Kind: "gitea", CloneURL: clone, URL: "https://me:hunter2@example.com"},
		"Set WINDVANE_FORGE_TOKEN":           {Kind: "gitlab", CloneURL: clone, Token: "\n"},
		"are for --forge github":             {Kind: "gitlab", CloneURL: clone, AppID: 1},
		"Set --github-app-id":                {Kind: "github", CloneURL: clone, AppKey: []byte("hunter2")},
		"Set WINDVANE_GITHUB_APP_KEY to the": {Kind: "github", CloneURL: clone, AppID: 1, AppKey: []byte("hunter2")},
	} {
		opened, err := Open(options)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.True(t, opened == nil)
	}
}
