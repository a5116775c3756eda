package gitsource

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	// treeBudget bounds the memory of a commit's folders and links. It has room for some 700,000 files.
	treeBudget = 64 << 20
	// treeOverhead is about what a folder or a link costs beyond its content.
	treeOverhead = 128
	maxDepth     = 1000
	// maxPaths bounds what is below a folder that is listed. A few folders that hold each other
	// many times over cost nothing in Git, and have billions.
	maxPaths = 1_000_000
	// maxLink is the longest target that Linux takes.
	maxLink = 4096
)

var (
	errTooManyFiles = errors.New("it has more files than Windvane holds, which is some 700,000. Remove some, or keep the clusters in a repo of their own")
	errTooDeep      = fmt.Errorf("it has folders that are over %d deep. Remove them", maxDepth)
	errTooManyPaths = fmt.Errorf("it has over %d files and folders below it. Name a smaller folder", maxPaths)
)

// tree is a folder. Commits share it, and nothing changes it.
type tree struct {
	entries []object.TreeEntry // sorted by name
	cost    int64
	// paths and depth are those of all that is below it. The count stops once it is over maxPaths.
	paths, depth int
}

func (t *tree) find(name string) (object.TreeEntry, bool) {
	i, found := slices.BinarySearchFunc(t.entries, name, func(e object.TreeEntry, name string) int { return strings.Compare(e.Name, name) })
	if !found {
		return object.TreeEntry{}, false
	}
	return t.entries[i], true
}

// usable leaves out the names that Git itself refuses to check out.
func usable(entry object.TreeEntry) bool {
	return entry.Name != "." && !strings.Contains(entry.Name, "/") && fs.ValidPath(entry.Name)
}

// layout is all of a commit but the content of its files. It is read beforehand, so that
// whether a name exists never depends on a read that can fail.
type layout struct {
	trees map[plumbing.Hash]*tree
	// links lacks the targets that are too long.
	links map[plumbing.Hash]string
}

type layoutReader struct {
	layout
	repo     *repository
	previous layout
	budget   int64
}

// readLayout reads what the previous one does not share.
func readLayout(repo *repository, root plumbing.Hash, previous layout) (layout, error) {
	r := layoutReader{layout{map[plumbing.Hash]*tree{}, map[plumbing.Hash]string{}}, repo, previous, treeBudget}
	_, err := r.addTree(root, 0)
	return r.layout, repo.required(err)
}

func (r *layoutReader) spend(cost int64) error {
	if r.budget -= cost; r.budget < 0 {
		return errTooManyFiles
	}
	return nil
}

func (r *layoutReader) addTree(hash plumbing.Hash, depth int) (_ *tree, err error) {
	t, done := r.trees[hash]
	if depth > maxDepth || done && depth+t.depth > maxDepth {
		return nil, errTooDeep
	} else if done {
		return t, nil
	}
	t, shared := r.previous.trees[hash]
	if shared {
		err = r.spend(t.cost)
	} else {
		t, err = r.readTree(hash)
	}
	if err != nil {
		return nil, err
	}
	for _, entry := range t.entries {
		var child *tree
		switch entry.Mode {
		case filemode.Symlink:
			err = r.addLink(entry.Hash)
		case filemode.Dir:
			if child, err = r.addTree(entry.Hash, depth+1); err == nil && !shared {
				t.paths, t.depth = min(t.paths+child.paths, maxPaths+1), max(t.depth, child.depth+1)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	r.trees[hash] = t
	return t, nil
}

func (r *layoutReader) readTree(hash plumbing.Hash) (*tree, error) {
	encoded, err := r.repo.EncodedObject(plumbing.TreeObject, hash)
	if errors.As(err, new(tooLarge)) {
		return nil, errTooManyFiles
	} else if err != nil {
		return nil, err
	}
	cost := treeOverhead + 2*encoded.Size()
	if err := r.spend(cost); err != nil {
		return nil, err
	}
	decoded, err := object.DecodeTree(r.repo, encoded)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(decoded.Entries, func(a, b object.TreeEntry) int { return strings.Compare(a.Name, b.Name) })
	return &tree{entries: decoded.Entries, cost: cost, paths: len(decoded.Entries)}, nil
}

func (r *layoutReader) addLink(hash plumbing.Hash) error {
	if _, done := r.links[hash]; done {
		return nil
	}
	target, shared := r.previous.links[hash]
	if !shared {
		size, err := r.repo.EncodedObjectSize(hash)
		if err != nil || size > maxLink {
			return err
		}
		content, err := readBlob(r.repo, hash)
		if err != nil {
			return err
		}
		target = string(content)
	}
	r.links[hash] = target
	return r.spend(treeOverhead + int64(len(target)))
}
