// Package contract holds every forge to what package forge promises. Gitea is the
// real one. GitHub and GitLab are stand-ins, written from their API docs.
package contract

import (
	"fmt"
	"os"
	"testing"

	"github.com/windvane-dev/windvane/test/internal/forges"
)

var server *forges.Gitea

func TestMain(m *testing.M) {
	if err := withGitea(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withGitea(m *testing.M) error {
	dir, err := os.MkdirTemp("", "windvane-contract-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if server, err = forges.StartGitea(dir); err != nil {
		return err
	}
	m.Run()
	return server.Stop()
}

var sites = map[string]func(testing.TB) forges.Site{
	"gitea":        func(t testing.TB) forges.Site { return server.NewSite(t) },
	"github":       forges.NewGitHub,
	"github-app":   forges.NewGitHubApp,
	"newer-github": forges.NewNewerGitHub,
	"gitlab":       forges.NewGitLab,
	"older-gitlab": forges.NewOlderGitLab,
}

var (
	everyForge = []string{"gitea", "github", "github-app", "gitlab"}
	standIns   = everyForge[1:]
	gitHubs    = []string{"github", "github-app"}
)

// on runs a test against each of the named sites.
func on(t *testing.T, names []string, test func(*story)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newStory(t, sites[name](t)))
		})
	}
}
