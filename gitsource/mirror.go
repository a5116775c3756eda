// Package gitsource keeps a local mirror of a Git repository, shows a commit as a
// file system, verifies signatures, merges, and commits files to a branch.
package gitsource

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// headRef is the branch as it was last fetched.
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
	remote  remote
	branch  string
	dir     string
	keys    *Keys
	last    atomic.Pointer[Commit]
	damaged atomic.Bool
	kept    []string
	tips    map[plumbing.Reference]Tip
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
	if last := m.last.Load(); err != nil || last != nil && last.hash == head && last.branch == branch && !m.damaged.Load() {
		return last, err
	}
	wanted := refMap{headRef: plumbing.NewBranchReferenceName(branch)}
	err = m.bring(ctx, wanted, wanted, func() error { return m.loadHead(branch) })
	return m.last.Load(), err
}

// bring fetches some refs, and then reads them. The remote has just answered, so
// a fault may well be the mirror's: it is then cloned again, with all of the refs.
func (m *Mirror) bring(ctx context.Context, some, all refMap, read func() error) error {
	damaged := m.damaged.Load()
	if !damaged && m.update(ctx, some) == nil && read() == nil {
		return nil
	}
	err := m.rebuild(func(fresh *filesystem.Storage) error {
		err := m.remote.fetch(ctx, fresh, all)
		if old := openStorage(m.dir); err == nil && !damaged {
			_ = copyRefs(old, fresh, m.keptRefs(old)) // whoever needs one reports that it is gone
		}
		return err
	})
	if err != nil {
		return err
	}
	m.damaged.Store(false)
	return read()
}

func (m *Mirror) update(ctx context.Context, wanted refMap) error {
	storage := openStorage(m.dir)
	if _, err := storage.Reference(plumbing.HEAD); err != nil || len(wanted) == 0 {
		return err
	}
	if err := m.remote.fetch(ctx, storage, wanted); err != nil {
		return err
	}
	if packs, err := storage.ObjectPacks(); err == nil && len(packs) <= maxPacks {
		return nil
	}
	storage = openStorage(m.dir)
	refs, err := listRefs(storage)
	if err != nil {
		return err
	}
	refs = slices.DeleteFunc(refs, func(ref *plumbing.Reference) bool { return ref.Name() != headRef && !isTipRef(ref) })
	return m.rebuild(func(fresh *filesystem.Storage) error {
		return copyRefs(storage, fresh, append(refs, m.keptRefs(storage)...))
	})
}

func (m *Mirror) keptRefs(storage *filesystem.Storage) (refs []*plumbing.Reference) {
	for _, revision := range m.kept {
		if hash := plumbing.NewHash(revision); storage.HasEncodedObject(hash) == nil {
			refs = append(refs, plumbing.NewHashReference(tipRef(hash), hash))
		}
	}
	return refs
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

func (m *Mirror) loadHead(branch string) error {
	ref, err := openStorage(m.dir).Reference(headRef)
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
	commit := &Commit{hash: hash, branch: branch, mirror: m, storage: openStorage(m.dir)}
	if err := commit.index(m.last.Load()); err != nil {
		return nil, fmt.Errorf("read commit %s: %w", hash, err)
	}
	return commit, nil
}
