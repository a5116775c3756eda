// Package gitsource keeps a local mirror of one branch of a Git repository,
// shows a commit as a file system, and commits files to a branch.
package gitsource

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// headRef is the mirror's one ref: the branch as it was last fetched.
const headRef plumbing.ReferenceName = "refs/heads/mirror"

// maxPacks bounds the pack files, of which each fetch adds one and each read
// may search all.
const maxPacks = 64

// ErrNoBranch means that the remote answered, and does not have the branch.
var ErrNoBranch = errors.New("no such branch")

// Options say where a repository is and how to get in.
type Options struct {
	// URL is an http, https or ssh URL, or a local path.
	URL string
	// Token is the password for http and https.
	Token string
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

// Mirror follows one branch. It is for one goroutine at a time, but the commits
// that it returns may be read by any, even during a fetch.
type Mirror struct {
	remote  remote
	branch  string
	dir     string
	last    *Commit
	damaged atomic.Bool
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
	return &Mirror{remote: remote, branch: branch, dir: filepath.Join(cacheDir, fmt.Sprintf("%x.git", name[:8]))}, nil
}

func openStorage(dir string) *filesystem.Storage {
	return filesystem.NewStorage(osfs.New(dir), cache.NewObjectLRU(16*cache.MiByte))
}

// Last returns the commit that was last fetched, even by an earlier process.
func (m *Mirror) Last() (*Commit, error) {
	ref, err := openStorage(m.dir).Reference(headRef)
	if err != nil {
		return nil, err
	}
	return m.load(ref.Hash(), m.branch)
}

// Fetch returns the head of the branch. It is the same pointer as before while
// the head stays the same.
func (m *Mirror) Fetch(ctx context.Context) (*Commit, error) {
	branch, head, err := m.remote.head(ctx, m.branch)
	if err != nil {
		return nil, fmt.Errorf("fetch %s: %w", m.remote, err)
	}
	damaged := m.damaged.Load()
	if m.last != nil && m.last.hash == head && !damaged {
		return m.last, nil
	}
	if !damaged {
		if commit, err := m.update(ctx, branch); err == nil {
			return commit, nil
		}
	}
	// The remote has just answered, so the fault may well be the mirror's.
	if err := m.cloneAgain(ctx, branch); err != nil {
		return nil, fmt.Errorf("fetch %s: %w", m.remote, err)
	}
	return m.loadHead(branch)
}

func (m *Mirror) update(ctx context.Context, branch string) (*Commit, error) {
	storage := openStorage(m.dir)
	if _, err := storage.Reference(plumbing.HEAD); err != nil {
		return nil, err
	}
	if err := m.remote.fetch(ctx, storage, branch); err != nil {
		return nil, err
	}
	if packs, err := storage.ObjectPacks(); err != nil || len(packs) > maxPacks {
		if err := m.rebuild(func(fresh *filesystem.Storage) error { return copyBranch(openStorage(m.dir), headRef, fresh) }); err != nil {
			return nil, err
		}
	}
	return m.loadHead(branch)
}

func (m *Mirror) cloneAgain(ctx context.Context, branch string) error {
	err := m.rebuild(func(fresh *filesystem.Storage) error { return m.remote.fetch(ctx, fresh, branch) })
	if err == nil {
		m.damaged.Store(false)
	}
	return err
}

// rebuild replaces the mirror with a new one, once fill has succeeded.
func (m *Mirror) rebuild(fill func(*filesystem.Storage) error) error {
	staging := m.dir + ".new"
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	fresh := openStorage(staging)
	if _, err := git.Init(fresh, nil); err != nil {
		return err
	}
	if err := fill(fresh); err != nil {
		return err
	}
	if err := os.RemoveAll(m.dir); err != nil {
		return err
	}
	return os.Rename(staging, m.dir)
}

func (m *Mirror) loadHead(branch string) (*Commit, error) {
	ref, err := openStorage(m.dir).Reference(headRef)
	if err != nil {
		return nil, err
	}
	return m.load(ref.Hash(), branch)
}

func (m *Mirror) load(hash plumbing.Hash, branch string) (*Commit, error) {
	commit := &Commit{hash: hash, branch: branch, mirror: m, storage: openStorage(m.dir)}
	if err := commit.index(m.last); err != nil {
		return nil, fmt.Errorf("read commit %s: %w", hash, err)
	}
	m.last = commit
	return commit, nil
}
