package test

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/windvane-dev/windvane/test/internal/bed"
)

const gitToken = "the-git-token"

// httpsGit is Git's own HTTP backend, behind TLS and a token.
type httpsGit struct {
	down atomic.Bool
	// needsMultiACK refuses the clients that Azure DevOps refuses.
	needsMultiACK atomic.Bool
	// While stall is locked, each request waits, and is counted.
	stall   sync.RWMutex
	stalled atomic.Int32
}

// serveHTTPS points the scenario's daemon at its origin over HTTPS.
func (s *scenario) serveHTTPS() *httpsGit {
	g := &httpsGit{}
	url, caFile := s.serveTLS(s.gitHandler(g))
	s.setenv("SSL_CERT_FILE", caFile)
	s.repo = url + "/origin.git"
	return g
}

// serveHTTPSBehindFront is for a daemon that is given the front's CA with --ca-file.
func (s *scenario) serveHTTPSBehindFront() *front {
	server := httptest.NewServer(s.gitHandler(&httpsGit{}))
	s.Cleanup(server.Close)
	front := s.frontOf(server.URL)
	s.repo = front.url + "/origin.git"
	return front
}

func (s *scenario) gitHandler(g *httpsGit) http.HandlerFunc {
	s.setenv("WINDVANE_GIT_TOKEN_FILE", s.saveFile("git-token", gitToken+"\n"))
	git, err := bed.Tool("git")
	require.NoError(s, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: bed.Env(s.dir, "GIT_PROJECT_ROOT="+s.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test")}
	return func(w http.ResponseWriter, r *http.Request) {
		if !g.stall.TryRLock() {
			g.stalled.Add(1)
			g.stall.RLock()
		}
		g.stall.RUnlock()
		// CGI takes no chunked body.
		body, _ := io.ReadAll(r.Body)
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		transfer := strings.HasSuffix(r.URL.Path, "/git-upload-pack")
		switch _, password, _ := r.BasicAuth(); {
		case g.down.Load():
			http.Error(w, "down", http.StatusServiceUnavailable)
		case password != gitToken:
			http.Error(w, "who are you?", http.StatusUnauthorized)
		case transfer && g.needsMultiACK.Load() && !bytes.Contains(body, []byte("multi_ack")):
			http.Error(w, "clients must support multi-ack", http.StatusBadRequest)
		default:
			backend.ServeHTTP(w, r)
		}
	}
}

// saveFile writes a file outside the repo, and returns its path.
func (s *scenario) saveFile(name, content string) string {
	name = filepath.Join(s.dir, name)
	require.NoError(s, os.WriteFile(name, []byte(content), 0o600))
	return name
}

// listen calls handle for each connection to a new port on loopback.
func (s *scenario) listen(handle func(*net.TCPConn)) (port int) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(s, err)
	s.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// serveAgent moves the key of serveSSH to an agent, and counts the connections that are open to that.
func (s *scenario) serveAgent() (open *atomic.Int32) {
	pem, err := os.ReadFile(filepath.Join(s.dir, "user"))
	require.NoError(s, err)
	key, err := ssh.ParseRawPrivateKeyWithPassphrase(pem, []byte("the-passphrase"))
	require.NoError(s, err)
	keys := agent.NewKeyring()
	require.NoError(s, keys.Add(agent.AddedKey{PrivateKey: key}))
	// A socket's path has to be short.
	socket := filepath.Join(os.TempDir(), rand.Text())
	listener, err := net.Listen("unix", socket)
	require.NoError(s, err)
	s.Cleanup(func() { _ = listener.Close() })
	open = new(atomic.Int32)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			open.Add(1)
			go func() {
				defer open.Add(-1)
				defer conn.Close()
				_ = agent.ServeAgent(keys, conn) // it ends with the connection
			}()
		}
	}()
	s.setenv("WINDVANE_SSH_KEY_FILE", "")
	s.setenv("SSH_AUTH_SOCK", socket)
	return open
}

//go:embed testdata/sshd-as-root.sh
var sshdAsRoot string

// serveSSH points the scenario's daemon at its origin through OpenSSH's server. It
// returns a known_hosts line for each of the server's keys, and for a stranger's.
func (s *scenario) serveSSH() (knownHosts map[string]string) {
	sshd, err := bed.Tool("sshd")
	require.NoError(s, err)
	me, err := user.Current()
	require.NoError(s, err)
	config := s.saveFile("sshd_config", fmt.Sprintf(
		"HostKey %[1]s/ed25519\nHostKey %[1]s/ecdsa\nHostKey %[1]s/rsa\nAuthorizedKeysFile %[1]s/user.pub\nStrictModes no\nSetEnv PATH=%[2]s\n", s.dir, os.Getenv("PATH")))
	arguments := []string{sshd, "-i", "-f", config, "-E", filepath.Join(s.dir, "sshd.log")}
	if me.Uid == "0" {
		arguments = append([]string{"unshare", "--mount", "sh", "-c", sshdAsRoot, "sh"}, arguments...)
	}
	port := s.listen(func(conn *net.TCPConn) {
		socket, err := conn.File()
		if err != nil {
			return
		}
		defer socket.Close()
		command := exec.CommandContext(s.Context(), arguments[0], arguments[1:]...)
		command.Stdin, command.Stdout = socket, socket
		_ = command.Run() // the client reports what fails
	})

	knownHosts = map[string]string{}
	for name, kind := range map[string]string{"ed25519": "ed25519", "ecdsa": "ecdsa", "rsa": "rsa", "stranger": "ed25519", "user": "ed25519"} {
		passphrase := map[string]string{"user": "the-passphrase"}[name]
		s.tool("ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", filepath.Join(s.dir, name))
		public, err := os.ReadFile(filepath.Join(s.dir, name+".pub"))
		require.NoError(s, err)
		knownHosts[name] = fmt.Sprintf("[127.0.0.1]:%d %s", port, public)
	}
	s.setenv("WINDVANE_SSH_KEY_FILE", filepath.Join(s.dir, "user"))
	s.setenv("WINDVANE_SSH_PASSPHRASE", "the-passphrase")
	s.repo = fmt.Sprintf("ssh://%s@127.0.0.1:%d%s", me.Username, port, s.origin)
	return knownHosts
}
