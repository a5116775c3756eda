package gitsource

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

// outgoingRef is the commit being pushed.
const outgoingRef plumbing.ReferenceName = "refs/windvane/outgoing"

var errMoved = errors.New("someone else has moved the branch")

func outgoingCommit(mirror storer.Storer) (*object.Commit, error) {
	ref, err := mirror.Reference(outgoingRef)
	if err != nil {
		return nil, err
	}
	return object.GetCommit(mirror, ref.Hash())
}

// Publish commits files to the mirror's branch and pushes it, creating the
// branch if need be. Each top-level file or folder among the paths replaces the
// one of that name, and the others stay. It makes no commit if that changes nothing.
func (m *Mirror) Publish(ctx context.Context, files map[string][]byte, message string) error {
	parent, err := m.fetchParent(ctx)
	if err != nil {
		return err
	}
	if err = m.pushOnto(ctx, parent, files, message); err == nil || cloneIsNoCure(err) {
		return err
	}
	// A push that was cut short, at a stop or by a kill, can still land on the server, and overtake this one.
	if moved, fetchErr := m.fetchParent(ctx); fetchErr == nil && moved != parent {
		return m.pushOnto(ctx, moved, files, message)
	}
	return err
}

// fetchParent returns nil if the branch is yet to be made.
func (m *Mirror) fetchParent(ctx context.Context) (*Commit, error) {
	parent, err := m.Fetch(ctx)
	if errors.Is(err, ErrNoBranch) {
		return nil, m.repo.rebuild(func(*repository) error { return nil })
	}
	return parent, err
}

func (m *Mirror) pushOnto(ctx context.Context, parent *Commit, files map[string][]byte, message string) (err error) {
	storage := m.repo
	signature := object.Signature{Name: "Windvane", Email: "windvane@localhost", When: time.Now()}
	commit := &object.Commit{Author: signature, Committer: signature, Message: message}
	var kept []object.TreeEntry
	if parent != nil {
		commit.ParentHashes, kept = []plumbing.Hash{parent.hash}, parent.layout.trees[parent.root].entries
	}
	blobs := listing{}
	for name, content := range files {
		hash, err := writeBlob(storage, content)
		if err != nil {
			return err
		}
		blobs[name] = object.TreeEntry{Mode: filemode.Regular, Hash: hash}
	}
	if commit.TreeHash, err = writeTree(storage, blobs, kept); err != nil {
		return err
	}
	if parent != nil && parent.root == commit.TreeHash {
		return nil
	}
	hash, err := writeObject(storage, commit.Encode)
	if err != nil {
		return err
	}
	if err := storage.SetReference(plumbing.NewHashReference(outgoingRef, hash)); err != nil {
		return err
	}
	if err := m.remote.push(ctx, storage, m.branch); err != nil {
		return fmt.Errorf("push %s to %s: %w", m.branch, m.remote, err)
	}
	return nil
}

// listing has the files of a tree, by path. Their names are left empty.
type listing map[string]object.TreeEntry

func writeTree(storage *repository, files listing, kept []object.TreeEntry) (plumbing.Hash, error) {
	entries := map[string]object.TreeEntry{}
	for _, entry := range kept {
		entries[entry.Name] = entry
	}
	folders := map[string]listing{}
	for name, entry := range files {
		if folder, rest, nested := strings.Cut(name, "/"); nested {
			if folders[folder] == nil {
				folders[folder] = listing{}
			}
			folders[folder][rest] = entry
		} else {
			entry.Name = name
			entries[name] = entry
		}
	}
	for name, contents := range folders {
		hash, err := writeTree(storage, contents, nil)
		if err != nil {
			return hash, err
		}
		entries[name] = object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: hash}
	}
	tree := &object.Tree{Entries: slices.Collect(maps.Values(entries))}
	sort.Sort(object.TreeEntrySorter(tree.Entries))
	return writeObject(storage, tree.Encode)
}

func writeBlob(storage *repository, content []byte) (plumbing.Hash, error) {
	return writeObject(storage, func(encoded plumbing.EncodedObject) error {
		encoded.SetType(plumbing.BlobObject)
		writer, err := encoded.Writer()
		if err != nil {
			return err
		}
		_, err = writer.Write(content)
		return errors.Join(err, writer.Close())
	})
}

func writeObject(storage *repository, encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	encoded := storage.NewEncodedObject()
	if err := encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	if storage.HasEncodedObject(encoded.Hash()) == nil {
		return encoded.Hash(), nil
	}
	return storage.SetEncodedObject(encoded)
}
