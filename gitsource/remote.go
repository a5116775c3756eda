package gitsource

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// remote is a repository on the network or on this machine.
type remote interface {
	fmt.Stringer
	list(ctx context.Context) ([]*plumbing.Reference, error)
	// fetch moves refs of the mirror to those of the remote, by force.
	fetch(ctx context.Context, mirror *repository, refs refMap) error
	// push moves the branch forward to outgoingRef.
	push(ctx context.Context, mirror *repository, branch string) error
}

// refMap gives each ref of a mirror the name that it has at its source.
type refMap map[plumbing.ReferenceName]plumbing.ReferenceName

func newRemote(options Options) (remote, error) {
	endpoint, err := transport.NewEndpoint(options.URL)
	if err != nil {
		// The parser's error quotes the URL, which may hold a password.
		return nil, errors.New("the repository is neither a valid URL nor a path")
	}
	if endpoint.Password != "" {
		return nil, errors.New("the repository's URL holds a password, which other users can see. Put it in WINDVANE_GIT_TOKEN")
	}
	switch endpoint.Protocol {
	case "file":
		path, err := filepath.Abs(endpoint.Path)
		return localRemote(path), err
	case "http", "https", "ssh":
		setUpGoGit()
		web, err := options.httpTransport()
		return &networkRemote{options: options, endpoint: endpoint, web: web}, err
	}
	return nil, fmt.Errorf("the repository's URL uses %s. Use https, ssh or a local path", endpoint.Protocol)
}

// resolve finds a branch, or the default one if branch is empty.
func resolve(refs []*plumbing.Reference, branch string) (string, plumbing.Hash, error) {
	for _, ref := range refs {
		if branch == "" && ref.Name() == plumbing.HEAD && ref.Type() == plumbing.SymbolicReference {
			branch = strings.TrimPrefix(ref.Target().String(), "refs/heads/")
		}
	}
	if branch == "" {
		return "", plumbing.ZeroHash, fmt.Errorf("%w: the repository has no default branch. Push a commit, or set --branch", ErrNoBranch)
	}
	for _, ref := range refs {
		if ref.Name() == plumbing.NewBranchReferenceName(branch) {
			return branch, ref.Hash(), nil
		}
	}
	return "", plumbing.ZeroHash, fmt.Errorf("%w: %s. Push it, or set --branch", ErrNoBranch, branch)
}

// ErrUnreachable means that no server answered.
var ErrUnreachable = errors.New("unreachable")

type unreachable string

func (u unreachable) Error() string        { return string(u) }
func (u unreachable) Is(target error) bool { return target == ErrUnreachable }

const (
	errSilent = unreachable("the server did not answer in time. Check that it is up, or raise --git-timeout")
	errCut    = unreachable("the server closed the connection before the end of its answer")
)

// serverFault is an answer that is of no use.
type serverFault string

func (f serverFault) Error() string { return string(f) }

// cloneIsNoCure reports whether a fault is the server's, or that of a full disk, whose last room a clone would take.
func cloneIsNoCure(err error) bool {
	return errors.Is(err, ErrUnreachable) || errors.As(err, new(serverFault)) || diskIsFull(err)
}

func diskIsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
