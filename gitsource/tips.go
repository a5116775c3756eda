package gitsource

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// tipPrefix holds the other refs of a mirror. They go by their hashes, so that no
// two names can clash on disk.
const tipPrefix = "refs/tips/"

func tipRef(hash plumbing.Hash) plumbing.ReferenceName {
	return plumbing.ReferenceName(tipPrefix + hash.String())
}

func isTipRef(ref *plumbing.Reference) bool { return strings.HasPrefix(ref.Name().String(), tipPrefix) }

// Tip is where a tag, a branch or a pull request stands.
type Tip struct {
	// Name is in full, such as refs/tags/v1.
	Name     string
	Revision string
	// Created is the time of an annotated tag, and else of the commit.
	Created time.Time
	// Refused says why it must not be used.
	Refused error
}

// Tips fetches the refs that want picks by their full names, and lets go of
// those that it picked before.
func (m *Mirror) Tips(ctx context.Context, want func(name string) bool) ([]Tip, error) {
	refs, err := m.remote.list(ctx)
	if err == nil {
		err = m.fetchTips(ctx, slices.DeleteFunc(refs, func(ref *plumbing.Reference) bool {
			return ref.Type() != plumbing.HashReference || !want(ref.Name().String())
		}))
	}
	if err != nil {
		return nil, fmt.Errorf("fetch %s: %w", m.remote, err)
	}
	return slices.SortedFunc(maps.Values(m.tips), func(a, b Tip) int { return strings.Compare(a.Name, b.Name) }), nil
}

func (m *Mirror) fetchTips(ctx context.Context, refs []*plumbing.Reference) error {
	if len(refs) == 0 {
		m.tips = nil
		return nil
	}
	all := refMap{}
	for _, ref := range refs {
		all[tipRef(ref.Hash())] = ref.Name()
	}
	missing := maps.Clone(all)
	present, _ := listRefs(m.repo) // a mirror that cannot be read is cloned again
	for _, ref := range present {
		if all[ref.Name()] != "" && ref.Name() == tipRef(ref.Hash()) {
			delete(missing, ref.Name())
		} else if isTipRef(ref) {
			_ = m.repo.RemoveReference(ref.Name()) // one that stays only takes up room
		}
	}
	if head := m.last.Load(); head != nil {
		all[headRef] = plumbing.NewBranchReferenceName(head.branch)
	}
	return m.bring(ctx, missing, all, func() error {
		tips := map[plumbing.Reference]Tip{}
		for _, ref := range refs {
			tip, known := m.tips[*ref]
			if !known {
				var err error
				if tip, err = m.readTip(ref); err != nil {
					return fmt.Errorf("read %s: %w", ref.Name(), err)
				}
			}
			tips[*ref] = tip
		}
		m.tips = tips
		return nil
	})
}

func (m *Mirror) readTip(ref *plumbing.Reference) (Tip, error) {
	tip := Tip{Name: ref.Name().String()}
	found, err := object.GetObject(m.repo, ref.Hash())
	outer, annotated := found.(*object.Tag)
	for tag, isTag := outer, annotated; isTag; tag, isTag = found.(*object.Tag) {
		found, err = object.GetObject(m.repo, tag.Target)
	}
	commit, isCommit := found.(*object.Commit)
	switch {
	case errors.As(err, new(tooLarge)):
		tip.Refused = fmt.Errorf("%s cannot be read: %w", ref.Name().Short(), err)
		return tip, nil
	case err != nil:
		return tip, err
	case !isCommit:
		tip.Refused = fmt.Errorf("%s is not on a commit", ref.Name().Short())
		return tip, nil
	case ref.Name().IsTag():
		tip.Refused = m.keys.verifyTag(ref.Name().Short(), outer)
	default:
		tip.Refused = m.keys.verifyCommit(commit)
	}
	if tip.Revision, tip.Created = commit.Hash.String(), commit.Committer.When; annotated {
		tip.Created = outer.Tagger.When
	}
	return tip, nil
}
