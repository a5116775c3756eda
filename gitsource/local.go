package gitsource

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-git/go-billy/v5/util"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// localRemote is the path of a repository, bare or not. Objects are copied
// directly: go-git's file transport needs Git's programs, and its in-process
// server fails once a force push has removed a commit that the mirror has.
type localRemote string

func (r localRemote) String() string { return string(r) }

func (r localRemote) open() (localStorage, error) {
	repo, err := git.PlainOpenWithOptions(string(r), &git.PlainOpenOptions{EnableDotGitCommonDir: true})
	if errors.Is(err, git.ErrRepositoryNotExists) {
		return localStorage{}, errors.New("there is no Git repository here. Give --repo the repository's top folder, and --path a folder inside it")
	}
	if err != nil {
		return localStorage{}, err
	}
	return localStorage{openStorage(repo.Storer.(*filesystem.Storage).Filesystem(), 32*cache.MiByte)}, nil
}

// localStorage reads no more of an object than a mirror does.
type localStorage struct{ *filesystem.Storage }

func (s localStorage) EncodedObject(kind plumbing.ObjectType, hash plumbing.Hash) (plumbing.EncodedObject, error) {
	encoded, err := s.Storage.EncodedObject(kind, hash)
	if err == nil && encoded.Size() > maxObject {
		return nil, tooLarge(encoded.Size())
	}
	return encoded, err
}

func (r localRemote) list(context.Context) ([]*plumbing.Reference, error) {
	repo, err := r.open()
	if err != nil {
		return nil, err
	}
	// go-git takes the lock file of a ref that Git is writing for a ref.
	refs, err := listRefs(repo)
	for pause := time.Millisecond; errors.Is(err, dotgit.ErrEmptyRefFile) && pause < time.Second; pause *= 2 {
		time.Sleep(pause)
		refs, err = listRefs(repo)
	}
	return refs, err
}

func listRefs(repo storage.Storer) (refs []*plumbing.Reference, err error) {
	iterator, err := repo.IterReferences()
	if err != nil {
		return nil, err
	}
	err = iterator.ForEach(func(ref *plumbing.Reference) error {
		refs = append(refs, ref)
		return nil
	})
	return refs, err
}

func (r localRemote) fetch(ctx context.Context, mirror *repository, refs refMap) error {
	repo, err := r.open()
	if err != nil {
		return err
	}
	var wanted []*plumbing.Reference
	for local, name := range refs {
		ref, err := repo.Reference(name)
		if err != nil {
			return err
		}
		wanted = append(wanted, plumbing.NewHashReference(local, ref.Hash()))
	}
	return copyRefs(ctx, repo, mirror, wanted...)
}

func (r localRemote) push(_ context.Context, mirror *repository, branch string) error {
	repo, err := r.open()
	if err != nil {
		return err
	}
	commit, err := outgoingCommit(mirror)
	if err != nil {
		return err
	}
	name := plumbing.NewBranchReferenceName(branch)
	if current, err := repo.Reference(name); err == nil && !slices.Contains(commit.ParentHashes, current.Hash()) {
		return errMoved
	}
	missing, err := missingObjects(mirror, repo, commit.Hash)
	if err != nil {
		return err
	}
	// Loose objects, which Git packs by itself in time. The commit goes last,
	// because having it is taken to mean having all that it refers to.
	for _, hash := range slices.Backward(missing) {
		encoded, err := mirror.EncodedObject(plumbing.AnyObject, hash)
		if err != nil {
			return err
		}
		if _, err := repo.SetEncodedObject(encoded); err != nil {
			return err
		}
	}
	// go-git would empty the ref before it writes it, under the eyes of whoever fetches.
	files := repo.Filesystem()
	next := filepath.Join("objects", "tmp_ref_"+rand.Text())
	if err := util.WriteFile(files, next, []byte(commit.Hash.String()+"\n"), 0o666); err != nil {
		return err
	}
	return files.Rename(next, name.String())
}
