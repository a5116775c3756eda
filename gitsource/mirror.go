// Package gitsource keeps a local mirror of a Git repository, shows a commit as a
// file system, verifies signatures, merges, and commits files to a branch.
package gitsource

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// headRef is the branch as it was last fetched.
const headRef plumbing.ReferenceName = "refs/heads/mirror"

// ErrNoBranch means that the remote answered, and does not have the branch.
var ErrNoBranch = errors.New("no such branch")

// Options say where a repository is and how to get in.
type Options struct {
	// URL is an http, https or ssh URL, or a local path.
	URL string
	// Token is the password for http and https.
	Token string
	// FreshToken stands in for a Token that expires.
	FreshToken func(context.Context) (string, error)
	// SSHKey is a private key, in PEM, and SSHPassphrase unlocks it. Without a
	// key, the SSH agent is asked.
	SSHKey        []byte
	SSHPassphrase string
	// KnownHosts is a known_hosts file. The default is OpenSSH's.
	KnownHosts string
	// Timeout is how long a remote may stay silent.
	Timeout time.Duration
	// Proxy is the URL of a proxy for http and https. The default is the environment's.
	Proxy string
	// CA has certificates, in PEM, that are trusted beside the system's.
	CA []byte
}

// Mirror follows one branch, and any other refs that it is asked for. It is for
// one goroutine at a time. But any may call [Mirror.Commit] and read a commit,
// even during a fetch.
type Mirror struct {
	remote remote
	branch string
	repo   *repository
	keys   *Keys
	last   atomic.Pointer[Commit]
	kept   []string
	tips   map[plumbing.Reference]Tip
}

// Open returns the mirror of a branch under cacheDir. An empty branch is the
// remote's default. It does not contact the remote.
func Open(options Options, branch, cacheDir string) (*Mirror, error) {
	if branch != "" && plumbing.NewBranchReferenceName(branch).Validate() != nil {
		return nil, fmt.Errorf("%q is not a valid branch name", branch)
	}
	remote, err := newRemote(options)
	if err != nil {
		return nil, err
	}
	name := sha256.Sum256([]byte(remote.String() + "\x00" + branch))
	return &Mirror{remote: remote, branch: branch, repo: openRepository(filepath.Join(cacheDir, fmt.Sprintf("%x.git", name[:8])))}, nil
}

// Require has the mirror refuse what none of the keys has signed. Nil accepts all.
func (m *Mirror) Require(keys *Keys) { m.keys = keys }

// Keep names the commits that must stay, even once no ref leads to them.
func (m *Mirror) Keep(revisions []string) { m.kept = revisions }

// Commit returns one that has been fetched, even by an earlier process.
func (m *Mirror) Commit(revision string) (*Commit, error) {
	return m.load(plumbing.NewHash(revision), m.branch)
}

// Fetch returns the head of the branch. It is the same pointer as before while
// the head stays the same.
func (m *Mirror) Fetch(ctx context.Context) (*Commit, error) {
	commit, err := m.fetch(ctx)
	if err != nil {
		return nil, fmt.Errorf("fetch %s: %w", m.remote, err)
	}
	if err := m.keys.verifyCommit(commit.object); err != nil {
		return nil, err
	}
	return commit, nil
}

func (m *Mirror) fetch(ctx context.Context) (*Commit, error) {
	refs, err := m.remote.list(ctx)
	if err != nil {
		return nil, err
	}
	branch, head, err := resolve(refs, m.branch)
	if last := m.last.Load(); err != nil || last != nil && last.hash == head && last.branch == branch && m.repo.sound() {
		return last, err
	}
	wanted := refMap{headRef: plumbing.NewBranchReferenceName(branch)}
	err = m.bring(ctx, wanted, wanted, func() error { return m.loadHead(branch) })
	return m.last.Load(), err
}

// bring fetches some refs, and then reads them. If the mirror may be at fault, it is cloned again, with all of the refs.
func (m *Mirror) bring(ctx context.Context, some, all refMap, read func() error) error {
	if m.repo.sweep(); m.repo.sound() {
		err := m.update(ctx, some, all)
		suspect := err != nil && ctx.Err() == nil && !cloneIsNoCure(err)
		if err == nil {
			err = read()
			suspect = errors.Is(err, plumbing.ErrObjectNotFound) || errors.Is(err, plumbing.ErrReferenceNotFound)
		}
		if !suspect && m.repo.sound() {
			return err
		}
	}
	if err := m.clone(ctx, all); err != nil {
		return err
	}
	return read()
}

func (m *Mirror) update(ctx context.Context, some, all refMap) error {
	if len(some) > 0 {
		if err := m.remote.fetch(ctx, m.repo, some); err != nil {
			return err
		}
	}
	if err := m.repo.tidy(ctx); err != nil && !cloneIsNoCure(err) {
		_ = m.clone(ctx, all) // an untidy mirror will do until the next fetch
	}
	return nil
}

func (m *Mirror) clone(ctx context.Context, refs refMap) error {
	return m.repo.rebuild(func(fresh *repository) error {
		if err := m.remote.fetch(ctx, fresh, refs); err != nil {
			return err
		}
		if kept := m.keptRefs(); copyRefs(ctx, m.repo, fresh, kept...) != nil {
			// Damage to one must not lose the others. Whoever needs that one reports that it is gone.
			for _, ref := range kept {
				if err := copyRefs(ctx, m.repo, fresh, ref); diskIsFull(err) {
					return err
				}
			}
		}
		return ctx.Err()
	})
}

// keptRefs lead to the tips, and to the commits that must stay.
func (m *Mirror) keptRefs() (refs []*plumbing.Reference) {
	var hashes []plumbing.Hash
	for _, revision := range m.kept {
		hashes = append(hashes, plumbing.NewHash(revision))
	}
	for tip := range m.tips {
		hashes = append(hashes, tip.Hash())
	}
	for _, hash := range hashes {
		if m.repo.HasEncodedObject(hash) == nil {
			refs = append(refs, plumbing.NewHashReference(tipRef(hash), hash))
		}
	}
	return refs
}

func (m *Mirror) loadHead(branch string) error {
	ref, err := m.repo.Reference(headRef)
	if err != nil {
		return err
	}
	commit, err := m.load(ref.Hash(), branch)
	if err == nil {
		m.last.Store(commit)
	}
	return err
}

func (m *Mirror) load(hash plumbing.Hash, branch string) (*Commit, error) {
	var previous layout
	if last := m.last.Load(); last != nil {
		previous = last.layout
	}
	commit := &Commit{hash: hash, branch: branch, mirror: m}
	var err error
	if commit.object, err = object.GetCommit(m.repo, hash); err == nil {
		commit.root = commit.object.TreeHash
		commit.layout, err = readLayout(m.repo, commit.root, previous)
	}
	if err != nil {
		return nil, fmt.Errorf("read commit %s: %w", hash, err)
	}
	return commit, nil
}
