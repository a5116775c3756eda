package test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/bed"
	"github.com/windvane-dev/windvane/test/internal/leak"
)

// places are texts, by where they were seen.
type places map[string]string

func (p places) find(values ...string) (found []string) {
	for place, text := range p {
		for _, finding := range leak.Find([]byte(text), values...) {
			found = append(found, place+" has "+finding)
		}
	}
	return found
}

// requireHidden looks for values, in any form, in all that Windvane has printed, pushed or stored.
func (s *scenario) requireHidden(values ...string) {
	s.Helper()
	if found := s.traces().find(values...); found != nil {
		require.Fail(s, "a secret has leaked", strings.Join(found, "\n"))
	}
}

func (s *scenario) traces() places {
	all := places{"its output": s.output.String()}
	if s.daemon != nil {
		all["its log"], all["its metrics"] = s.daemon.Log(), s.httpGet("/metrics")
	}
	all["the status branch"], _ = bed.Run(s.origin, s.env, "git", "log", "--patch", "windvane/status")
	// What the user has committed is in a mirror by right.
	committed := s.gitObjects(filepath.Join(s.work, ".git"))
	require.NoError(s, filepath.WalkDir(s.state, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // a running daemon removes files
		case entry.IsDir() && entry.Name() == "objects":
			for id, content := range s.gitObjects(filepath.Dir(name)) {
				if _, own := committed[id]; !own {
					all[name+" "+id] = content
				}
			}
			return fs.SkipDir
		case entry.Type().IsRegular():
			content, _ := os.ReadFile(name)
			all[name] = string(content)
		}
		return nil
	}))
	return all
}

// gitObjects has Git read them, since a pack may hold one as a difference from another.
func (s *scenario) gitObjects(gitDir string) map[string]string {
	objects := map[string]string{}
	rest, _ := bed.Run(s.dir, s.env, "git", "--git-dir", gitDir, "cat-file", "--batch-all-objects", "--batch")
	for {
		var header, id, kind string
		var size int
		header, rest, _ = strings.Cut(rest, "\n")
		if _, err := fmt.Sscan(header, &id, &kind, &size); err != nil || size >= len(rest) {
			return objects
		}
		objects[id], rest = rest[:size], rest[size+1:]
	}
}

func TestTheSearchForSecretsReachesEachTrace(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{"apps/shop/c.yaml": configMap("Not_A_Name", "only-in-git")})
	s.once(api.Failed)
	s.tool("tar", "--create", "--gzip", "--file", filepath.Join(s.state, "planted.tgz"), "apps/shop/a.yaml")

	traces := s.traces()

	found := strings.Join(traces.find("Not_A_Name"), "\n")
	for _, place := range []string{"its output has", "the status branch has", "/objects [0-9a-f]{40} has"} {
		assert.Regexp(t, place, found)
	}
	assert.Regexp(t, `planted.tgz has "value: one" under \[.*gzip\]`, traces.find("value: one"))
	assert.Empty(t, traces.find("only-in-git"))
}
