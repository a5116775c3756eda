package gitsource

import (
	"errors"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	// historyLimit bounds each walk through history.
	historyLimit = 2000
	// trailerBudget bounds the bytes of the trailers that one call returns, with their authors.
	trailerBudget = 256 << 10
)

// Trailer is one "Key: value" line of a commit message.
type Trailer struct {
	Value    string
	Revision string
	Author   string
	// Authored stays the same when the commit is rebased or amended.
	Authored time.Time
	// Untrusted is set if the mirror requires a signature that the commit lacks.
	Untrusted bool
}

// Trailers returns the trailers with a key in the commits that c has and the
// revision since lacks. With no such revision it reads c alone. It also reports
// whether history was rewritten, in which case old trailers may come again.
func (c *Commit) Trailers(key, since string) (trailers []Trailer, rewritten bool) {
	hashes, rewritten := c.commitsSince(since)
	budget := trailerBudget
	for _, hash := range hashes {
		commit, err := object.GetCommit(c.mirror.repo, hash)
		if err != nil {
			continue
		}
		author := commit.Author.String()
		untrusted := sync.OnceValue(func() bool { return c.mirror.keys.verifyCommit(commit) != nil })
		for value := range trailerValues(commit.Message, key) {
			if budget -= len(key) + len(value) + len(author); budget < 0 {
				return trailers, rewritten
			}
			trailers = append(trailers, Trailer{Value: strings.Clone(value), Revision: hash.String(), Author: author, Authored: commit.Author.When, Untrusted: untrusted()})
		}
	}
	return trailers, rewritten
}

// trailerValues takes any line, not only the last paragraph's: a squash merge moves
// trailers into the middle of its message.
func trailerValues(message, key string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(message) {
			name, value, found := strings.Cut(line, ":")
			if found && strings.EqualFold(strings.TrimSpace(name), key) && !yield(strings.TrimSpace(value)) {
				return
			}
		}
	}
}

func (c *Commit) commitsSince(since string) (hashes []plumbing.Hash, rewritten bool) {
	if since == "" {
		return []plumbing.Hash{c.hash}, false
	}
	old := plumbing.NewHash(since)
	hashes, linear := c.walk(c.hash, map[plumbing.Hash]bool{old: true})
	if linear {
		return hashes, false
	}
	// A merge or a force push leads past the old head, to its ancestors.
	known := map[plumbing.Hash]bool{}
	ancestors, _ := c.walk(old, nil)
	for _, hash := range ancestors {
		known[hash] = true
	}
	hashes, _ = c.walk(c.hash, known)
	return hashes, true
}

// Contains reports whether a revision is this commit, or among its last 2,000 ancestors.
func (c *Commit) Contains(revision string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ancestors == nil {
		c.ancestors, c.unread = map[plumbing.Hash]bool{c.hash: true}, []plumbing.Hash{c.hash}
	}
	wanted := plumbing.NewHash(revision)
	for ; !wanted.IsZero() && !c.ancestors[wanted] && len(c.unread) > 0 && len(c.ancestors) < historyLimit; c.unread = c.unread[1:] {
		commit, err := object.GetCommit(c.mirror.repo, c.unread[0])
		if errors.Is(err, plumbing.ErrObjectNotFound) || errors.As(err, new(tooLarge)) {
			continue
		} else if err != nil {
			break // the search goes on from here once the mirror is whole
		}
		for _, parent := range commit.ParentHashes {
			if !c.ancestors[parent] {
				c.ancestors[parent], c.unread = true, append(c.unread, parent)
			}
		}
	}
	return c.ancestors[wanted]
}

// Empty reports whether the commit has one parent, and the same files as that.
func (c *Commit) Empty() bool {
	parent, err := c.object.Parent(0)
	return err == nil && c.object.NumParents() == 1 && parent.TreeHash == c.root
}

// walk lists commits from head back to those in stop, and reports whether every
// path ended at one of them.
func (c *Commit) walk(head plumbing.Hash, stop map[plumbing.Hash]bool) (commits []plumbing.Hash, stopped bool) {
	stopped = true
	seen := map[plumbing.Hash]bool{}
	for queue := []plumbing.Hash{head}; len(queue) > 0; queue = queue[1:] {
		hash := queue[0]
		if seen[hash] || stop[hash] {
			continue
		}
		seen[hash] = true
		commit, err := object.GetCommit(c.mirror.repo, hash)
		if err != nil || len(commits) == historyLimit {
			stopped = false
			continue
		}
		commits = append(commits, hash)
		stopped = stopped && len(commit.ParentHashes) > 0
		queue = append(queue, commit.ParentHashes...)
	}
	return commits, stopped
}
