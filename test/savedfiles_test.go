package test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// savedByPowerShell copies a file as its > writes one, to a name with an accent and a space.
func (s *scenario) savedByPowerShell(file string) string {
	text, err := os.ReadFile(file)
	require.NoError(s, err)
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(string(text), "\n", "\r\n"))
	require.NoError(s, err)
	return s.saveFile("copie créée de "+filepath.Base(file), saved)
}

func TestTokensKeysAndCertificatesFromPowerShellReachARepoOverHTTPS(t *testing.T) {
	s := newScenario(t)
	s.serveHTTPS()
	s.push(shop())
	ca := s.savedByPowerShell(s.getenv("SSL_CERT_FILE"))
	s.setenv("SSL_CERT_FILE", "")
	s.setenv("WINDVANE_API_TOKEN", "")
	s.setenv("WINDVANE_API_TOKEN_FILE", s.saveFile("api-token", apiToken+"\n"))
	for _, name := range []string{"WINDVANE_GIT_TOKEN_FILE", "WINDVANE_API_TOKEN_FILE", "SOPS_AGE_KEY_FILE"} {
		s.setenv(name, s.savedByPowerShell(s.getenv(name)))
	}

	s.serve("--ca-file", ca)

	s.await(api.Ready)
	s.windvane(0, "sync", "--wait")
}

func TestAnSSHKeyFromPowerShellWorksAndItsKnownHostsAreExplained(t *testing.T) {
	s := newScenario(t)
	known := s.saveFile("hôtes connus", strings.ReplaceAll(s.serveSSH()["ed25519"], "\n", "\r\n"))
	s.push(shop())
	s.tool("ssh-keygen", "-p", "-P", "the-passphrase", "-N", " spaced out ", "-f", s.getenv("WINDVANE_SSH_KEY_FILE"))
	s.setenv("WINDVANE_SSH_KEY_FILE", s.savedByPowerShell(s.getenv("WINDVANE_SSH_KEY_FILE")))
	s.setenv("WINDVANE_SSH_PASSPHRASE", "")
	s.setenv("WINDVANE_SSH_PASSPHRASE_FILE", s.savedByPowerShell(s.saveFile("passphrase", " spaced out \n")))

	s.once(api.Ready, "--known-hosts", known)

	assert.Contains(t, s.windvane(1, "run", "--once", "--repo", s.repo, "--state-dir", s.state, "--known-hosts", s.savedByPowerShell(known)),
		"hôtes connus has a byte order mark, or is in UTF-16")
}

func TestRelativePathsWithAccentsAndSpacesServeAStackAndItsBackup(t *testing.T) {
	s := newScenario(t)
	s.push(stackRepo())
	const repo, state, moved, backup = "dépôt #1 (100%).git", "l'état à moi", "ailleurs ü", "sauvegarde d'été.age"
	s.git("clone", "--bare", s.origin, filepath.Join(s.dir, repo))
	s.repo, s.state = repo, state

	s.serve()
	s.await(api.Ready)
	s.windvane(0, "backup", "../"+backup)
	s.stop(syscall.SIGTERM)
	s.windvane(0, "restore", "../"+backup, "--state-dir", "../"+moved)

	assert.Equal(t, "No changes.\n", s.windvane(0, "plan", "--state-dir", "../"+moved))
	assert.Len(t, s.marks(), 1)
}

func TestACertificateFromPowerShellIsServed(t *testing.T) {
	s := newScenario(t)
	borrowed := httptest.NewTLSServer(nil)
	borrowed.Close()
	key, err := x509.MarshalPKCS8PrivateKey(borrowed.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	save := func(kind string, content []byte) string {
		return s.savedByPowerShell(s.saveFile(kind, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}))))
	}
	certificate := save("CERTIFICATE", borrowed.Certificate().Raw)

	s.serve("--tls-cert-file", certificate, "--tls-key-file", save("PRIVATE KEY", key))

	s.windvane(0, "status", "--server", strings.Replace(s.daemon.URL, "http", "https", 1), "--server-ca-file", certificate)
}
