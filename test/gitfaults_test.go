package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// hint has the daemon fetch, as a webhook does.
func (s *scenario) hint() {
	s.Helper()
	require.Equal(s, http.StatusAccepted, s.deliver(nil, "X-Gitlab-Token", webhookSecret))
}

func (s *scenario) awaitStatusBranch(revision string) {
	s.Helper()
	s.eventually("the status branch", func() bool { return s.statusFile(s.name).AppliedRevision == revision })
}

func (s *scenario) inMirrors(pattern string) []string {
	names, err := filepath.Glob(filepath.Join(s.state, "cache", "git", pattern))
	require.NoError(s, err)
	return names
}

func (s *scenario) descriptors() int {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.daemon.Process.Pid))
	require.NoError(s, err)
	return len(open)
}

func TestEachMishapOfTheGitServerShowsAndIsCaughtUpWith(t *testing.T) {
	for seed, request := range []string{"service=git-upload-pack", "/git-upload-pack", "/git-receive-pack"} {
		t.Run([]string{"listing", "fetching", "pushing"}[seed], func(t *testing.T) {
			s := newScenario(t)
			front := s.serveHTTPSBehindFront()
			s.setenv("WINDVANE_WEBHOOK_SECRET", webhookSecret)
			head := s.push(shop())
			s.serve("--interval", "1h", "--git-timeout", "2s", "--ca-file", front.caFile)
			s.awaitStatusBranch(head)
			witnesses, uid, open, applied := s.markMirrors(), s.uid("ConfigMap", "b"), s.descriptors(), "one"

			for _, name := range shuffled(mishaps, uint64(seed)) {
				failures := strings.Count(s.daemon.Log(), "status cannot be pushed")
				trouble := front.inflict(mishaps[name], func(r *http.Request) bool { return strings.HasSuffix(r.URL.RequestURI(), request) })
				head = s.pushValue("after " + name)
				s.hint()
				switch s.awaitStruck(trouble); {
				case name == slow:
				case request == "/git-receive-pack" && name == endingHalfway:
					// An answer that makes no sense has the branch fetched at once, and the push is there.
				case request == "/git-receive-pack":
					s.await(api.Ready)
					// The next try finds a push that has arrived, so the log is where its error is sure to show.
					s.eventually(name+" to show", func() bool { return strings.Count(s.daemon.Log(), "status cannot be pushed") > failures })
					front.mend()
				default:
					s.eventually(name+" to show", func() bool { return s.status().FetchError != "" })
					assert.Equal(t, applied, s.value("a"), name)
					front.mend()
					s.hint()
				}
				s.awaitStatusBranch(head)
				front.mend()
				applied = "after " + name
				assert.Equal(t, applied, s.value("a"))
				s.eventually("the errors to go", func() bool { return s.status().FetchError+s.status().PublishError == "" })
			}

			assert.Equal(t, uid, s.uid("ConfigMap", "b"))
			for _, witness := range witnesses {
				assert.FileExists(t, witness, "a fault of the server's costs no new clone")
			}
			s.eventually("files and connections to be closed", func() bool { return s.descriptors() <= open+4 })
			s.stop(syscall.SIGTERM)
			assert.Empty(t, append(s.inMirrors("*.git/objects/pack/tmp_*"), s.inMirrors("*.git.*")...))
			s.git("-C", s.origin, "fsck", "--strict")
			s.requireHidden(gitToken)
		})
	}
}

func TestAStatusBranchThatSomeoneMovesOrDeletesIsWrittenAgain(t *testing.T) {
	s := newScenario(t)
	front := s.serveHTTPSBehindFront()
	head := s.push(shop())
	s.serve("--interval", "300ms", "--ca-file", front.caFile)
	s.awaitStatusBranch(head)
	const branch = "refs/heads/windvane/status"
	first := s.git("-C", s.origin, "rev-parse", branch)

	for _, meddle := range [][]string{{"-d", branch}, {branch, first}, {branch, head}} {
		// It happens once while the daemon rests, and once between its fetch and its push.
		s.git(append([]string{"-C", s.origin, "update-ref"}, meddle...)...)
		s.awaitStatusBranch(s.pushValue("at rest " + meddle[1]))

		pushing, meddled := make(chan struct{}, 1), make(chan struct{})
		front.inflict(func(w http.ResponseWriter, _ *http.Request, pass func() *httptest.ResponseRecorder) {
			front.mend()
			pushing <- struct{}{}
			select {
			case <-meddled:
				sendParts(w, pass(), 1, 1, 0)
			case <-s.Context().Done():
			}
		}, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/git-receive-pack") })
		pushed := s.pushValue("in a race " + meddle[1])
		s.eventually("the push", func() bool { return len(pushing) > 0 })
		s.git(append([]string{"-C", s.origin, "update-ref"}, meddle...)...)
		close(meddled)
		s.awaitStatusBranch(pushed)
	}

	assert.Equal(t, "kind: Cluster", strings.Split(s.git("-C", s.origin, "show", branch+":clusters/cluster.yaml"), "\n")[1], "what others put there stays")
	assert.Equal(t, s.git("rev-parse", "main"), s.git("-C", s.origin, "rev-parse", "main"))
}

// spoilMirrors harms each file of the daemon's mirrors that matches a pattern.
func (s *scenario) spoilMirrors(pattern string, harm func(content []byte) []byte) {
	names := s.inMirrors("*.git/" + pattern)
	require.NotEmpty(s, names)
	for _, name := range names {
		// The daemon may have moved on from it.
		if content, err := os.ReadFile(name); err == nil {
			_, _ = os.Remove(name), os.WriteFile(name, harm(content), 0o600)
		}
	}
}

// The package gitsource has a test of each file and each harm. These show that nothing is pruned for one.
func TestADamagedMirrorPrunesNothingAndIsClonedAgain(t *testing.T) {
	s := newScenario(t)
	// An object this large is not kept in memory, so a daemon has to read it again.
	padding := strings.Repeat("# "+strings.Repeat("padding ", 100)+"\n", 5500)
	s.write(shop())
	s.push(files{"apps/shop/b.yaml": padding + configMap("b", "two"), "apps/shop/kustomization.yaml": "resources: [a.yaml, b.yaml]"})
	s.once(api.Ready)
	uids := func() []string { return []string{s.uid("ConfigMap", "a"), s.uid("ConfigMap", "b")} }
	before := uids()
	lose := func([]byte) []byte { return nil }
	harms := map[string]func(){
		"a flipped bit": func() {
			s.spoilMirrors("objects/pack/*.pack", func(pack []byte) []byte { pack[len(pack)/2] ^= 4; return pack })
		},
		"a pack cut short": func() {
			s.spoilMirrors("objects/pack/*.pack", func(pack []byte) []byte { return pack[:len(pack)/2] })
		},
		"an empty index": func() { s.spoilMirrors("objects/pack/*.idx", lose) },
		"empty refs":     func() { s.spoilMirrors("refs/*/*", lose) },
		"no cache":       func() { require.NoError(t, os.RemoveAll(filepath.Join(s.state, "cache", "git"))) },
	}

	for _, name := range shuffled(harms, 1) {
		harms[name]()
		s.pushValue("stopped " + name)
		// The first run may fail, and leaves word for the next.
		if code, _, log := s.try("run", "--once", "--repo", s.repo, "--state-dir", s.state); code != 0 {
			assert.Contains(t, log, "the Git mirror is damaged", name)
			s.once(api.Ready)
		}
		assert.Equal(t, "stopped "+name, s.value("a"))
	}
	s.serve()
	s.await(api.Ready)
	for _, name := range shuffled(harms, 2) {
		harms[name]()
		s.awaitStatusBranch(s.pushValue("running " + name))
		assert.Equal(t, "running "+name, s.value("a"))
	}
	assert.Contains(t, s.daemon.Log(), "the Git mirror is damaged")
	assert.Equal(t, before, uids())
	assert.Equal(t, "two", s.value("b"))
}
