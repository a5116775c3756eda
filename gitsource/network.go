package gitsource

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage"
	"github.com/go-git/go-git/v5/storage/memory"
)

// transferFactor is how many timeouts a transfer of objects may take in all.
const transferFactor = 30

// tokenUser goes with a token where the URL names nobody.
const tokenUser = "x-access-token"

var setUpGoGit = sync.OnceFunc(func() {
	// Azure DevOps serves only clients that offer multi_ack, which go-git leaves out by default.
	transport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack}
	client.InstallProtocol(ownScheme+"http", smartHTTP{})
	client.InstallProtocol(ownScheme+"https", smartHTTP{})
})

// networkRemote is a repository behind HTTP or SSH.
type networkRemote struct {
	options  Options
	endpoint *transport.Endpoint
	web      watchedTransport
	// foreign is set if the daemon's flags are not what names the repository. Such a remote is not kept.
	foreign bool
}

// String leaves out the user, which some people use for a token.
func (r *networkRemote) String() string {
	shown := *r.endpoint
	shown.User = ""
	return shown.String()
}

type session struct {
	*git.Remote
	auth  transport.AuthMethod
	proxy transport.ProxyOptions
}

// call runs one exchange with the remote. The caller ends ctx, which closes an SSH connection.
func (r *networkRemote) call(ctx context.Context, mirror storage.Storer, exchange func(session) error) (err error) {
	var s session
	address, token, web := r.options.URL, r.options.Token, &httpExchange{next: r.web}
	if r.endpoint.Protocol == "ssh" {
		if s.auth, err = sshAuth(ctx, r.options, r.endpoint); err != nil {
			return err
		}
		var release func()
		s.proxy, release = watchedDial(ctx, r.options.Timeout)
		defer release()
	} else {
		if token == "" && r.options.FreshToken != nil {
			if token, err = r.options.FreshToken(ctx); err != nil {
				return err
			}
		}
		if token != "" {
			web.auth = &githttp.BasicAuth{Username: cmp.Or(r.endpoint.User, tokenUser), Password: token}
		}
		if address, s.auth = ownScheme+address, web; r.foreign {
			defer r.web.CloseIdleConnections()
		}
	}

	s.Remote = git.NewRemote(mirror, &config.RemoteConfig{Name: git.DefaultRemoteName, URLs: []string{address}})
	err = exchange(s)
	switch err = cmp.Or(web.fault, err); {
	case err == nil || errors.Is(err, git.NoErrAlreadyUpToDate):
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded):
		return errSilent
	case cloneIsNoCure(err):
		return err
	}
	return r.explain(err, token)
}

// credentials lists what a server or a proxy has been sent, and may quote in its refusal.
func (r *networkRemote) credentials(token string) []string {
	basic := func(user, password string) string {
		return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	}
	all := []string{basic(cmp.Or(r.endpoint.User, tokenUser), token), token, r.endpoint.User + "@"}
	if proxy, _ := r.web.Proxy(&http.Request{URL: &url.URL{Scheme: r.endpoint.Protocol, Host: r.endpoint.Host}}); proxy != nil && proxy.User != nil {
		password, _ := proxy.User.Password()
		all = append(all, basic(proxy.User.Username(), password), password)
	}
	return all
}

func (r *networkRemote) explain(err error, token string) error {
	text := strings.TrimSpace(err.Error())
	for _, secret := range r.credentials(token) {
		if len(secret) > len("git@") {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	denied := errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed)
	switch {
	case errors.As(err, new(*net.OpError)):
		return unreachable(text)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		text += ". Give the server's CA with --ca-file"
	case r.foreign && (denied || errors.Is(err, transport.ErrRepositoryNotFound)):
		text += ". Check the URL, and set the App's source.token to one that may read it"
	case denied:
		text += ". Set WINDVANE_GIT_TOKEN to a token that may read the repository and write the status branch"
	case errors.Is(err, transport.ErrRepositoryNotFound):
		text += ". Check --repo, and that the credentials may read it"
	case isHostKeyError(err):
		text += ". Check the server's key, and add it to the file that --known-hosts names"
	}
	return errors.New(text)
}

func (r *networkRemote) list(ctx context.Context) (refs []*plumbing.Reference, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.options.Timeout)
	defer cancel()
	err = r.call(ctx, memory.NewStorage(), func(s session) (err error) {
		refs, err = s.ListContext(ctx, &git.ListOptions{Auth: s.auth, ProxyOptions: s.proxy})
		if errors.Is(err, transport.ErrEmptyRemoteRepository) {
			return nil
		}
		return err
	})
	return refs, err
}

func (r *networkRemote) fetch(ctx context.Context, mirror *repository, refs refMap) error {
	var refspecs []config.RefSpec
	for local, name := range refs {
		refspecs = append(refspecs, config.RefSpec(fmt.Sprintf("+%s:%s", name, local)))
	}
	return r.transfer(ctx, mirror, 0, refspecs...)
}

// transfer fetches all history if depth is 0.
func (r *networkRemote) transfer(ctx context.Context, mirror *repository, depth int, refspecs ...config.RefSpec) error {
	ctx, cancel := context.WithTimeout(ctx, transferFactor*r.options.Timeout)
	defer cancel()
	return r.call(ctx, receiver{mirror, ctx}, func(s session) error {
		for tries := 1; ; tries++ {
			err := s.FetchContext(ctx, &git.FetchOptions{RefSpecs: refspecs, Depth: depth, Tags: git.NoTags, Auth: s.auth, ProxyOptions: s.proxy})
			if tries == 3 || !serverHungUpFirst(err) {
				return err
			}
		}
	})
}

func (r *networkRemote) push(ctx context.Context, mirror *repository, branch string) error {
	refspec := config.RefSpec(fmt.Sprintf("%s:%s", outgoingRef, plumbing.NewBranchReferenceName(branch)))
	outgoing, err := outgoingCommit(mirror)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, r.options.Timeout)
	defer cancel()
	return r.call(ctx, onlyCommits{mirror, append(outgoing.ParentHashes, outgoing.Hash)}, func(s session) error {
		err := s.PushContext(ctx, &git.PushOptions{RefSpecs: []config.RefSpec{refspec}, Auth: s.auth, ProxyOptions: s.proxy})
		if errors.Is(err, plumbing.ErrObjectNotFound) {
			return errMoved // it has looked for the branch among the ancestors
		}
		return err
	})
}

// onlyCommits hides the rest of history, all of which go-git would read to learn what the remote has.
type onlyCommits struct {
	storage.Storer
	shown []plumbing.Hash
}

func (o onlyCommits) EncodedObject(kind plumbing.ObjectType, hash plumbing.Hash) (plumbing.EncodedObject, error) {
	found, err := o.Storer.EncodedObject(kind, hash)
	if err == nil && found.Type() == plumbing.CommitObject && !slices.Contains(o.shown, hash) {
		return nil, plumbing.ErrObjectNotFound
	}
	return found, err
}
