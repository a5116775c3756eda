package gitsource

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing/transport"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"
	"golang.org/x/net/proxy"
)

// sshAuth reads known_hosts anew for each connection, so that an operator can
// correct it without a restart.
func sshAuth(ctx context.Context, options Options, endpoint *transport.Endpoint) (transport.AuthMethod, error) {
	var files []string
	if options.KnownHosts != "" {
		files = append(files, options.KnownHosts)
	}
	known, err := gitssh.NewKnownHostsDb(files...)
	if err != nil {
		return nil, fmt.Errorf("read known_hosts: %w. Set --known-hosts to a file with the server's key", err)
	}
	// Asking for the known key types keeps a server that prefers another type
	// from looking like an impostor.
	hostKeys := gitssh.HostKeyCallbackHelper{
		HostKeyCallback:   known.HostKeyCallback(),
		HostKeyAlgorithms: known.HostKeyAlgorithms(net.JoinHostPort(endpoint.Host, strconv.Itoa(cmp.Or(endpoint.Port, 22)))),
	}

	user := cmp.Or(endpoint.User, "git")
	if len(options.SSHKey) == 0 {
		// go-git would never close its connection to the agent, nor stop waiting for it.
		conn, err := new(net.Dialer).DialContext(ctx, "unix", os.Getenv("SSH_AUTH_SOCK"))
		if err != nil {
			return nil, errors.New("there is no SSH key and no agent. Set WINDVANE_SSH_KEY_FILE")
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		return &gitssh.PublicKeysCallback{User: user, Callback: agent.NewClient(conn).Signers, HostKeyCallbackHelper: hostKeys}, nil
	}
	keys, err := gitssh.NewPublicKeys(user, options.SSHKey, options.SSHPassphrase)
	if err != nil {
		return nil, fmt.Errorf("read the SSH key: %w. Check WINDVANE_SSH_KEY_FILE and WINDVANE_SSH_PASSPHRASE", err)
	}
	keys.HostKeyCallbackHelper = hostKeys
	return keys, nil
}

func isHostKeyError(err error) bool {
	_, is := errors.AsType[*knownhosts.KeyError](err)
	return is
}

// On a busy machine, a server can send all of a small pack and hang up before go-git has closed its own side.
// go-git then drops the pack, with an error that has no type.
func serverHungUpFirst(err error) bool {
	return err != nil && err.Error() == "closing input: EOF"
}

// go-git's SSH handshake heeds neither a context nor a timeout. The one way to
// hand it a connection that does is to register the dialer as a kind of proxy.
const dialScheme = "windvane-dial"

var (
	dialers        sync.Map // by the host part of the proxy's URL
	registerScheme = sync.OnceFunc(func() {
		proxy.RegisterDialerType(dialScheme, func(address *url.URL, _ proxy.Dialer) (proxy.Dialer, error) {
			found, _ := dialers.Load(address.Host)
			dialer, ok := found.(watchedDialer)
			if !ok {
				return nil, context.Canceled
			}
			return dialer, nil
		})
	})
)

// watchedDial returns options whose connections close when ctx ends, or when
// the server is silent for too long.
func watchedDial(ctx context.Context, silence time.Duration) (options transport.ProxyOptions, release func()) {
	registerScheme()
	name := rand.Text()
	dialers.Store(name, watchedDialer(func(network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: silence}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		return watchedConn{conn, silence}, nil
	}))
	return transport.ProxyOptions{URL: dialScheme + "://" + name}, func() { dialers.Delete(name) }
}

type watchedDialer func(network, address string) (net.Conn, error)

func (d watchedDialer) Dial(network, address string) (net.Conn, error) { return d(network, address) }

func (d watchedDialer) DialContext(_ context.Context, network, address string) (net.Conn, error) {
	return d(network, address)
}

type watchedConn struct {
	net.Conn
	silence time.Duration
}

func (c watchedConn) Read(buffer []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(buffer)
}
