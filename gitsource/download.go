package gitsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Ref is a tag, branch or commit of a repository on the network, as it stood
// when it was looked up.
type Ref struct {
	// ID changes when the ref moves.
	ID string
	// Branch is set for a branch, which is expected to move.
	Branch bool

	remote *networkRemote
	name   string
}

// Lookup finds a tag, a branch or a full commit hash. An empty name is the
// default branch.
func Lookup(ctx context.Context, options Options, name string) (Ref, error) {
	opened, err := newRemote(options)
	remote, onNetwork := opened.(*networkRemote)
	if err != nil || !onNetwork {
		return Ref{}, errors.New("it must be an https or ssh URL, with no password in it")
	}
	remote.foreign = true
	if plumbing.IsHash(name) {
		return Ref{ID: name, remote: remote, name: name}, nil
	}
	refs, err := remote.list(ctx)
	if err != nil {
		return Ref{}, err
	}
	for _, full := range []string{"refs/tags/" + name, name} {
		for _, ref := range refs {
			if ref.Name().IsTag() && ref.Name().String() == full {
				return Ref{ID: ref.Hash().String(), remote: remote, name: full}, nil
			}
		}
	}
	branch, hash, err := resolve(refs, strings.TrimPrefix(name, "refs/heads/"))
	if err != nil {
		return Ref{}, fmt.Errorf("it has no tag or branch %q. Correct the ref; a commit needs its full hash", cmp.Or(name, "HEAD"))
	}
	return Ref{ID: hash.String(), Branch: true, remote: remote, name: plumbing.NewBranchReferenceName(branch).String()}, nil
}

// Download puts the ref's commit into a new folder, without its history where
// the server allows that.
func (r Ref) Download(ctx context.Context, dir string) error {
	storage, err := newRepository(dir)
	if err != nil {
		return err
	}
	err = r.remote.transfer(ctx, storage, 1, config.RefSpec(fmt.Sprintf("+%s:%s", r.name, headRef)))
	hash := plumbing.NewHash(r.name)
	if err != nil && plumbing.IsHash(r.name) && !errors.Is(err, ErrUnreachable) {
		// Not every server hands out a commit by its hash.
		err = r.remote.transfer(ctx, storage, 0, "+refs/heads/*:refs/remotes/all/*", "+refs/tags/*:refs/tags/*")
	} else if fetched, refErr := storage.Reference(headRef); refErr == nil {
		hash = fetched.Hash()
	}
	if err != nil {
		return err
	}
	for tag, err := object.GetTag(storage, hash); err == nil; tag, err = object.GetTag(storage, hash) {
		hash = tag.Target
	}
	if _, err := object.GetCommit(storage, hash); err != nil {
		return fmt.Errorf("it has no commit %s. Correct the ref", hash)
	}
	return storage.SetReference(plumbing.NewHashReference(headRef, hash))
}

// OpenDownload returns the commit that [Ref.Download] put into a folder. It fails
// once a read has found that folder damaged.
func OpenDownload(dir string) (*Commit, error) {
	m := &Mirror{repo: openRepository(dir)}
	if m.repo.cure = "is fetched again once Windvane is restarted"; !m.repo.sound() {
		return nil, errors.New("the download is missing or damaged")
	}
	err := m.loadHead("")
	return m.last.Load(), err
}
