package gitsource

import (
	"bytes"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Commit is the files of one commit, read straight from Git's objects. It
// implements [fs.ReadLinkFS] but never follows a link, and is safe for
// concurrent use.
type Commit struct {
	hash   plumbing.Hash
	branch string
	mirror *Mirror
	object *object.Commit
	root   plumbing.Hash
	layout layout

	mu sync.Mutex
	// ancestors are those found so far, and unread those whose parents are next.
	ancestors map[plumbing.Hash]bool
	unread    []plumbing.Hash
}

// Revision is the commit's full hash.
func (c *Commit) Revision() string { return c.hash.String() }

// Time is when the commit was made, by its committer's clock.
func (c *Commit) Time() time.Time { return c.object.Committer.When }

// Branch is the branch that the commit was fetched from.
func (c *Commit) Branch() string { return c.branch }

func (c *Commit) find(op, name string) (entry, error) {
	if !fs.ValidPath(name) {
		return entry{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	found := object.TreeEntry{Name: ".", Mode: filemode.Dir, Hash: c.root}
	if name != "." {
		for part := range strings.SplitSeq(name, "/") {
			exists := found.Mode == filemode.Dir
			if exists {
				found, exists = c.layout.trees[found.Hash].find(part)
			}
			if !exists {
				return entry{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrNotExist}
			}
		}
	}
	return entry{c, found}, nil
}

// Hash is Git's hash of the file or folder.
func (c *Commit) Hash(name string) (string, error) {
	found, err := c.find("hash", name)
	return found.git.Hash.String(), err
}

// Lstat implements [fs.ReadLinkFS].
func (c *Commit) Lstat(name string) (fs.FileInfo, error) {
	found, err := c.find("lstat", name)
	if err != nil {
		return nil, err
	}
	return found, nil
}

// Stat implements [fs.StatFS]. It reads no file, whatever its size.
func (c *Commit) Stat(name string) (fs.FileInfo, error) { return c.Lstat(name) }

// ReadLink implements [fs.ReadLinkFS].
func (c *Commit) ReadLink(name string) (string, error) {
	found, err := c.find("readlink", name)
	target, known := c.layout.links[found.git.Hash]
	switch {
	case err != nil:
		return "", err
	case found.git.Mode != filemode.Symlink:
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	case !known:
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fmt.Errorf("its target has over %d bytes", maxLink)}
	}
	return target, nil
}

// Open implements [fs.FS]. It refuses a file of over 32 MiB, and a folder with over a million names below it.
func (c *Commit) Open(name string) (fs.File, error) {
	found, err := c.find("open", name)
	if err != nil {
		return nil, err
	}
	opened := &file{entry: found}
	switch found.git.Mode {
	case filemode.Submodule:
	case filemode.Dir:
		folder := c.layout.trees[found.git.Hash]
		if folder.paths > maxPaths {
			return nil, &fs.PathError{Op: "open", Path: name, Err: errTooManyPaths}
		}
		for _, child := range folder.entries {
			if usable(child) {
				opened.children = append(opened.children, fs.FileInfoToDirEntry(entry{c, child}))
			}
		}
	default:
		content, err := readBlob(c.mirror.repo, found.git.Hash)
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
		opened.Reader = *bytes.NewReader(content)
	}
	return opened, nil
}

func readBlob(repo *repository, hash plumbing.Hash) ([]byte, error) {
	encoded, err := repo.EncodedObject(plumbing.BlobObject, hash)
	if err != nil {
		return nil, repo.required(err)
	}
	var content bytes.Buffer
	err = copyContent(&content, encoded)
	return content.Bytes(), err
}
