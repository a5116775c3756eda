package test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func (s *scenario) failsToFetch(args ...string) string {
	s.Helper()
	return s.windvane(1, append([]string{"run", "--once", "--repo", s.repo, "--state-dir", s.state}, args...)...)
}

// markMirrors puts a file into each mirror of the tracked branch, which is lost if
// that is cloned again.
func (s *scenario) markMirrors() (witnesses []string) {
	mirrors, err := filepath.Glob(filepath.Join(s.state, "cache", "git", "*.git"))
	require.NoError(s, err)
	for _, mirror := range mirrors {
		if head, _ := os.ReadFile(filepath.Join(mirror, "refs", "heads", "mirror")); strings.HasPrefix(string(head), s.git("rev-parse", "HEAD")) {
			witnesses = append(witnesses, filepath.Join(mirror, "witness"))
			require.NoError(s, os.WriteFile(filepath.Join(mirror, "witness"), nil, 0o600))
		}
	}
	require.NotEmpty(s, witnesses)
	return witnesses
}

func TestEachTransportFollowsCommitsAndForcePushes(t *testing.T) {
	for name, setUp := range map[string]func(*scenario){
		"a path":                     func(*scenario) {},
		"https":                      func(s *scenario) { s.serveHTTPS() },
		"https that needs multi_ack": func(s *scenario) { s.serveHTTPS().needsMultiACK.Store(true) },
		"ssh": func(s *scenario) {
			s.setenv("WINDVANE_KNOWN_HOSTS", s.saveFile("known_hosts", s.serveSSH()["ed25519"]))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			setUp(s)
			s.push(shop())
			s.serve("--interval", "300ms")
			s.await(api.Ready)
			witnesses := s.markMirrors()

			s.push(files{"apps/shop/a.yaml": configMap("a", "second")})
			s.await(api.Ready)
			assert.Equal(t, "second", s.value("a"))

			s.git("reset", "--hard", "HEAD~")
			head := s.push(files{"apps/shop/b.yaml": configMap("b", "rewritten")})
			s.await(api.Ready)
			assert.Equal(t, []string{"one", "rewritten"}, []string{s.value("a"), s.value("b")})

			s.awaitStatusBranch(head)
			s.git("-C", s.origin, "fsck", "--strict")
			for _, witness := range witnesses {
				assert.FileExists(t, witness)
			}
			s.requireHidden(gitToken, "the-passphrase")
		})
	}
}

func TestAWrongGitTokenSaysWhatToSet(t *testing.T) {
	s := newScenario(t)
	s.serveHTTPS()
	s.push(shop())
	s.saveFile("git-token", "a-wrong-token")

	assert.Contains(t, s.failsToFetch(), "Set WINDVANE_GIT_TOKEN")
	s.repo = strings.Replace(s.repo, "://", "://me:a-wrong-token@", 1)
	_, _, stderr := s.try("run", "--repo", s.repo, "--state-dir", s.state)
	assert.Contains(t, stderr, "the repository's URL holds a password")
	assert.NotContains(t, stderr, "a-wrong-token")
}

func TestKnownHostsIsEnforcedWhicheverKeyTypeItHas(t *testing.T) {
	s := newScenario(t)
	lines := s.serveSSH()
	s.push(shop())

	assert.Contains(t, s.failsToFetch(), "Set --known-hosts")
	for _, wrong := range []string{"", lines["stranger"]} {
		assert.Contains(t, s.failsToFetch("--known-hosts", s.saveFile("known_hosts", wrong)), "Check the server's key")
	}
	assert.Nil(t, s.find("ConfigMap", "a"))
	for _, kind := range []string{"ed25519", "ecdsa", "rsa"} {
		s.once(api.Ready, "--known-hosts", s.saveFile("known_hosts", lines[kind]))
	}
}

func TestAnSSHAgentIsAskedAndLetGoOf(t *testing.T) {
	s := newScenario(t)
	knownHosts := s.saveFile("known_hosts", s.serveSSH()["ed25519"])
	open := s.serveAgent()
	head := s.push(shop())

	s.serve("--interval", "1h", "--known-hosts", knownHosts)

	s.awaitStatusBranch(head)
	s.eventually("each connection to the agent to be closed", func() bool { return open.Load() == 0 })
}

func TestAGitServerThatAcceptsAndHangsTimesOut(t *testing.T) {
	s := newScenario(t)
	s.setenv("WINDVANE_KNOWN_HOSTS", s.saveFile("known_hosts", s.serveSSH()["rsa"]))
	port := s.listen(func(conn *net.TCPConn) { _, _ = io.Copy(io.Discard, conn) })

	for _, scheme := range []string{"ssh", "http"} {
		s.repo = scheme + "://127.0.0.1:" + strconv.Itoa(port) + "/origin.git"
		assert.Contains(t, s.failsToFetch("--git-timeout", "200ms"), "did not answer in time")
	}
}

func TestClustersAreHeldAtTheLastCommitWhileGitIsDown(t *testing.T) {
	s := newScenario(t)
	git := s.serveHTTPS()
	s.push(shop())
	s.serve()
	s.await(api.Ready)

	git.down.Store(true)
	s.eventually("the outage to show", func() bool { return s.status().FetchError != "" })
	s.stop(syscall.SIGTERM)
	s.kubectl("delete", "configmap", "a")
	s.serve()
	s.eventually("the repair", func() bool { return s.find("ConfigMap", "a") != nil })
	assert.Contains(t, s.httpGet("/metrics"), `windvane_git_operations_total{operation="fetch",result="success"} 0`)

	head := s.push(files{"apps/shop/a.yaml": configMap("a", "after")})
	git.down.Store(false)
	s.await(api.Ready)
	assert.Equal(t, "after", s.value("a"))
	assert.Empty(t, s.status().FetchError)
	s.awaitStatusBranch(head)
}

func TestStatusIsCommittedOnlyWhenItChanges(t *testing.T) {
	s := newScenario(t)
	head := s.push(shop())
	status := s.once(api.Ready)
	assert.Equal(t, api.Cluster{
		Name: s.name, Phase: api.Ready, Revision: head, AppliedRevision: head, Connect: &api.Unit{Phase: api.Ready},
		Apps: map[string]api.App{"shop": {Unit: api.Unit{Phase: api.Ready}, Objects: 2}},
	}, status)
	assert.Contains(t, s.git("-C", s.origin, "show", "windvane/status:README.md"), "| Ready | "+head[:8])

	// Someone pushes a cluster repo of their own to the branch.
	s.git("fetch", "origin")
	s.git("checkout", "windvane/status")
	s.write(files{"clusters/cluster.yaml": "broken: ["})
	s.git("add", "--all")
	s.git("commit", "--message", "By hand")
	s.git("push", "origin", "windvane/status")
	byHand := s.git("rev-parse", "HEAD")
	s.git("checkout", "main")
	assert.Equal(t, status, s.once(api.Ready))
	assert.Equal(t, byHand, s.git("-C", s.origin, "rev-parse", "windvane/status"))

	head = s.push(files{"README.md": "Nothing reads this."})
	assert.Equal(t, head, s.once(api.Ready).Revision)
	s.git("-C", s.origin, "merge-base", "--is-ancestor", byHand, "windvane/status")
}

func TestARejectedStatusPushStopsNothing(t *testing.T) {
	s := newScenario(t)
	s.serveHTTPS()
	s.push(shop())
	hook := filepath.Join(s.origin, "hooks", "update")
	require.NoError(t, os.MkdirAll(filepath.Dir(hook), 0o700))
	require.NoError(t, os.WriteFile(hook, []byte("#!/bin/sh\ntest $1 = refs/heads/main\n"), 0o700))
	s.serve()

	s.eventually("the refusal to show", func() bool { return strings.Contains(s.status().PublishError, "hook declined") })
	head := s.push(files{"apps/shop/a.yaml": configMap("a", "still")})
	s.await(api.Ready)
	require.NoError(t, os.Remove(hook))
	s.awaitStatusBranch(head)
}

func TestBranchPathAndNoStatusBranch(t *testing.T) {
	s := newScenario(t)
	s.push(files{"README.md": "The default branch has no clusters."})
	s.git("checkout", "-b", "live")
	for name, text := range shop() {
		s.write(files{"fleet/" + name: text})
	}
	s.git("add", "--all")
	s.git("commit", "--message", "Add the fleet")
	s.git("push", "origin", "live")

	assert.Contains(t, s.failsToFetch("--branch", "liv"), "no such branch: liv")
	s.windvane(0, "run", "--once", "--repo", s.repo, "--state-dir", s.state, "--branch", "live", "--path", "fleet/", "--status-branch", "")

	assert.Equal(t, "one", s.value("a"))
	assert.Equal(t, "live\n* main", s.git("-C", s.origin, "branch"))
}
