//go:build linux

package lab

import (
	"crypto/ed25519"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

// Lab is a network of hosts, the servers that they install from, and any racks and cloud beside it.
type Lab struct {
	Gateway     string // the test process's address on the bridge, and the hosts' default route
	SSHKey      string // a private key in OpenSSH's PEM, for root and for admin, who has sudo
	CA          string // PEM. It signed the servers' certificate, and a fresh host does not trust it
	BinariesURL string // laid out as Kubernetes' releases are
	Images      string // an imageRepository for kubeadm, which also has busybox:1
	RegistryURL string // also a mirror that has library/busybox:1

	t             testing.TB
	number        int32
	dir           string
	aptURL        string
	secure        *tls.Config
	authorizedKey string
	lan           *network
	internet      func() error // sets up public addresses, once
	cloud         func() (*Cloud, error)

	mu       sync.Mutex
	racks    int
	closers  []func() error
	requests []Request
}

var labs atomic.Int32

// New makes a bridge with a /24 of its own. It and its hosts go when the test ends.
func New(t testing.TB) *Lab {
	t.Helper()
	require.True(t, Inside(), "call lab.Enter in TestMain")
	l := &Lab{t: t, number: labs.Add(1), dir: t.TempDir()}
	// The range is clear of the usual ones for pods and Services.
	l.lan = &network{lab: l, bridge: fmt.Sprintf("lab%d", l.number), subnet: subnet{172, 30, byte(l.number)}, mtu: ethernetMTU}
	l.Gateway = l.lan.gateway()
	l.internet, l.cloud = sync.OnceValue(l.openInternet), sync.OnceValues(l.openCloud)

	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	public, err := ssh.NewPublicKey(key.Public())
	require.NoError(t, err)
	l.SSHKey, l.authorizedKey = string(pem.EncodeToMemory(block)), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))

	t.Cleanup(l.close)
	require.NoError(t, l.lan.open())
	l.onClose(l.lan.close)
	l.serve()
	return l
}

// Host boots a fresh host, and returns once its sshd answers. It is safe for concurrent use.
func (l *Lab) Host(name string) *Host {
	l.t.Helper()
	h, err := l.lan.add(name)
	require.NoError(l.t, err)
	h.Start()
	return h
}

// onClose is not t.Cleanup, so that every host is still there for the cleanups that a test adds after [New].
func (l *Lab) onClose(closer func() error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closers = append(l.closers, closer)
}

func (l *Lab) close() {
	l.mu.Lock()
	closers := l.closers
	l.mu.Unlock()
	for _, closer := range slices.Backward(closers) {
		assert.NoError(l.t, closer())
	}
}

func ip(args ...string) error {
	if _, err := output(exec.Command("ip", args...)); err != nil {
		return fmt.Errorf("ip %s: %w", strings.Join(args, " "), err)
	}
	return nil
}
