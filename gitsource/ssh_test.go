package gitsource_test

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	"github.com/go-git/go-git/v5/plumbing/transport/file"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/windvane-dev/windvane/gitsource"
)

// quickServer stands in for go-git's SSH client, since no real server can be made to win the race with it.
type quickServer struct {
	transport.Transport
	transport.UploadPackSession
	wins int
}

func (q *quickServer) NewUploadPackSession(endpoint *transport.Endpoint, _ transport.AuthMethod) (_ transport.UploadPackSession, err error) {
	q.UploadPackSession, err = q.Transport.NewUploadPackSession(endpoint, nil)
	return q, err
}

func (q *quickServer) UploadPack(ctx context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	if q.wins--; q.wins >= 0 {
		return nil, errors.New("closing input: EOF")
	}
	return q.UploadPackSession.UploadPack(ctx, request)
}

func TestAFetchIsMadeAgainIfTheSSHServerHangsUpFirst(t *testing.T) {
	r := initRepo(t)
	r.commit("One", "a", "one")
	server, former := &quickServer{Transport: file.DefaultClient, wins: 100}, client.Protocols["ssh"]
	client.InstallProtocol("ssh", server)
	defer client.InstallProtocol("ssh", former)
	key, err := ssh.MarshalPrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "")
	require.NoError(t, err)
	mirror, err := gitsource.Open(gitsource.Options{
		URL: "ssh://127.0.0.1" + r.dir, SSHKey: pem.EncodeToMemory(key), KnownHosts: os.DevNull, Timeout: time.Minute,
	}, "", r.cache)
	require.NoError(t, err)

	_, err = mirror.Fetch(t.Context())
	require.ErrorContains(t, err, "closing input: EOF", "it does not try for ever")

	server.wins = 2
	assert.NoError(t, readAll(t, r.fetch(mirror), map[string]string{"a": "one"}))
}
