package gitsource

import (
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage"
)

// copyRefs sets refs in a mirror, and copies what they lead to as one pack.
func copyRefs(ctx context.Context, from storage.Storer, mirror *repository, refs ...*plumbing.Reference) error {
	var tips []plumbing.Hash
	for _, ref := range refs {
		tips = append(tips, ref.Hash())
	}
	missing, err := missingObjects(from, mirror, tips...)
	if err == nil && len(missing) > 0 {
		_, err = mirror.copyObjects(ctx, from, missing)
	}
	for i := 0; err == nil && i < len(refs); i++ {
		err = mirror.SetReference(refs[i])
	}
	return err
}

// missingObjects lists what commits and tags lead to that to lacks, each object before
// those that it refers to.
func missingObjects(from, to storage.Storer, tips ...plumbing.Hash) ([]plumbing.Hash, error) {
	var missing, unread []plumbing.Hash
	seen := map[plumbing.Hash]bool{}
	add := func(hash plumbing.Hash, refers bool) {
		if !seen[hash] && to.HasEncodedObject(hash) != nil {
			if missing = append(missing, hash); refers {
				unread = append(unread, hash)
			}
		}
		seen[hash] = true
	}
	for _, tip := range tips {
		add(tip, true)
	}
	for ; len(unread) > 0; unread = unread[1:] {
		encoded, err := from.EncodedObject(plumbing.AnyObject, unread[0])
		if errors.As(err, new(tooLarge)) {
			continue
		} else if err != nil {
			return nil, err
		}
		next, err := object.DecodeObject(from, encoded)
		if err != nil {
			continue // one that is malformed must not hold up the commits after it
		}
		switch next := next.(type) {
		case *object.Tag:
			add(next.Target, true)
		case *object.Commit:
			add(next.TreeHash, true)
			for _, parent := range next.ParentHashes {
				// A shallow clone lacks the parents of its oldest commits.
				if from.HasEncodedObject(parent) == nil {
					add(parent, true)
				}
			}
		case *object.Tree:
			for _, entry := range next.Entries {
				if entry.Mode != filemode.Submodule {
					add(entry.Hash, entry.Mode == filemode.Dir)
				}
			}
		}
	}
	return missing, nil
}
