// Package hosts works on servers over SSH: it looks at them, sets them up as
// nodes, and runs kubeadm on them.
package hosts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/windvane-dev/windvane/render/spec"
)

const (
	dialTimeout      = 10 * time.Second
	handshakeTimeout = 30 * time.Second
	// A server that does not answer a keepalive within keepaliveTimeout is taken for dead.
	keepaliveInterval, keepaliveTimeout = 5 * time.Second, 20 * time.Second
)

// Target is a host, and the way to it. A login with no host key takes the first that it is shown.
type Target struct {
	Login   spec.Login  `json:"login"`
	Bastion *spec.Login `json:"bastion,omitempty"`
	// SpareKey is offered to both after their own.
	SpareKey spec.PrivateKey `json:"-"`
}

// Endpoint is the same for two targets that lead to the same SSH server.
func (t Target) Endpoint() string {
	if t.Bastion == nil {
		return Endpoint(t.Login)
	}
	return Endpoint(t.Login) + " through " + Endpoint(*t.Bastion)
}

// Endpoint is a login's address and port.
func Endpoint(login spec.Login) string {
	return net.JoinHostPort(string(login.Address), strconv.Itoa(int(login.Port)))
}

// Pool has the connections of one piece of work. Hosts share that to their bastion.
type Pool struct {
	// Guard, if set, is asked just before each script that changes a host.
	Guard func() error

	mu       sync.Mutex
	bastions map[spec.Login]*server
	servers  []*server
}

// Host connects when it is first used, and again if the connection is lost.
func (p *Pool) Host(target Target) *Host {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := &Host{pool: p, server: &server{login: target.Login, spare: target.SpareKey}}
	if target.Bastion != nil {
		if p.bastions == nil {
			p.bastions = map[spec.Login]*server{}
		}
		if p.bastions[*target.Bastion] == nil {
			p.bastions[*target.Bastion] = &server{login: *target.Bastion, spare: target.SpareKey}
			p.servers = append(p.servers, p.bastions[*target.Bastion])
		}
		h.server.via = p.bastions[*target.Bastion]
	}
	p.servers = append(p.servers, h.server)
	return h
}

// Close ends all connections.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.servers {
		s.close()
	}
}

// Host is a server that is, or is to be, a node.
type Host struct {
	pool   *Pool
	server *server
}

// Target has the host keys that were shown, where it had none.
func (h *Host) Target() Target {
	target := Target{Login: h.server.pinned()}
	if h.server.via != nil {
		target.Bastion = new(h.server.via.pinned())
	}
	return target
}

// Dial connects to a port on the host's own loopback.
func (h *Host) Dial(ctx context.Context, port int) (net.Conn, error) {
	return h.server.dial(ctx, net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
}

// errLost is an error that another connection may not have.
type errLost struct{ error }

func (e errLost) Unwrap() error { return e.error }

// server is one SSH server, and the connection to it.
type server struct {
	via   *server
	spare spec.PrivateKey

	mu     sync.Mutex
	login  spec.Login
	client *ssh.Client
	// failure is that of the last attempt, which ended at failed.
	failure error
	failed  time.Time
}

func (s *server) pinned() spec.Login {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.login
}

func (s *server) dialled() (address netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil && s.via == nil {
		address = s.client.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	}
	return address
}

func (s *server) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		_ = s.client.Close()
	}
}

func (s *server) dial(ctx context.Context, address string) (net.Conn, error) {
	client, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := client.DialContext(ctx, "tcp", address)
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok && refusal.Reason == ssh.Prohibited {
		return nil, fmt.Errorf("%s does not forward to %s. Set AllowTcpForwarding to local or yes in its sshd_config", Endpoint(s.pinned()), address)
	} else if err != nil {
		return nil, errLost{fmt.Errorf("reach %s from %s: %w", address, Endpoint(s.pinned()), err)}
	}
	return conn, nil
}

func (s *server) connect(ctx context.Context) (*ssh.Client, error) {
	asked := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		return s.client, nil
	}
	// The hosts behind a dead bastion wait for it once, and not each in turn.
	if s.failed.After(asked) {
		return nil, s.failure
	}
	client, err := s.handshake(ctx)
	if err != nil {
		s.failure, s.failed = err, time.Now()
		return nil, err
	}
	s.client = client
	go s.keepAlive(client)
	return client, nil
}

func (s *server) handshake(ctx context.Context) (_ *ssh.Client, err error) {
	address := Endpoint(s.login)
	var conn net.Conn
	if s.via != nil {
		conn, err = s.via.dial(ctx, address)
	} else if conn, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address); err != nil {
		err = errLost{fmt.Errorf("SSH: %w. Check that the host is up, and its address and port", err)}
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var shown ssh.PublicKey
	var mismatch error
	config := &ssh.ClientConfig{User: s.login.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signers(s.login.SSHKey, s.spare)...)}}
	known, _ := s.login.HostKey.Parse() // there is none at the first use
	config.HostKeyAlgorithms, config.HostKeyCallback = hostKeyAlgorithms(known), func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if shown = key; known != nil && !bytes.Equal(key.Marshal(), known.Marshal()) {
			mismatch = fmt.Errorf("%s shows the host key %s, and the machine's is %s. If it was reinstalled, check the new key on its console and set `hostKey: %s`",
				address, ssh.FingerprintSHA256(key), ssh.FingerprintSHA256(known), publicKey(key))
		}
		return mismatch
	}
	connection, channels, requests, err := ssh.NewClientConn(conn, address, config)
	switch {
	case mismatch != nil:
		return nil, mismatch
	case err != nil && shown != nil && ctx.Err() == nil:
		// A host that is booting refuses logins for a while.
		return nil, errLost{fmt.Errorf("%s does not let %s in: %w. Add the public half of sshKey to that user's authorized_keys", address, s.login.User, err)}
	case err != nil:
		return nil, errLost{fmt.Errorf("SSH to %s: %w", address, errors.Join(ctx.Err(), err))}
	}
	s.login.HostKey = publicKey(shown)
	return ssh.NewClient(connection, channels, requests), nil
}

func signers(keys ...spec.PrivateKey) (all []ssh.Signer) {
	for _, key := range keys {
		if signer, err := ssh.ParsePrivateKey([]byte(key)); err == nil { // rendering has checked those that are set
			all = append(all, signer)
		}
	}
	return all
}

func publicKey(key ssh.PublicKey) spec.PublicKey {
	return spec.PublicKey(strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))))
}

// hostKeyAlgorithms leads with those of the known key. A server with several would
// otherwise show another, and seem to have changed.
func hostKeyAlgorithms(known ssh.PublicKey) []string {
	rsa := []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	all := append([]string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521}, rsa...)
	switch {
	case known == nil:
		return all
	case known.Type() == ssh.KeyAlgoRSA:
		return append(rsa, all...)
	}
	return append([]string{known.Type()}, all...)
}

// keepAlive closes a connection whose server has gone without a word, which ends all that waits on it.
func (s *server) keepAlive(client *ssh.Client) {
	ended := make(chan struct{})
	go func() {
		_ = client.Wait()
		s.drop(client)
		close(ended)
	}()
	for {
		select {
		case <-ended:
			return
		case <-time.After(keepaliveInterval):
		}
		giveUp := time.AfterFunc(keepaliveTimeout, func() { _ = client.Close() })
		_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil) // any answer will do
		giveUp.Stop()
	}
}

func (s *server) drop(client *ssh.Client) {
	_ = client.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == client {
		s.client = nil
	}
}
