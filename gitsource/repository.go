package gitsource

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// repository is a mirror's storage, which stays open: to read its indexes costs what history is long.
// Any goroutine may read objects, while one fetches. go-git's own storage is not safe for that,
// and does not check what it reads against its hash.
type repository struct {
	*filesystem.Storage
	dir string
	// cure says what becomes of it once it is damaged.
	cure string
	mu   sync.Mutex
}

func openStorage(files billy.Filesystem, cached cache.FileSize) *filesystem.Storage {
	return filesystem.NewStorageWithOptions(files, cache.NewObjectLRU(cached), filesystem.Options{LargeObjectThreshold: maxObject})
}

func openRepository(dir string) *repository {
	// A crash in mid-rebuild leaves only the retired one. This fails if there is a repository.
	_ = os.Rename(dir+retiredSuffix, dir)
	r := &repository{dir: dir, cure: "is cloned again at the next poll"}
	r.reopen()
	return r
}

func (r *repository) reopen() { r.Storage = openStorage(osfs.New(r.dir), 4*cache.MiByte) }

func newRepository(dir string) (*repository, error) {
	r := openRepository(dir)
	_, err := git.Init(r.Storage, nil)
	return r, err
}

func (r *repository) path(names ...string) string {
	return filepath.Join(r.dir, filepath.Join(names...))
}

// sound reports whether the repository exists, and has shown no damage.
func (r *repository) sound() bool {
	_, err := r.Reference(plumbing.HEAD)
	return err == nil
}

// damage removes HEAD, which tells even a later process to clone again, and needs no room on the disk.
// The error does not wrap its cause, since a pack that does not exist must not pass for a file that does not.
func (r *repository) damage(cause error) error {
	_ = os.Remove(r.path(plumbing.HEAD.String())) // it may be gone already
	return fmt.Errorf("the Git mirror is damaged, and %s: %s", r.cure, cause.Error())
}

// required takes the error of reading an object that another refers to.
func (r *repository) required(err error) error {
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return r.damage(err)
	}
	return err
}

// find returns an object, and reads it only if it is small. The caller holds the lock.
func (r *repository) find(hash plumbing.Hash) (plumbing.EncodedObject, error) {
	stored, err := r.Storage.EncodedObject(plumbing.AnyObject, hash)
	if err == nil && stored.Size() <= notedFrom {
		return stored, nil
	}
	switch size := r.notedSize(hash); {
	case err == nil && size != stored.Size():
		return nil, r.damage(fmt.Errorf("object %s has the wrong size", hash))
	case size > maxObject:
		return nil, tooLarge(size)
	case err == nil:
		return stored, nil
	// go-git gives the same error for an object that is past the end of its pack.
	case errors.Is(err, plumbing.ErrObjectNotFound) && errors.Is(r.Storage.HasEncodedObject(hash), plumbing.ErrObjectNotFound):
		return nil, plumbing.ErrObjectNotFound
	}
	return nil, r.damage(err)
}

// EncodedObject reads the object at once, since its pack may be gone soon after.
func (r *repository) EncodedObject(kind plumbing.ObjectType, hash plumbing.Hash) (plumbing.EncodedObject, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stored, err := r.find(hash)
	if err != nil {
		return nil, err
	}
	read, inMemory := stored.(*plumbing.MemoryObject)
	if !inMemory {
		read = &plumbing.MemoryObject{}
		read.SetType(stored.Type())
		err = copyContent(read, stored)
	}
	switch {
	case err != nil || read.Hash() != hash:
		return nil, r.damage(cmp.Or(err, fmt.Errorf("object %s has the wrong content", hash)))
	case kind != plumbing.AnyObject && kind != read.Type():
		return nil, plumbing.ErrObjectNotFound
	}
	return read, nil
}

func copyContent(to io.Writer, from plumbing.EncodedObject) error {
	reader, err := from.Reader()
	if err != nil {
		return err
	}
	_, err = io.Copy(to, reader)
	return errors.Join(err, reader.Close())
}

// DeltaObject takes the place of the storage's own, which would read without the lock and the check.
func (r *repository) DeltaObject(kind plumbing.ObjectType, hash plumbing.Hash) (plumbing.EncodedObject, error) {
	return r.EncodedObject(kind, hash)
}

func (r *repository) HasEncodedObject(hash plumbing.Hash) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch err := r.Storage.HasEncodedObject(hash); {
	case err == nil || r.notedSize(hash) > maxObject:
		return nil
	case errors.Is(err, plumbing.ErrObjectNotFound):
		return err
	default:
		return r.damage(err)
	}
}

func (r *repository) EncodedObjectSize(hash plumbing.Hash) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stored, err := r.find(hash)
	if size, is := errors.AsType[tooLarge](err); is {
		return int64(size), nil
	} else if err != nil {
		return 0, err
	}
	return stored.Size(), nil
}

func (r *repository) SetEncodedObject(encoded plumbing.EncodedObject) (plumbing.Hash, error) {
	if err := r.noteSize(encoded.Hash(), encoded.Size()); err != nil {
		return plumbing.ZeroHash, err
	}
	return r.Storage.SetEncodedObject(encoded)
}

func (r *repository) IterReferences() (storer.ReferenceIter, error) {
	refs, err := r.Storage.IterReferences()
	if err != nil {
		return nil, r.damage(err)
	}
	return refs, nil
}

// Config reads no file, so damage to that does not matter.
func (r *repository) Config() (*config.Config, error) { return config.NewConfig(), nil }

// change removes or replaces files, with no read in between.
func (r *repository) change(files func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.reopen()
	return files()
}

// A repository is built beside the one that it replaces, and that is moved away whole: one that
// a crash left half deleted might look sound.
const (
	stagingSuffix = ".new"
	retiredSuffix = ".old"
)

// rebuild replaces the repository with a new one, once fill has succeeded.
func (r *repository) rebuild(fill func(*repository) error) error {
	r.removeSiblings()
	defer r.removeSiblings()
	fresh, err := newRepository(r.dir + stagingSuffix)
	if err == nil {
		err = fill(fresh)
	}
	if err != nil {
		return err
	}
	return r.change(func() error {
		_ = os.Rename(r.dir, r.dir+retiredSuffix) // there may be none, and else the next step fails
		return os.Rename(fresh.dir, r.dir)
	})
}

// What cannot be removed takes up room, or fails the next clone.
func (r *repository) removeSiblings() {
	_, _ = os.RemoveAll(r.dir+stagingSuffix), os.RemoveAll(r.dir+retiredSuffix)
}

// sweep removes what a crash has left, and notices a pack that is lost.
func (r *repository) sweep() {
	r.removeSiblings()
	entries, _ := os.ReadDir(r.path(packDir)) // reading an object reports it
	names := map[string]bool{}
	for _, entry := range entries {
		names[entry.Name()] = true
	}
	for name := range names {
		if strings.HasPrefix(name, tempPrefix) {
			_ = os.Remove(r.path(packDir, name))
		} else if base, isIndex := strings.CutSuffix(name, ".idx"); isIndex && !names[base+".pack"] {
			_ = r.damage(errors.New("a pack is lost"))
		}
	}
}
