package gitsource

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// ErrCannotMerge means that someone has to bring two commits together by hand.
var ErrCannotMerge = errors.New("cannot be merged")

const (
	// listingBudget bounds the bytes of the paths that a merge looks at, each with pathOverhead.
	listingBudget, pathOverhead = 32 << 20, 100
	// maxLines bounds a file that is merged line by line. The diff tells only about a million lines apart.
	maxLines = 200_000
	// maxRenames bounds the files that are compared by their content, each with each.
	maxRenames = 1000
	// listedConflicts is how many an error names.
	listedConflicts = 20
)

// merge is one three-way merge. Its listings have a folder that is the same in all three as one entry.
type merge struct {
	storage            *repository
	base, ours, theirs listing
}

// Merge returns the result of merging one fetched commit into another. That
// commit exists in the mirror alone.
func (m *Mirror) Merge(ctx context.Context, into, revision string) (*Commit, error) {
	ours, err := m.Commit(into)
	if err != nil {
		return nil, err
	}
	theirs, err := m.Commit(revision)
	if err != nil || theirs.Contains(into) {
		return theirs, err
	}
	bases, err := ours.object.MergeBase(theirs.object)
	switch {
	case err != nil:
		return nil, err
	case len(bases) == 0:
		return nil, fmt.Errorf("%w: the branches have no commit in common", ErrCannotMerge)
	case len(bases) > 1:
		return nil, fmt.Errorf("%w: each branch has been merged into the other, so they have several bases", ErrCannotMerge)
	}
	base, err := m.load(bases[0].Hash, "")
	if err != nil {
		return nil, err
	}

	files, err := mergeFiles(ctx, base, ours, theirs)
	if errors.As(err, new(tooLarge)) {
		return nil, fmt.Errorf("%w: a file that has moved, or that both branches have changed, is too large: %w", ErrCannotMerge, err)
	} else if err != nil {
		return nil, err
	}
	commit := &object.Commit{Author: ours.object.Committer, Committer: ours.object.Committer, ParentHashes: []plumbing.Hash{ours.hash, theirs.hash}}
	if commit.TreeHash, err = writeTree(m.repo, files, nil); err != nil {
		return nil, err
	}
	hash, err := writeObject(m.repo, commit.Encode)
	if err != nil {
		return nil, err
	}
	return m.load(hash, "")
}

func mergeFiles(ctx context.Context, base, ours, theirs *Commit) (listing, error) {
	files, err := listSides([3]*Commit{base, ours, theirs})
	if err != nil {
		return nil, err
	}
	work := merge{storage: base.mirror.repo, base: files[0], ours: files[1], theirs: files[2]}
	if err := errors.Join(work.followRenames(ctx, base, ours, work.ours, work.theirs), work.followRenames(ctx, base, theirs, work.theirs, work.ours)); err != nil {
		return nil, err
	}
	return work.files()
}

// listSides enters only the folders that differ, so its work follows the change.
func listSides(sides [3]*Commit) ([3]listing, error) {
	type folder struct {
		name   string
		hashes [3]plumbing.Hash // zero on a side that lacks it
	}
	files, budget := [3]listing{{}, {}, {}}, listingBudget
	for queue := []folder{{hashes: [3]plumbing.Hash{sides[0].root, sides[1].root, sides[2].root}}}; len(queue) > 0; queue = queue[1:] {
		for name, versions := range entriesByName(sides, queue[0].hashes) {
			inner := folder{name: path.Join(queue[0].name, name)}
			if budget -= len(inner.name) + pathOverhead; budget < 0 {
				return files, fmt.Errorf("%w: the branches differ in too many files", ErrCannotMerge)
			}
			same := versions[0] == versions[1] && versions[1] == versions[2]
			for side, entry := range versions {
				if entry.Mode == filemode.Dir && !same {
					inner.hashes[side] = entry.Hash
				} else if !entry.Hash.IsZero() {
					files[side][inner.name] = entry
				}
			}
			if inner.hashes != [3]plumbing.Hash{} {
				queue = append(queue, inner)
			}
		}
	}
	return files, nil
}

// entriesByName has each side's version of what is in a folder.
func entriesByName(sides [3]*Commit, folder [3]plumbing.Hash) map[string][3]object.TreeEntry {
	all := map[string][3]object.TreeEntry{}
	for side, hash := range folder {
		if hash.IsZero() {
			continue
		}
		for _, entry := range sides[side].layout.trees[hash].entries {
			if versions := all[entry.Name]; usable(entry) {
				versions[side] = object.TreeEntry{Mode: entry.Mode, Hash: entry.Hash}
				all[entry.Name] = versions
			}
		}
	}
	return all
}

// followRenames takes the other side's changes along with the files that one side has moved.
func (w merge) followRenames(ctx context.Context, base, mover *Commit, moved, other listing) error {
	leftBehind := func(name string) bool {
		return moved[name].Hash.IsZero() && !other[name].Hash.IsZero() && other[name] != w.base[name]
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(w.base)), leftBehind) {
		return nil
	}
	from, fromErr := object.GetTree(w.storage, base.root)
	to, toErr := object.GetTree(w.storage, mover.root)
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	changes, err := object.DiffTreeWithOptions(ctx, from, to, &object.DiffTreeOptions{DetectRenames: true, RenameScore: object.DefaultDiffTreeOptions.RenameScore, RenameLimit: maxRenames})
	for _, change := range changes {
		if former, name := change.From.Name, change.To.Name; name != "" && leftBehind(former) && other[name].Hash.IsZero() {
			for _, files := range []listing{w.base, other} {
				files[name] = files[former]
				delete(files, former)
			}
		}
	}
	return err
}

// either takes the side that has changed, unless both have in different ways.
func either[T comparable](base, ours, theirs T) (merged T, clean bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}

func (w merge) files() (listing, error) {
	files, conflicts := maps.Clone(w.ours), map[string]bool{}
	maps.Copy(files, w.theirs)
	for name := range files {
		entry, clean, err := w.file(w.base[name], w.ours[name], w.theirs[name])
		if err != nil {
			return nil, err
		}
		if files[name] = entry; !clean {
			conflicts[name] = true
		} else if entry.Hash.IsZero() {
			delete(files, name)
		}
	}
	for name := range files {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if !files[dir].Hash.IsZero() {
				conflicts[dir] = true
			}
		}
	}
	if len(conflicts) > 0 {
		names := slices.Sorted(maps.Keys(conflicts))
		if more := len(names) - listedConflicts; more > 0 {
			names = append(names[:listedConflicts], fmt.Sprintf("and %d more", more))
		}
		return nil, fmt.Errorf("%w: both branches have changed %s", ErrCannotMerge, strings.Join(names, ", "))
	}
	return files, nil
}

func (w merge) file(base, ours, theirs object.TreeEntry) (merged object.TreeEntry, clean bool, err error) {
	if merged, clean = either(base, ours, theirs); clean {
		return merged, true, nil
	}
	var texts []string
	for _, side := range []object.TreeEntry{base, ours, theirs} {
		if side.Mode != filemode.Regular && side.Mode != filemode.Executable {
			return merged, false, nil
		}
		content, err := readBlob(w.storage, side.Hash)
		if err != nil || bytes.IndexByte(content, 0) >= 0 || bytes.Count(content, []byte("\n")) > maxLines {
			return merged, false, err
		}
		texts = append(texts, string(content))
	}
	text, clean := mergeLines(texts[0], texts[1], texts[2])
	if clean {
		merged.Mode, _ = either(base.Mode, ours.Mode, theirs.Mode) // there are only two
		merged.Hash, err = writeBlob(w.storage, []byte(text))
	}
	return merged, clean, err
}
