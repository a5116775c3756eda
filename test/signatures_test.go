package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// signWithSSH has Git sign all commits with a new key, and returns its public half.
func (s *scenario) signWithSSH(name string) string {
	key := filepath.Join(s.dir, name)
	s.tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	s.signWith("ssh", key)
	public, err := os.ReadFile(key + ".pub")
	require.NoError(s, err)
	return string(public)
}

func (s *scenario) signWith(format, key string) {
	s.git("config", "gpg.format", format)
	s.git("config", "user.signingKey", key)
	s.git("config", "commit.gpgSign", "true")
}

// newPGPKey returns its fingerprint.
func (s *scenario) newPGPKey() string {
	// The agent's socket goes in here, and its path has to be short.
	home, err := os.MkdirTemp("", "gpg")
	require.NoError(s, err)
	s.setenv("GNUPGHOME", home)
	s.Cleanup(func() {
		s.tool("gpgconf", "--kill", "all")
		assert.NoError(s, os.RemoveAll(home))
	})
	s.tool("gpg", "--batch", "--passphrase", "", "--quick-generate-key", "test@example.com", "future-default")
	return regexp.MustCompile(`fpr:+(\w+)`).FindStringSubmatch(s.tool("gpg", "--list-keys", "--with-colons"))[1]
}

func TestOnlyCommitsThatATrustedKeyHasSignedAreApplied(t *testing.T) {
	s := newScenario(t)
	fingerprint := s.newPGPKey()
	require.NoError(t, os.Mkdir(filepath.Join(s.dir, "keys"), 0o700))
	// Both are as an editor on Windows saves them.
	s.saveFile("keys/ops.asc", strings.ReplaceAll(s.tool("gpg", "--armor", "--export"), "\n", "\r\n"))
	s.saveFile("keys/allowed_signers", "\ufeff# Who may deploy\r\nops@example.com namespaces=\"git\" "+s.signWithSSH("trusted"))
	flags := []string{"--trusted-keys", filepath.Join(s.dir, "keys"), "--interval", "1h"}
	slack := s.receive("WINDVANE_SLACK_URL", "")
	good := s.push(shop())
	s.serve(flags...)
	s.windvane(0, "sync", "--wait")

	s.signWithSSH("other")
	s.pushValue("by-another-key")
	assert.Contains(t, s.windvane(1, "sync"), "is not signed by a trusted key: the SSH key SHA256:")
	assert.Contains(t, received[struct{ Text string }](s, slack, 1)[0].Text, "The repo has failed:\n```\ncommit ")
	s.git("config", "commit.gpgSign", "false")
	s.pushValue("unsigned")
	assert.Contains(t, s.windvane(1, "sync"), "it has no signature")

	s.stop(syscall.SIGKILL)
	s.kubectl("delete", "configmap", "a")
	s.serve(flags...)
	s.eventually("the repair", func() bool { return s.find("ConfigMap", "a") != nil })
	assert.Equal(t, []string{good, "one"}, []string{s.status().Revision, s.value("a")}, "it goes on from the last signed commit")

	s.signWith("openpgp", fingerprint)
	s.pushValue("by-pgp")
	s.windvane(0, "sync", "--wait")
	assert.Equal(t, "by-pgp", s.value("a"))

	forged := strings.Replace(s.git("cat-file", "commit", "HEAD"), s.git("rev-parse", "HEAD^{tree}"), s.git("rev-parse", "HEAD~^{tree}"), 1)
	s.git("push", "--force", "origin", s.git("hash-object", "-t", "commit", "-w", s.saveFile("forged", forged+"\n"))+":main")
	assert.Contains(t, s.windvane(1, "sync"), "is not signed by a trusted key")
	assert.Equal(t, "by-pgp", s.value("a"))
}

func TestATrailerCountsOnlyInASignedCommit(t *testing.T) {
	s := newScenario(t)
	s.setenv("WINDVANE_TRUSTED_KEYS", s.saveFile("keys", s.signWithSSH("trusted")))
	s.withVolumeRemoved()
	held := s.once(api.AwaitingApproval).Held

	s.git("commit", "--allow-empty", "--no-gpg-sign", "--message", "Slip in\n\nWindvane-Approve: "+held[0].ID)
	s.push(nil)
	s.once(api.AwaitingApproval)

	s.approveByTrailer(held...)
	s.once(api.Ready)
}

func TestOnlySignedTagsAreFollowed(t *testing.T) {
	s := newScenario(t)
	s.setenv("WINDVANE_TRUSTED_KEYS", s.saveFile("keys", s.signWithSSH("trusted")))
	s.push(twoClusters("follow: {semver: '*'}"))
	s.pushTag("v1.0.0", "--sign", "--message", "Release")
	s.pushValue("two")
	s.pushTag("trial", "--sign", "--message", "Not a release")
	s.serve("--interval", "1h")
	s.syncProd(api.Ready)

	s.pushTag("v2.0.0")
	assert.Contains(t, s.syncProd(api.Failed).Message, "tag v2.0.0 is not signed by a trusted key: it has no signature")
	s.git("push", "origin", "refs/tags/trial:refs/tags/v3.0.0")
	assert.Contains(t, s.syncProd(api.Failed).Message, "it is the tag trial under another name")
	assert.Equal(t, "one", s.value(prod+"/a"))

	s.stop(syscall.SIGTERM)
	require.NoError(t, os.Rename(s.origin, s.origin+".away"))
	s.serve("--interval", "1h")
	s.await(api.Ready)
	assert.Equal(t, api.Failed, s.status().Clusters[1].Phase, "a restart with Git down is no recovery")
	require.NoError(t, os.Rename(s.origin+".away", s.origin))

	s.pushTag("v4.0.0", "--sign", "--message", "Release")
	s.syncProd(api.Ready)
	assert.Equal(t, "two", s.value(prod+"/a"))
}

func TestAFileOfKeysThatCannotBeUsedStopsTheDaemon(t *testing.T) {
	s := newScenario(t)
	public := s.signWithSSH("key")
	for want, file := range map[string]string{
		"key:1: this is neither an SSH public key": filepath.Join(s.dir, "key"),
		"limited:2: this is neither":               s.saveFile("limited", "\nops@example.com valid-before=\"20200101\" "+public),
		"empty has no key":                         s.saveFile("empty", "# Nobody\n"),
		"no such file":                             filepath.Join(s.dir, "missing"),
		"it names no file":                         "",
	} {
		assert.Contains(t, s.windvane(1, "run", "--once", "--repo", s.repo, "--state-dir", s.state, "--trusted-keys", file), want)
	}
}
