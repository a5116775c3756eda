package test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNoCredentialLeaksThroughAGitServerOrAProxyThatEchoesIt(t *testing.T) {
	s := newScenario(t)
	server := httptest.NewServer(echo(http.StatusForbidden))
	t.Cleanup(server.Close)
	withUser := func(user string) string { return strings.Replace(server.URL, "//", "//"+user+"@", 1) }
	fetch := func(url string) {
		s.setenv("WINDVANE_REPO", url+"/fleet.git")
		assert.Contains(t, s.windvane(1, "run", "--once", "--state-dir", s.state, "--log-level", "debug"), "echo: ")
	}

	fetch(withUser(marker("user")))
	s.setenv("WINDVANE_GIT_TOKEN", marker("git"))
	fetch(server.URL)
	s.setenv("WINDVANE_PROXY", withUser("user:"+marker("proxy")))
	fetch(server.URL)

	s.requireHidden(stem)
}
